package mutants

// planMutants need a race or a timeline that the simulations meet too rarely. Each symptom is a test that then fails.
var planMutants = map[string]mutant{
	"a constant stage": {
		"internal/plan/decide.go", "outage.StageOf(p.factsOf(r))", "outage.InService", "TestANodeDrainsRebootsAndReturns",
	},
	"no release fence": {
		"internal/plan/slots.go", "w.released = p.release(w)", "w.request.Released = p.release(w)", "TestWhichLeasesBackATaint",
	},
	"only our own reboot keeps a node out": {
		"internal/plan/nodereboot.go", "p.State.Boot != p.Boot", "false", "TestAnyRebootKeepsADrainedNodeOutUntilItIsWell",
	},
	"a request stays behind in a rename": {
		"internal/state/requests.go", "found && !has {", "found && !has && false {", "ARequestFollowsARename",
	},
	"a pause stays behind in a rename": {
		"internal/pause/pause.go", "slices.Contains(names[rule].Formerly, key)", "slices.Contains(names[rule].Formerly, key) && false", "TestAPauseFollowsARename",
	},
	"a census that outlives its start": {
		"internal/plan/budget.go", " && count.StartID == p.State.StartID", "", "ACensusAdmitsOnlyTheStart",
	},
	"an admission covers what a rule gains later": {
		"internal/plan/admission.go", "valid && a.Has(act)", "valid && !a.At.IsZero()", "UntilItIsAdmitted/a_reboot",
	},
	"an admission from before a budget counts": {
		"internal/plan/admission.go", "valid := r.Budget == nil || ", "valid := true || ", "UntilItIsAdmitted/a_budget",
	},
	"a harsher taint needs no admission": {
		"internal/plan/taints.go", " || !d.admission.allows(state.Act(d.Taint.Effect))", ` || false && !d.admission.allows(state.Act(""))`, "UntilItIsAdmitted/NoExecute",
	},
	"an ignore stays behind in a rename": {
		"internal/plan/pass.go", "Cover(p.State.NamesOf(rule))", "Cover([]string{rule})", "AnIgnoreFollows",
	},
	"a sick rule stays behind in a rename": {
		"internal/plan/renames.go", "presentNames(s, settle.Well)", "settle.Well", "StaysSickThroughARename",
	},
	"a token that is taken away resets": {
		"internal/state/resets.go", "maps.Copy(named, handled.named)", "", "OnlyANewReset",
	},
	"the state reserves no room": {
		"internal/state/size.go", "reserved = 1 << 10", "reserved = 0", "KeepsRoom",
	},
	"a long token is stored whole": {
		"internal/state/resets.go", "return digest(token)", "return token", "StoredShort",
	},
	"evictAfter runs under a pause": {
		"internal/rule/life.go", "case !halted && !l.halted.IsZero():", "case false:", "EvictAfterStandsStill",
	},
	"a stop that was not stored is lost": {
		"internal/plan/clocks.go", "planned.Read(p.stamp()) < stored.Read(p.stamp())", "false", "AnUnreachableAPIServer",
	},
	"a time in the future is believed": {
		"internal/plan/pass.go", "if stored.After(p.Now) {", "if false {", "InTheFutureCountsAsNow",
	},
	"planned work starts with no attempt left": {
		"internal/plan/permit.go", "p.couldReboot(), p.rebootLimit(r)", "p.couldReboot()", "WithNoAttemptLeft",
	},
	"a cured fault blames its reboots": {
		"internal/plan/attempts.go", "!d.life.Confirmed() || !lasted.allows(mayStart) || ", "", "ARebootThatHelped",
	},
	"a reboot ends with its rule": {
		"internal/outage/stage.go", "case f.Host != Up && f.HasDrained", "case false && f.HasDrained", "OutlivesItsRule/ignored",
	},
	"a refused reboot is on its way": {
		"internal/plan/nodereboot.go", "case asked.Denied:", "case false:", "KeepsNoOtherRulesTaint",
	},
	"any pending rule keeps the node": {
		"internal/plan/returning.go", "r.Severity == config.Warning && r.Taint != nil", "r.Severity == config.Warning || true", "OnlyAPendingFault",
	},
	"giving up frees a sick node's slot": {
		"internal/plan/settling.go", "case !s.Owed && anyOf", "case anyOf", "GivesUpKeepsItsSlot",
	},
	"a sick node draws new pods": {
		"internal/plan/settling.go", "add := len(r.sick) > 0", "add := false", "UntilItIsFirstWell",
	},
	"a settle believes a pod's status from the boot before": {
		"internal/plan/wellness.go", "daemon.Containers == before", "false", "FromTheBootBeforeIsNotBelieved",
	},
	"a node that returns believes a pod's status from the boot before": {
		"internal/plan/daemons.go", "pod.Containers == before.Containers", "false", "FromTheBootBeforeIsNotBelieved",
	},
	"a request forgets its terms": {
		"internal/plan/keptforperson.go", "case requested && r.life.Own", "case false && r.life.Own", "ARequestKeepsItsTerms",
	},
	"a drain's delay holds nothing up": {
		"internal/plan/draining.go", " && !step.record.Delayed}", "}", "ADrainsDelay",
	},
	"a control-plane node is back before its etcd": {
		"internal/plan/returning.go", "return p.controlPlaneNotBack()", `return ""`, "IsBackOnceItsEtcdIs",
	},
	"a scheduled request begins at once": {
		"internal/state/requests.go", "return !now.Before(r.From) ||", "return true ||", "AScheduledRequestIsNoHold",
	},
	"a clock that is put back ends a request": {
		"internal/state/requests.go", " || s.Rules[s.Present(rule)].Request == r.Digest()", "", "BeginsThenAndStaysBegun",
	},
	"a request is for every boot": {
		"internal/state/requests.go", "case known:", "case known && false:", "ComesOnce",
	},
	"a dry run's reboot is a hold": {
		"internal/config/config.go", "r.Written().Reboot == nil", "r.Reboot == nil", "ARebootInADryRunIsNoHold",
	},
	"a late taint says nothing": {
		"internal/plan/starting.go", "; p.isUnanswered(&d) {", "; false {", "ItsGateHasNotAnswered",
	},
}
