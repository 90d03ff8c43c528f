package mutants

var nightMutants = byTrial{
	"APause": {
		"a pause stops nothing": {
			"internal/plan/permit.go", "case r.paused:", "case false:", "under a pause|say that it is paused",
		},
		"the attempt is not stored": {
			"internal/plan/nodereboot.go", "return p.withAttempt(r, d)", "return r", "before the attempt is stored",
		},
		"a node is back at its boot": {
			"internal/plan/nodereboot.go", ` && p.notBack() == "":`, ":", "given back before it was Ready",
		},
		"the clock runs under a pause": {
			"internal/plan/clocks.go", "if r.paused || denied || ", "if denied && false || ", "after a pause it did not go on",
		},
		"a verdict never grows old": {
			"internal/plan/admission.go", "freshFor = 15 * time.Second", "freshFor = time.Hour", "on a verdict that is|healthy node was rebooted",
		},
	},
	"AForbiddenPause": {
		"an unreadable pause stops nothing": {
			"internal/plan/permit.go", `case p.Pause.Failure != "":`, "case false:", "it started while it may not read the pause",
		},
	},
	"ADeafWatch": {
		"the watch is trusted for a reboot": {
			"internal/plan/drained.go", `check.Against == "" && !paused`, `check.Against == ""`, "reboots under a pause",
		},
	},
	"AWindowThatCloses": {
		"a start needs no window": {
			"internal/plan/permit.go", "window := p.windowFor(r)", "window := allowed", "started outside the window",
		},
		"a reboot needs no window": {
			"internal/plan/drained.go", "p.couldReboot(), p.windowFor(d.ruleView), ", "p.couldReboot(), ", "reboots outside the window",
		},
		"a closed window keeps the node": {
			"internal/plan/waiting.go", "case p.missedWindow(r):", "case false:", "has not given its node back",
		},
	},
	"AClosedGate": {
		"no gate is asked": {
			"internal/slot/census.go", "Why: c.answer.closed, ", "", "started at a closed gate",
		},
		"a slot stays at a closed gate": {
			"internal/plan/slots.go", "return !p.Now.Before(end)", "return false", "keeps its slot at a closed gate",
		},
		"the total is claimed before the gates": {
			"internal/plan/slots.go", "tier.Overall && !n.inUse && !p.passed(b)", "tier.Overall && !n.inUse && len(p.usable(b)) == 0", "a slot of the total at a closed gate",
		},
		"a census does not wait for its gates": {
			"internal/slot/gates.go", "answered || c.question() == (question{}) {", "answered || true {", "at a closed gate",
		},
	},
	"ARestoreInMidDrain": {
		"a gate that cannot tell is open": {
			"internal/gate/gate.go", "case health.OK:", "case health.OK, health.Unknown:", "started at a closed gate",
		},
	},
	"LostLeases": {
		"no census of the total": {
			"internal/slot/census.go", `c.Budget.Total != nil && c.StartID != ""`, "false", "maxTotal is exceeded",
		},
	},
	"UnavailablePeers": {
		"unavailable peers do not count": {
			"internal/slot/headcount.go", "len(t.taken)+len(t.unavailable) < t.limit", "len(t.taken) < t.limit", "peers (were|are) unavailable",
		},
		"no seniority": {
			"internal/slot/headcount.go", "seniority = 2 * time.Minute", "seniority = 0", "the older Lease did not go first",
		},
	},
	"ASickNode": {
		"a sick node settles": {
			"internal/plan/wellness.go", "len(w.sick) == 0 && !w.unreported", "!w.unreported", "sick nodes did not stop the rest",
		},
		"a census overlooks a node that settles": {
			"internal/slot/counting.go", "return b.Starts(a) || b.IsOut(a)", "return b.Starts(a) || b.Stands(a)", "sick nodes did not stop the rest",
		},
		"a sick node is given back": {
			"internal/outage/stage.go", "case f.AwaitsWell &&", "case false &&", "a sick node was given back",
		},
	},
	"Holds": {
		"a cordon is no hold": {
			"internal/outage/hold.go", "if s.CordonedByHand(node) {", "if false {", "under a hold: a cordon",
		},
		"a request is no hold": {
			"internal/outage/hold.go", "if hold.Request.Reboot != nil {", "if true {", "under a hold: a request",
		},
		"a target is no hold": {
			"internal/outage/hold.go", "case health.Firing:", `case "never":`, "under a hold: a target",
		},
		"a reboot needs no fresh verdict": {
			"internal/plan/drained.go", "fresh, stale := p.fresh(d.ruleView)", "fresh, stale := true, time.Time{}", "reboots on a verdict|healthy node was rebooted",
		},
	},
	"ARequest": {
		"a request is never spent": {
			"internal/state/requests.go", "s.BootOf(rule, r, boot, now) != boot", "false", "reboots more often|reboots outside|exactly one reboot",
		},
		"a probe that cannot tell keeps a request": {
			"internal/rule/request.go", "case r.Verdict == health.Unknown && l.OnlyRequested():", "case false:", "kept a request's taint",
		},
	},
	"AnUnseenPod": {
		"the watch of pods is trusted for a reboot": {
			"internal/drain/lastcheck.go", "if len(list.Left) > 0 {", "if len(list.Left) > 0 && false {", "reboots undrained",
		},
	},
	"AGuardedPodThatStays": {
		"no regard for a pod that stays": {
			"internal/drain/lastcheck.go", "for _, pod := range staying {", "for _, pod := range staying[:0] {", "against a disruption budget",
		},
	},
	"AnIncurableFault": {
		"attempts are forgotten": {
			"internal/plan/attempts.go", "slices.Concat(p.State.Attempts, p.inheritedAttempts())", "slices.Concat(p.State.Attempts[:0], p.inheritedAttempts())", "more often than maxAttempts|exactly maxAttempts",
		},
	},
	"StandingTaints": {
		"a standing taint is an admission": {
			"internal/plan/draining.go", "d.admission.allows(state.ActDrain) && !d.entry.granted", "!d.entry.granted", "without an admission|behind a closed gate",
		},
		"an admission needs no gate": {
			"internal/plan/admission.go", "r.request != nil && r.admission.Has(state.ActBudget)", "true", "behind a closed gate",
		},
		"an admission counts nobody": {
			"internal/slot/counting.go", "b.Starts(a) || b.has(a, b.queue.counts)", "b.Starts(a)", "is exceeded",
		},
	},
	"SoftReboots": {
		"a reboot that keeps the boot ID does not count": {
			"internal/plan/nodereboot.go", "return !under.Refused", "return false", "more often than maxAttempts|exactly (maxAttempts|one)",
		},
		"such a reboot spends no request": {
			"internal/state/requests.go", " || slices.Contains(s.Served, r.Digest())", " || slices.Contains(s.Served, \"\")", "exactly one reboot",
		},
	},
	"ANodeThatRegistersAnew": {
		"attempts go with the Node": {
			"internal/plan/attempts.go", "p.Reboot.Ledger.Node == p.Node.UID", "true", "more often than maxAttempts|exactly maxAttempts",
		},
	},
	"ASlowAPIServer": {
		"a last check that lapses says nothing": {
			"internal/reboot/driver.go", "d.view.Lapses++", "", "the API server is too slow",
		},
	},
	"OneRoomForThreeNodes": {
		"a room is not reserved": {
			"internal/reboot/rooms.go", "len(others)+room.Needed > room.Allowed {", "len(others) < 0 {", "uses the same room",
		},
	},
	"TheControlPlane": {
		"the control plane has no guard": {
			"internal/slot/census.go", "count.Free && c.Guard != nil {", "false {", "dead control-plane node|the control plane has lost",
		},
		"the guard overlooks a node that is admitted": {
			"internal/controlplane/counting.go", "bool { return u.WasDrained })", "bool { return false })", "together with another control-plane node|beside one that drains",
		},
		"a control-plane reboot is not judged again": {
			"internal/reboot/preflight.go", `err == nil && guard.Busy != ""`, `err == nil && guard.Busy == "never"`, "the control plane has lost",
		},
	},
	"RackMatesUnderAnotherBudget": {
		"another rule's drain leaves a node available": {
			"internal/slot/counting.go", "a.Find(b.emptiesElsewhere); found", "a.Find(b.emptiesElsewhere); found && false", "overlooks the rack mates|peers were unavailable",
		},
	},
	"GivingUp": {
		"it gives up under a hold": {
			"internal/plan/clocks.go", "!p.personsHold().allows(mayStart) || ", "", "gave up under a hold",
		},
	},
}
