package mutants

// mutant replaces one piece of a file. symptom is a regular expression for what
// the simulation then says.
type mutant struct{ file, from, to, symptom string }

// byTrial has mutants by their names, under the trial that catches them.
type byTrial map[string]map[string]mutant

// storm stands for a trial where only the storm before them catches a mutant.
const storm = ""

const exceeded = "the budget is exceeded"

var mutants = byTrial{
	storm: {
		"any free number": {
			"internal/slot/claim.go", "s.IntN(min(limit-len(leases), widest))", "s.IntN(min(limit+1, widest))", "the pool is overfilled",
		},
		"no mark": {
			"internal/plan/receipts.go", ", p.mark(d, takes))", ")", exceeded,
		},
		"a waiter Lease that stays": {
			"internal/slot/waiters.go", "return slices.Contains(r.Waits, l.Pool) ||", "return true ||", "healthy fleet made 0 calls|did not get its turn|not drained|never ran out",
		},
		"a reset forgives any boot": {
			"internal/plan/rulestates.go", "case s.Boot == boot:", "case true:", "a reset from an earlier boot",
		},
		"every fact is stored": {
			"internal/rule/memory.go", "now.Sub(since) < m.patience", "false", "a healthy fleet made|it polls while it is drained",
		},
		"a check across a stall counts": {
			"internal/rule/stall.go", "l.Epoch++", "", "got maintenance:NoExecute while its probe was|after a freeze the timer",
		},
	},
	"ADamagedHolder": {
		"no census": {
			"internal/slot/census.go", "count.Free = group.hasFreeSlot()", "count.Free = true", exceeded,
		},
		"a census that overlooks a damaged state": {
			"internal/slot/counting.go", "return marked || a.Unreadable &&", "return marked && false &&", exceeded,
		},
		"a surplus Lease is kept": {
			"internal/slot/census.go", "len(found.slots) > group.limit", "len(found.slots) < 0", "slots, not 0|keeps a surplus Lease",
		},
	},
	"TwoPools": {
		"a census that overlooks starts": {
			"internal/slot/counting.go", "return b.Starts(a) || b.IsOut(a)", "return b.IsOut(a)", exceeded,
		},
	},
	"AWaiter": {
		"no regard for a waiter": {
			"internal/slot/claim.go", "room == 1 && isNewcomer", "room == 0 && isNewcomer", "the waiter did not get its turn",
		},
	},
	"ARestore": {
		"trust in a version from before a break": {
			"internal/agent/node.go", "a.writer.distrust()", "", "after a restore|has not converged|wait while only",
		},
		"trust in Leases from before a break": {
			"internal/agent/node.go", "a.slots.Relist()", "", "after a restore a slot leaks",
		},
	},
	"Renames": {
		"no receipts": {
			"internal/plan/receipts.go", "p.receipts(d), ", "", "a retired key stays|has not converged",
		},
		"facts go with the taint": {
			"internal/plan/renames.go", "sameProbe | setsTheSame, ", "setsTheSame, ", "the facts of another",
		},
		"facts stay behind in a rename": {
			"internal/plan/renames.go", "sameProbe | setsTheSame, sameProbe, ", "", "in a rename|after a rename|lost log:|lost gpu:",
		},
		"a reset stays behind in a rename": {
			"internal/plan/rulestates.go", "r.open(s.NamesOf(name))", "r.open([]string{name})", "a reset was lost in a rename",
		},
	},
	"Admission": {
		"a refused taint stays in the write": {
			"internal/plan/merge.go", "bool { return p.refuses(taintPart(t)) }", "bool { return false }", "a refused key held up another",
		},
		"no look at the reply": {
			"internal/plan/refusals.go", "if c.LandedOn(reply) {", "if true {", "a taint that did not land goes unreported",
		},
	},
	"AHandEdit": {
		"a hand edit ends the grant": {
			"internal/plan/taints.go", " || p.keepsGrant(d)", "", "uncordoned for a moment",
		},
	},
	"ALatePod": {
		"a freeze lets evictions go on": {
			"internal/plan/draining.go", "admitted && d.permit.allows(mayStart) && ", "admitted && ", "evicts under a freeze",
		},
		"a drained node is not watched": {
			"internal/drain/drain.go", "return disposition.MustGo()", "return false && disposition.MustGo()", "says Drained with a pod",
		},
	},
	"AFreeze": {
		"a stall counts towards timers": {
			"internal/probe/runner.go", "r.detectStalls(c.Verdict == health.Firing || o.Active || r.firing)", "r.detectStalls(false)", "a freeze counted towards a timer",
		},
	},
}
