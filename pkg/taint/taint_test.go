package taint_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/pkg/taint"
)

func TestParse(t *testing.T) {
	for in, want := range map[string]string{
		"maintenance=true:NoExecute":      "maintenance=true:NoExecute",
		"a.io/b:PreferNoSchedule":         "a.io/b:PreferNoSchedule",
		"key=:NoSchedule":                 "key:NoSchedule",
		" key = value : Noschedule ":      "key=value:NoSchedule",
		"key=value":                       "error: has no effect",
		"=value:NoSchedule":               "error: the key is empty",
		"a b:NoSchedule":                  `error: key "a b"`,
		"key=a=b:NoSchedule":              `error: value "a=b"`,
		"key:NoSchedule-":                 "error: use NoSchedule, PreferNoSchedule or NoExecute",
		strings.Repeat("k", 64) + ":Evil": "error: no more than 63",
	} {
		got, err := taint.Parse(in)
		if message, bad := strings.CutPrefix(want, "error: "); bad {
			if err == nil || !strings.Contains(err.Error(), message) {
				t.Errorf("Parse(%q): error %v, want one with %q", in, err, message)
			}
		} else if err != nil || got.ToString() != want {
			t.Errorf("Parse(%q) = %s, %v; want %s", in, got.ToString(), err, want)
		}
	}
}

// someTaints draws from few keys and values, so that lists often overlap.
func someTaints(random *rand.Rand) (list []corev1.Taint) {
	for _, i := range random.Perm(9)[:random.IntN(7)] {
		list = append(list, corev1.Taint{
			Key: string(rune('a' + i/3)), Value: []string{"", "x"}[random.IntN(2)],
			Effect: []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}[i%3],
		})
	}
	return list
}

func TestMergeProperties(t *testing.T) {
	const seed = 1
	random, now := rand.New(rand.NewPCG(seed, 0)), time.Unix(1e9, 0)
	for range 20_000 {
		current, owned, wanted := someTaints(random), someTaints(random), someTaints(random)
		before := fmt.Sprint(current, owned, wanted)
		next, mine := taint.Merge(current, owned, wanted, now)
		check := func(holds bool, property string) {
			if !holds {
				t.Fatalf("seed %d: not true that %s\ncurrent, owned, wanted: %s\nnext, owned: %v %v", seed, property, before, next, mine)
			}
		}
		without := func(list, ours []corev1.Taint) []corev1.Taint {
			return slices.DeleteFunc(slices.Clone(list), func(t corev1.Taint) bool { return taint.Contains(ours, t) })
		}
		foreign := without(current, owned)
		check(before == fmt.Sprint(current, owned, wanted), "the arguments are left alone")
		check(slices.Equal(foreign, without(next, mine)), "foreign taints keep their content and order")
		for i, got := range next {
			check(slices.IndexFunc(next, func(other corev1.Taint) bool { return other.MatchTaint(&got) }) == i, "key and effect are unique")
		}
		for _, w := range wanted {
			taken := slices.ContainsFunc(foreign, func(other corev1.Taint) bool { return other.MatchTaint(&w) })
			check(taint.Contains(mine, w) != taken, "a wanted taint is owned unless a foreign one has its place")
		}
		for _, m := range mine {
			isNew := !slices.ContainsFunc(current, func(other corev1.Taint) bool { return other.MatchTaint(&m) })
			check(taint.Contains(wanted, m) && taint.Contains(next, m), "an owned taint is wanted and present")
			check((m.TimeAdded != nil) == (isNew && m.Effect == corev1.TaintEffectNoExecute), "just a new NoExecute taint gets a time")
		}
		again, stillMine := taint.Merge(next, mine, wanted, now.Add(time.Hour))
		check(reflect.DeepEqual(again, next) && reflect.DeepEqual(stillMine, mine), "a second merge changes nothing")
		undone, _ := taint.Merge(next, mine, nil, now)
		check(slices.Equal(undone, foreign), "wanting nothing leaves just the foreign taints")
	}
}

func TestEvictsTakesTheEarliestOfAllTaints(t *testing.T) {
	taints := []corev1.Taint{
		{Key: "soft", Effect: corev1.TaintEffectNoSchedule},
		{Key: "a", Effect: corev1.TaintEffectNoExecute},
		{Key: "b", Effect: corev1.TaintEffectNoExecute},
	}
	tolerate := func(key string, seconds *int64) corev1.Toleration {
		return corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, TolerationSeconds: seconds}
	}
	for want, tolerations := range map[string][]corev1.Toleration{
		"never 0 a":  {tolerate("", nil)},
		"now 0 b":    {tolerate("a", new(int64(5)))},
		"later 9 b":  {tolerate("a", nil), tolerate("b", new(int64(9)))},
		"later 5 a":  {tolerate("a", new(int64(5))), tolerate("b", new(int64(9)))},
		"later 3 b":  {tolerate("a", new(int64(5))), tolerate("b", new(int64(3)))},
		"later 60 a": {tolerate("a", new(int64(60))), tolerate("", nil)},
		"now 0 a":    {{Key: "a", Operator: corev1.TolerationOpGt, Value: "1"}},
	} {
		if e := taint.Evicts(tolerations, taints); fmt.Sprintf("%s %d %s", e.Fate, e.Seconds, e.Taint.Key) != want {
			t.Errorf("%v: got %+v, want %s", tolerations, e, want)
		}
	}
}

func ExampleMerge() {
	admins, _ := taint.Parse("dedicated=db:NoSchedule")
	ours, _ := taint.Parse("maintenance=true:NoExecute")

	next, owned := taint.Merge([]corev1.Taint{admins}, nil, []corev1.Taint{admins, ours}, time.Now())
	fmt.Println(len(next), "taints; ours:", owned[0].ToString())

	next, _ = taint.Merge(next, owned, nil, time.Now())
	fmt.Println("left:", next[0].ToString())
	// Output:
	// 2 taints; ours: maintenance=true:NoExecute
	// left: dedicated=db:NoSchedule
}
