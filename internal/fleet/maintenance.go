package fleet

import (
	"context"
	"fmt"
	"os/user"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/state"
)

// NewNote signs a reason with the name that the API server knows, or else with the local one.
func NewNote(ctx context.Context, c *cluster.Client, reason string) state.Note {
	by, err := c.User(ctx)
	if local, localErr := user.Current(); err != nil && localErr == nil {
		by = local.Username + " (unverified)"
	}
	return state.Note{By: by, At: c.Now().UTC().Truncate(time.Second), Reason: reason}
}

// Maintenance is a request for one rule on some Nodes.
type Maintenance struct {
	Client *cluster.Client
	Nodes  []*corev1.Node
	// Wide is true if the Nodes were not named. It then passes over those that somebody else has.
	Wide bool
	Rule string
	Note state.Note
	// From is when it begins, or zero for at once.
	From   time.Time
	Reboot bool
	// IgnoreGates is only for nodes that are named.
	IgnoreGates bool
	Urgent      bool
	// Force takes several nodes at once under no budget, and replaces another person's request on a node that is named.
	Force    bool
	Progress Progress
}

// Start changes no Node unless all can do as asked. It returns the request of each that it has not passed over.
func (m Maintenance) Start(ctx context.Context) (made map[string]state.Request, err error) {
	taken := slices.DeleteFunc(slices.Clone(m.Nodes), func(node *corev1.Node) bool { return m.passesOver(node, m.Client.Now()) != "" })
	if err := checkAll(taken, func(node *corev1.Node) error { return m.check(node, m.Client.Now()) }); err != nil {
		return nil, err
	}
	unbudgeted := 0
	for _, node := range taken {
		if s, _ := state.Of(node); !slices.Contains(s.Can.Budgeted, m.Rule) {
			unbudgeted++
		}
	}
	if unbudgeted > 1 && !m.Force {
		return nil, fmt.Errorf("%w: rule %s has no budget, so all %d nodes would go at once; add --force if you mean that", ErrRefused, m.Rule, unbudgeted)
	}
	around := readSurroundings(ctx, m.Client, taken)
	if around.uninstalled {
		if err := m.tryForAnAgent(ctx, taken[0]); err != nil {
			return nil, err
		}
	}

	made = map[string]state.Request{}
	return made, editAll(ctx, m.Client, m.byWave(), m.Progress, func(node *corev1.Node) (string, bool, error) {
		delete(made, node.Name)
		what, request, err := m.StartOn(node, m.Client.Now())
		if request == nil {
			return what, false, err
		}
		made[node.Name] = *request
		if obstacles := around.obstacles(node, m.Rule, *request, m.Client.Now()); len(obstacles) > 0 {
			what += "; it waits, since " + strings.Join(obstacles, "; ")
		}
		return what, true, nil
	})
}

// byWave has the Nodes of the earlier waves first. A node must not find those through only because they have yet to be asked.
func (m Maintenance) byWave() []*corev1.Node {
	places := make(map[string]int, len(m.Nodes))
	for _, node := range m.Nodes {
		s, _ := state.Of(node) // check has read it, unless the node is passed over
		places[node.Name] = s.Can.Ranks[m.Rule].Place
	}
	return slices.SortedStableFunc(slices.Values(m.Nodes), func(a, b *corev1.Node) int { return places[a.Name] - places[b.Name] })
}

// StartOn is Start for one Node in memory. It says what it did, and returns no request if it has passed over the Node.
func (m Maintenance) StartOn(node *corev1.Node, now time.Time) (what string, made *state.Request, err error) {
	if why := m.passesOver(node, now); why != "" {
		return "passed over, since " + why + "; name the node if you mean it", nil, nil
	}
	replaced := openRequests(node, now)[m.Rule]
	request, err := m.put(node, now)
	if err != nil {
		return "", nil, err
	}
	return m.describe(replaced), &request, nil
}

