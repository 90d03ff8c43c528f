package controlplane

import (
	"cmp"

	"github.com/taintd/taintd/internal/outage"
)

// These say what the guard counts of a Node's account. Each returns why it does, or "".

// down is the least: the node is away, or about to be.
func down(a outage.Account) string {
	switch {
	case a.Unreadable:
		return "its state is unreadable"
	case a.Rebooting:
		return "rebooting"
	case a.Down:
		return "not Ready"
	default:
		return ""
	}
}

// lost is for the last check before a reboot. It adds the nodes that could not be relied on to stay up: those that a person has,
// and those that have not proved sound since. A node that is only admitted or drained does not count, or two such would wait for each other.
func lost(a outage.Account) string {
	if why := cmp.Or(down(a), a.Lost()); why != "" {
		return why
	}
	return first(a, func(u outage.Use) bool {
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
func occupies(a outage.Account) string {
	if why := lost(a); why != "" {
		return why
	}
	return first(a, func(u outage.Use) bool { return u.WasDrained })
}

// taken adds the nodes that have announced a start.
func taken(a outage.Account) string {
	return cmp.Or(occupies(a), first(a, func(u outage.Use) bool { return u.IsStarting() && u.Drains }))
}

// orAboutToReboot adds the nodes that have announced a reboot.
func orAboutToReboot(counts func(outage.Account) string) func(outage.Account) string {
	return func(a outage.Account) string {
		why := counts(a)
		if why == "" && !a.RebootIntent.IsZero() {
			return "about to reboot"
		}
		return why
	}
}

func first(a outage.Account, matches func(outage.Use) bool) string {
	if u, found := a.Find(matches); found {
		return "rule " + u.Rule
	}
	return ""
}

// Occupies reports whether a Node with this account uses the guard.
func Occupies(a outage.Account) bool { return occupies(a) != "" }
