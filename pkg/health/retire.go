package health

import (
	"cmp"
	"context"
)

// NewRetire returns a probe that fires once Input.RetireCause is not empty, and until Input.Reset.
func NewRetire() Probe { return retireProbe{} }

type retireProbe struct{}

const factRetired = "retired"

func (retireProbe) Check(_ context.Context, in Input) Result {
	why := cmp.Or(in.Facts[factRetired], in.RetireCause)
	if in.Reset || why == "" {
		r := result(OK, "NotRetired", "the node has not failed often enough to be retired")
		r.Facts = Facts{}
		return r
	}
	r := result(Firing, "KeepsFailing", "retired, since "+why+"; repair the node, then run taintd reset")
	r.Facts = Facts{factRetired: why}
	return r
}
