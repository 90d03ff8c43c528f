package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/pause"
	"github.com/taintd/taintd/internal/state"
)

// survey reads Nodes until it knows the agents' namespace and has met each of rules,
// since a pause is urgent and a fleet may be large. It returns the rules that it has met,
// with their former names on any of those Nodes.
func survey(ctx context.Context, c *cluster.Client, rules []string) (install string, met map[string]state.Name, err error) {
	const enough = 50
	reading, stop := context.WithCancel(ctx)
	defer stop()
	installs, met, states := map[string]int{}, map[string]state.Name{}, 0
	err = c.EachNode(reading, "", func(node *corev1.Node) {
		s, err := state.Of(node)
		if err != nil {
			return
		}
		states++
		installs[s.Install]++
		if installs[s.Install] > installs[install] {
			install = s.Install
		}
		for _, name := range rulesOf(node, s) {
			described := met[name]
			if own, found := s.Names[name]; found {
				described.Probe, described.Taint = own.Probe, own.Taint
				described.Formerly = slices.Compact(slices.Sorted(slices.Values(slices.Concat(described.Formerly, own.Formerly))))
			}
			met[name] = described
		}
		if states >= enough && !slices.ContainsFunc(rules, func(name string) bool { _, found := met[name]; return !found }) {
			stop()
		}
	})
	if reading.Err() != nil && ctx.Err() == nil {
		err = nil
	}
	return install, met, err
}

// Switch pauses and resumes rules.
type Switch struct {
	Client *cluster.Client
	// Namespace is the install's if it is "". Both methods fill it in.
	Namespace string
	// Rules are all of them if there is none.
	Rules []string
}

// Keys are those of the pause that it means.
func (s *Switch) Keys() []string {
	if len(s.Rules) == 0 {
		return []string{pause.All}
	}
	return s.Rules
}

func (s *Switch) locate(ctx context.Context) (known map[string]state.Name, err error) {
	if s.Namespace != "" && len(s.Rules) == 0 {
		return nil, nil
	}
	install, known, err := survey(ctx, s.Client, s.Rules)
	if s.Namespace = cmp.Or(s.Namespace, install); err == nil && s.Namespace == "" {
		err = errors.New("no agent has run on any Node, so the install's namespace is not known; pass --namespace")
	}
	return known, err
}

func (s *Switch) checkRules(known []string) error {
	for _, name := range s.Rules {
		if !slices.Contains(known, name) {
			return fmt.Errorf("%w rule %q: the nodes have %s", ErrUnknown, name, cmp.Or(strings.Join(known, ", "), "none"))
		}
	}
	return nil
}

// Pause replaces the note of a rule that is paused already, and never shortens somebody else's. It returns the notes that stand.
func (s *Switch) Pause(ctx context.Context, note state.Note) (set pause.Set, err error) {
	known, err := s.locate(ctx)
	if err = cmp.Or(err, s.checkRules(slices.Sorted(maps.Keys(known)))); err != nil {
		return nil, err
	}
	err = s.edit(ctx, func(object *corev1.ConfigMap) error {
		set = pause.Of(object)
		for _, key := range s.Keys() {
			if old, paused := set[key]; paused && old.By != note.By && outlasts(old, note) {
				continue
			}
			if note.Identity = ""; known[key].Probe != "" {
				note.Identity = known[key].Identity()
			}
			encoded, err := json.Marshal(note)
			if err != nil {
				return err
			}
			set[key], object.Data[key] = note, string(encoded)
		}
		return nil
	})
	return set, err
}

// Resume returns the pauses that it has ended, and those that are left.
func (s *Switch) Resume(ctx context.Context) (ended, left pause.Set, err error) {
	known, err := s.locate(ctx)
	if err != nil {
		return nil, nil, err
	}
	err = s.edit(ctx, func(object *corev1.ConfigMap) error {
		ended = pause.Of(object)
		if err := s.checkRules(slices.AppendSeq(slices.Sorted(maps.Keys(known)), maps.Keys(ended))); err != nil {
			return err
		}
		if note, all := ended[pause.All]; all && len(s.Rules) > 0 {
			return fmt.Errorf("%w: all rules are paused %s; only taintd resume --all ends that", ErrRefused, note)
		}
		if len(s.Rules) == 0 {
			clear(object.Data)
		}
		for _, rule := range s.Rules {
			for _, key := range slices.Concat(ended.KeysOf(rule, known), known[rule].Formerly) {
				delete(object.Data, key)
			}
		}
		left = pause.Of(object)
		maps.DeleteFunc(ended, func(key string, _ state.Note) bool { _, stays := left[key]; return stays })
		return nil
	})
	return ended, left, err
}

// edit changes the object, which exists only while something is paused. It tidies away the keys that have ended.
func (s *Switch) edit(ctx context.Context, change func(*corev1.ConfigMap) error) error {
	c := s.Client.In(s.Namespace)
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(wait.Backoff{Steps: 20}, raced, func() error {
		object, err := c.GetConfigMap(ctx, pause.Name)
		if err != nil {
			return err
		}
		object = cmp.Or(object, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: pause.Name}})
		if object.Data == nil {
			object.Data = map[string]string{}
		}
		for key, note := range pause.Of(object) {
			if note.Ended(s.Client.Now()) {
				delete(object.Data, key)
			}
		}
		switch err := change(object); {
		case err != nil:
			return err
		case len(object.Data) > 0:
			return c.SaveConfigMap(ctx, object)
		case object.ResourceVersion != "":
			return c.DeleteConfigMap(ctx, object)
		default:
			return nil
		}
	})
}

// IgnoringPause returns the nodes of other installs, by namespace. This pause has no effect on them.
func (s *Switch) IgnoringPause(ctx context.Context) (map[string][]string, error) {
	ignoring := map[string][]string{}
	err := s.Client.EachNode(ctx, "", func(node *corev1.Node) {
		if stored, err := state.Of(node); err == nil && stored.Install != s.Namespace {
			ignoring[stored.Install] = append(ignoring[stored.Install], node.Name)
		}
	})
	return ignoring, err
}
