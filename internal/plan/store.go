package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/state"
)

// nextState completes a draft's.
func (p *pass) nextState(rules []decision, removed []wants, reboot nodeReboot, d draft, takes outage.Account, released []types.UID) state.State {
	next := d.state
	next.Version, next.Install, next.Node, next.Boot = state.Version, p.State.Install, p.Node.UID, p.Boot
	next.Names = p.nextNames(removed)
	next.Fence, next.History, next.Released, next.Reset = p.State.Fence, p.State.History, released, p.resetDone(next.Names)
	next.RebootIntent, next.Reboot, next.Attempts, next.Served = reboot.order.Intent, reboot.under, reboot.attempts, reboot.served
	next.Boots, next.Outages, next.Leftovers = p.boots(), underPresentNames(next, p.State.Outages), p.leftovers()
	next.Faults = p.nextFaults(next.Rules, removed)
	next.StartID, next.Can = p.startID(rules), p.abilities()
	if p.Config.StartupTaint != nil {
		next.StartupTaint = p.Config.StartupTaint.ToString()
	}
	for _, b := range p.Config.Budgets {
		if b.Settles(takes) || slices.ContainsFunc(b.Rules, func(name string) bool { return next.Rules[name].Active() }) {
			next.Budgets = append(next.Budgets, b.Terms(p.Now))
		}
	}
	return next
}

// store puts a state on a plan's Node, and says whether that has to be written.
func (p *pass) store(plan Plan, next state.State) Plan {
	plan = plan.WithState(next)
	differs := len(plan.Changes) > 0 || plan.Annotation() != p.Node.Annotations[state.Annotation]
	if p.Fence && !differs {
		next.Fence++
		plan = plan.WithState(next)
	}
	plan.Write = differs || p.Fence
	return plan
}

func (p *pass) abilities() state.Abilities {
	can, ranks := state.Abilities{Rebooter: p.State.Can.Rebooter}, map[string]state.Rank{}
	if p.Reboot.Known {
		can.Rebooter = p.Reboot.Missing == ""
	}
	can.HadRebooter = !can.Rebooter && p.everHadRebooter()
	for i := range p.Config.Rules {
		r := &p.Config.Rules[i]
		if r.Budget != nil {
			can.Budgeted = append(can.Budgeted, r.Name)
		}
		if r.Drain {
			can.Draining = append(can.Draining, r.Name)
		}
		if r.DryRun != nil {
			can.DryRun = append(can.DryRun, r.Name)
		}
		if r.Holds() {
			can.Holding = append(can.Holding, r.Name)
		}
		if b := r.Written().Budget; b != nil && len(b.Waves) > 0 && Selects(r, p.Node) {
			ranks[r.Name] = state.Rank{Wave: b.WaveOf(p.Node).Name, Place: b.Rank(p.Node)}
			can.Ranks = ranks
		}
		if r.Cordon {
			can.Cordoning = append(can.Cordoning, r.Name)
		}
	}
	return can
}

// resetDone is what may be recorded as handled. It is recorded with the facts
// that it led to, so a crash repeats a reset and never skips it.
func (p *pass) resetDone(names map[string]state.Name) string {
	if p.Lives.resetting() {
		return p.State.Reset
	}
	return p.resets.asked.After(p.resets.handled, state.State{Names: names})
}

// boots are those of the next state. An open request is bound to the present boot, or it would be spent.
func (p *pass) boots() map[string]string {
	if p.requestsErr != nil {
		return p.State.Boots
	}
	boots := map[string]string{}
	for _, request := range p.openRequests {
		if request.Reboot != nil || !request.From.IsZero() {
			boots[request.Digest()] = p.Boot
		}
	}
	return boots
}
