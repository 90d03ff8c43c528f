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
		mutant{"internal/plan/outages.go", "release == outage.CauseHasGone && d.granted()", "d.granted()", "law 1: it counts one fault twice"}, "Sequence/^all_of_gpu-repair$",
	},
	"an edit gives a requested node back": {
		mutant{"internal/plan/keptforperson.go", "requested || p.requestsErr != nil && record.Requested {", "requested && false {", "law 2: a node that is requested"},
		"Sequence/^graceful-maintenance$",
	},
	"a census does not read the earlier waves": {
		mutant{"internal/slot/turn.go", `if c.Checks.Waves && c.StartID != "" {`, "if false {", "law 3: it starts before an earlier wave is through"}, "Sequence/^in_order",
	},
	"a soak holds nobody": {
		mutant{"internal/plan/soaking.go", "if w.well() && !p.Now.Before(end) {", "if w.well() {", "law 3: it starts before an earlier wave is through"}, "Sequence/^in_order",
	},
	"a census does not count the groups": {
		mutant{"internal/slot/turn.go", `if why.Reason == "" && c.Checks.Caps {`, "if false {", "law 3: it starts in one group too many"}, races,
	},
	"a reboot does not wait for another rule's task": {
		mutant{"internal/plan/working.go", `hold.Reason != "" || due && mayGoDown {`, "due && mayGoDown {", "it reboots while a task runs"}, "Sequence/^a_task$",
	},
	"a reboot does not ask the gates of protect": {
		mutant{"internal/plan/protect.go", "if r.ignoresGates() || !p.Config.GatesReboot(p.Node) {", "if true {", "without having found the gates of protect open"}, "Sequence/^all_of_rook$",
	},
	"a drain does not ask the gates of protect": {
		mutant{"internal/plan/protect.go", "BeforeDrain: r.clearance.beforeDrain && toDrain,", "BeforeDrain: false,", "without having found the gates of protect open"}, "Sequence/^all_of_rook$",
	},
	"a taint gives way with no cordon": {
		mutant{"internal/plan/daemons.go", "if p.daemons.needsWay && cordoned {", "if p.daemons.needsWay && (cordoned || true) {", "no cordon of taintd's stands for it"}, "Sequence/^all_of_patch-night$",
	},
	"planned work keeps a person's node": {
		mutant{"internal/plan/waiting.go", "case p.leavesToPerson(r):", "case false:", "law 3: planned work keeps its slot"}, "Sequence/^all_of_patch-night$",
	},
}
