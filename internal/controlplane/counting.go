package controlplane

import (
	"cmp"

	"github.com/taintd/taintd/internal/outage"
)

// These say what the guard counts of a member. Each returns why it does, or "".

// down is the least: the node is away, or about to be.
func down(m member) string {
	switch {
	case m.Unreadable:
		return "its state is unreadable"
	case m.Rebooting:
		return "rebooting"
	case m.Down:
		return "not Ready"
	default:
		return m.broken
	}
}

// lost is for the last check before a reboot. It adds the nodes that could not be relied on to stay up: those that a person has,
// and those that have not proved sound since. A node that is only admitted or drained does not count, or two such would wait for each other.
func lost(m member) string {
	if why := cmp.Or(down(m), m.Lost()); why != "" {
		return why
	}
	return first(m, func(u outage.Use) bool {
		if u.IsSettling() {
			return u.Kind == outage.Unsettled && u.WasDrained
		}
		unproven := u.WasDrained && (u.Rebooted || u.OwesVerify)
		// A request that waits for the guard has only its taint.
		setAside := u.SetAside && (u.WasDrained || !u.Drains)
		return u.AwaitsRepair || unproven || setAside
	})
}

// occupies is for an admission. A node uses the guard from its own admission until its outage has ended and it has settled.
func occupies(m member) string {
	if why := lost(m); why != "" {
		return why
	}
	return first(m, func(u outage.Use) bool { return u.WasDrained })
}

// taken adds the nodes that have announced a start.
func taken(m member) string {
	return cmp.Or(occupies(m), first(m, func(u outage.Use) bool { return u.IsStarting() && u.Drains }))
}

// orAboutToReboot adds the nodes that have announced a reboot.
func orAboutToReboot(counts func(member) string) func(member) string {
	return func(m member) string {
		why := counts(m)
		if why == "" && !m.RebootIntent.IsZero() {
			return "about to reboot"
		}
		return why
	}
}

func first(m member, matches func(outage.Use) bool) string {
	if u, found := m.Find(matches); found {
		return "rule " + u.Rule
	}
	return ""
}

// Occupies reports whether a Node with this account uses the guard.
func Occupies(a outage.Account) bool { return occupies(member{Account: a}) != "" }
