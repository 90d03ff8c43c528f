package health

import (
	"context"
	"fmt"
)

// ConditionOptions configures NewCondition.
type ConditionOptions struct {
	Type string
	// Status is "True" if empty.
	Status string
}

// NewCondition returns a probe that fires while Input.Conditions has the given
// type with the given status.
func NewCondition(o ConditionOptions) Probe {
	if o.Status == "" {
		o.Status = "True"
	}
	return conditionProbe(o)
}

type conditionProbe ConditionOptions

func (p conditionProbe) Check(_ context.Context, in Input) Result {
	if in.Conditions == nil {
		return result(Unknown, "NoNode", "conditions can only be seen from inside a cluster")
	}
	c, found := in.Conditions[p.Type]
	if !found {
		return result(OK, "ConditionAbsent", "the Node has no condition "+p.Type)
	}
	message := fmt.Sprintf("condition %s is %s", p.Type, c.Status)
	if c.Reason != "" {
		message += " (" + c.Reason + ")"
	}
	if c.Message != "" {
		message += ": " + c.Message
	}
	switch c.Status {
	case p.Status:
		return result(Firing, "ConditionMatches", message)
	case "Unknown":
		return result(Unknown, "ConditionUnknown", message)
	default:
		return result(OK, "ConditionDiffers", message)
	}
}