// put makes the request on a Node in memory.
func (m Maintenance) put(node *corev1.Node, now time.Time) (state.Request, error) {
	if err := m.check(node, now); err != nil {
		return state.Request{}, err
	}
	s, _ := state.Of(node) // check has read it
	request := state.Request{Note: m.Note, From: m.From, Drains: slices.Contains(s.Can.Draining, m.Rule), Budgeted: slices.Contains(s.Can.Budgeted, m.Rule)}
	request.IgnoreGates, request.Urgent = m.IgnoreGates, m.Urgent
	if request.Scope = state.Named; m.Wide {
		request.Scope = state.Wide
	}
	if m.Reboot {
		request.Reboot = new(presentBoot(node, &s))
	}
	requests := openRequests(node, now)
	requests[m.Rule] = request
	return request, requests.Store(node)
}

func (m Maintenance) describe(replaced state.Request) string {
	what := "requested " + m.Rule
	if !m.From.IsZero() {
		what = "scheduled " + m.Rule
	}
	if m.Reboot {
		what += ", with a reboot"
	}
	if m.Urgent {
		what += ", past windows, blackouts and waves"
	}
	if m.IgnoreGates {
		what += ", past the gates of protect and holdWhile"
	}
	if replaced.From.After(m.Note.At) && !replaced.From.Equal(m.From) {
		what += ", in place of the request for " + stamp(replaced.From)
	}
	return what
}

// passesOver is why a wide start leaves a Node alone, or "".
func (m Maintenance) passesOver(node *corev1.Node, now time.Time) string {
	if !m.Wide {
		return ""
	}
	if other, requested := openRequests(node, now)[m.Rule]; requested && other.By != m.Note.By {
		return m.Rule + " is requested " + other.String()
	}
	return heldBy(node, now, func(h outage.Hold) bool {
		return m.Reboot && h.SetsAside() || !m.From.IsZero() && h.Requested() && h.Rule == m.Rule
	})
}

func (m Maintenance) check(node *corev1.Node, now time.Time) error {
	s, err := agentState(node)
	if err != nil {
		return err
	}
	if err := checkRule(node, s, m.Rule); err != nil {
		return err
	}
	if _, err := state.RequestsOf(node); err != nil {
		return fmt.Errorf("node %s: %w", node.Name, err)
	}
	other, requested := openRequests(node, now)[m.Rule]
	switch {
	case cannotTaint(s, m.Rule) != "":
		return refusal(node, cannotTaint(s, m.Rule))
	case state.IgnoresOf(node).At(retry.Later(m.From, now)).Cover(s.NamesOf(m.Rule)):
		return refusal(node, fmt.Sprintf("its annotation %s names rule %s", state.IgnoreAnnotation, m.Rule))
	case requested && !m.From.IsZero() && s.Begun(m.Rule, other, now):
		return refusal(node, fmt.Sprintf("it is already requested %s; a later request would give it back meanwhile, so stop that one first", other.Note))
	case requested && other.By != m.Note.By && !m.Force:
		return refusal(node, fmt.Sprintf("it is already requested %s; add --force to replace that", other.Note))
	case !m.Reboot:
		return nil
	case !slices.Contains(s.Can.Draining, m.Rule):
		return refusal(node, "--reboot needs a rule that drains, and "+m.Rule+" does not")
	case !s.Can.Rebooter:
		return refusal(node, "--reboot needs the rebooter; apply deploy/reboot.patch.yaml, or set the chart's reboot.enabled")
	default:
		return nil
	}
}

func refusal(node *corev1.Node, why string) error {
	return fmt.Errorf("%w: node %s: %s", ErrRefused, node.Name, why)
}

// cannotTaint is why a rule will never take its node out, or "".
func cannotTaint(s state.State, rule string) string {
	switch name, described := s.Names[rule]; {
	case name.Removed:
		return "rule " + rule + " has been removed"
	case slices.Contains(s.Can.DryRun, rule):
		return "rule " + rule + " is in a dry run, and does nothing"
	case described && name.Taint == "":
		return "rule " + rule + " has no taint, and takes no node out"
	default:
		return ""
	}
}
