package mutants

var repairMutants = byTrial{
	"ABurnIn": {
		"nothing is verified": {
			"internal/outage/stage.go", "case f.OwesVerify:", "case false:", "given back untested",
		},
		"an earlier pod counts": {
			"internal/plan/round.go", "pod.Leaving || !s.Counts(pod.UID)", "pod.Leaving", "given back untested",
		},
		"a pod that never came runs out of time": {
			"internal/plan/round.go", "if len(counted) > 0 {", "if true {", "it does not wait for its pod",
		},
	},
	"AFailedBurnIn": {
		"a failure is forgotten": {
			"internal/plan/verifying.go", "Since: v.record.Since, Failed: why}", "Since: v.record.Since}", "did not retire it|does not wait for a person|given back",
		},
		"a pod has all the time": {
			"internal/plan/round.go", "!seen.At.Before(s.wake) {", "false {", "does not wait for a person",
		},
		"a failure retires nothing": {
			"internal/plan/verifying.go", "d.failure = &Failure{outage.VerifyFailed, why}", "", "a failed burn-in did not retire it",
		},
		"a rule yields before the taint is set": {
			"internal/plan/yielded.go", `d.record.Taint != "" && !onlyVerifies`, "d.life.Active() && !onlyVerifies", "given back untested",
		},
	},
	"ALemon": {
		"every pass is a fault": {
			"internal/plan/retire.go", "!slices.ContainsFunc(named, begins) || slices.ContainsFunc(named, hadNode)", "!slices.ContainsFunc(named, begins) && !slices.ContainsFunc(named, hadNode)", "out before its third fault",
		},
		"a retired node keeps its rule's taint": {
			"internal/outage/stage.go", "case f.Retired && f.Host != AtWork:", "case false:", "though it is retired",
		},
		"a retired node settles": {
			"internal/plan/settling.go", `s.Rule == "" || anyOf(b, rules, hasYielded)`, `s.Rule == ""`, "free its slots",
		},
		"a reset leaves the count": {"internal/plan/retire.go", "\t\treturn nil\n", "\t\t_ = r\n", "a reset did not clear its count"},
	},
	"AParkedNode": {
		"a manual rule fires": {"pkg/health/manual.go", "result(OK,", "result(Firing,", "a manual rule fires by itself"},
	},
}
