package mutants

// lawMutant is one that the explorer must catch, in the tests that search matches.
type lawMutant struct {
	mutant
	search string
}

const races = "Interleaving"

var lawMutants = map[string]lawMutant{
	"a control-plane node does not announce its reboot": {
		mutant{"internal/plan/drained.go", "case !controlplane.Has(p.Node):", "case !controlplane.Has(p.Node) || true:", "law 4: it reboots while the control plane"}, races,
	},
	"a reboot does not look for drains": {
		mutant{"internal/reboot/preflight.go", "err != nil || len(contested) == 0 {", "err != nil || len(contested) >= 0 {", "beyond the room of a disruption budget"}, races,
	},
	"an ignore ends an outage": {
		mutant{"internal/plan/outages.go", "release == outage.CauseHasGone && d.granted()", "d.granted()", "law 1: it counts one fault twice"}, "Sequence/^gpu-repair$",
	},
	"an edit gives a requested node back": {
		mutant{"internal/plan/keptforperson.go", "requested || p.requestsErr != nil && record.Requested {", "requested && false {", "law 2: a node that is requested"},
		"Sequence/^graceful-maintenance$",
	},
	"planned work keeps a person's node": {
		mutant{"internal/plan/waiting.go", "case p.leavesToPerson(r):", "case false:", "law 3: planned work keeps its slot"}, "Sequence/^patch-night$",
	},
}
