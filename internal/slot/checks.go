package slot

// Checks are what a start or an admission has to pass, besides the count of its budget.
type Checks struct {
	// Gated is for a budget with a total, with countUnavailable or with holdWhile. HoldWhile is true if those probes are asked.
	Gated, HoldWhile bool
	// BeforeDrain is for those gates of protect.
	BeforeDrain bool
	// Guard is for a control-plane node that must have room there too.
	Guard bool
	// Waves is for planned work that has earlier ones to wait for, and Caps for maxGroups and its own wave's maxNodes.
	Waves, Caps bool
}

func (c Checks) list() []bool {
	return []bool{c.Gated, c.HoldWhile, c.BeforeDrain, c.Guard, c.Waves, c.Caps}
}

// Any reports whether there is one.
func (c Checks) Any() bool { return c != Checks{} }

// Cover reports whether they include all that is wanted.
func (c Checks) Cover(wanted Checks) bool {
	made := c.list()
	for i, isWanted := range wanted.list() {
		if isWanted && !made[i] {
			return false
		}
	}
	return true
}

// Count is how many there are.
func (c Checks) Count() (n int) {
	for _, made := range c.list() {
		if made {
			n++
		}
	}
	return n
}
