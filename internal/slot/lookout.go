package slot

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/text"
)

// One waiter of each wave is its lookout. It reads the Nodes of the earlier waves, and posts what it has seen as a Lease.
// No agent may change a Lease, or delete another's. So each post has the next number, and the highest counts.
// A post only spares the others their reads: every census looks for itself.

// A post has these annotations. SightAnnotation is "looking", "through" or "held"; the other two go with "held".
const (
	SightAnnotation = "taintd.io/sight"
	WaveAnnotation  = "taintd.io/wave"
	FromAnnotation  = "taintd.io/from"

	looking, through, held = "looking", "through", "held"

	// lookEvery is how often a lookout reads the one Node that it waits for, and postEvery how often it shows that it lives.
	lookEvery, postEvery = 2 * time.Second, time.Minute
	// lookTakes is how long a first look may take, before another waiter tries.
	lookTakes = 15 * time.Second
)

// sight is what a waiter remembers of the earlier waves.
type sight struct {
	// blocker is the one that it watches as the lookout.
	blocker Blocker
	// through is when it last found them through for itself.
	through time.Time
	// doubts is true if its census has found them holding, so the post is out of date.
	doubts bool
}

// Lookouts is the pool of the posts for a node's wave.
func (b Budget) Lookouts(node *corev1.Node) Pool { return b.poolFor("lookout " + b.WaveOf(node).Name) }

// look returns what holds a node that has waited since then. Of several, it picks the one that should last the longest.
// If none does, it returns the first that holds a later waiter, or zero.
func (s Syncer) look(ctx context.Context, node *corev1.Node, b Budget, since time.Time) (soonest Blocker, err error) {
	for rank := range b.Rank(node) {
		var wave []Standing
		if err := s.Store.EachNode(ctx, b.Wave(rank).Selector.String(), func(other *corev1.Node) {
			if b.Rank(other) == rank {
				wave = append(wave, b.StandingOf(other, s.Now()))
			}
		}); err != nil {
			return Blocker{}, err
		}
		for _, blocker := range b.Blockers(rank, wave) {
			if blocker.Holds(since) {
				return blocker, nil
			}
			if soonest.Wave == "" || blocker.From.Before(soonest.From) {
				soonest = blocker
			}
		}
	}
	return soonest, nil
}

func (b Budget) waitsFor(wave string) outage.Wait {
	return outage.EarlierWave.Because(fmt.Sprintf("wave %s of budget %q is not through", text.Clean(wave), b.Name))
}

// awaitWaves returns how long a waiter has to wait before it asks again, or zero if the earlier waves are through.
// The Wait is zero while the lookout has yet to post.
func (s Syncer) awaitWaves(ctx context.Context, node *corev1.Node, c Claim, v *View) (outage.Wait, time.Duration, error) {
	b, since, pool := c.Budget, cmp.Or(c.Turn.Since, s.Now()), c.Budget.Lookouts(node)
	if s.Now().Sub(v.sights[pool].through) < postEvery {
		return outage.Wait{}, 0, nil
	}
	found, err := s.readPool(ctx, pool)
	if err != nil {
		return outage.Wait{}, 0, err
	}
	last, again := latestPost(found.waiters), RetryAfter(0)
	v.noteLeases(pool, own(found.waiters, node))
	if s.isLookout(node, last, v.sights[pool]) {
		last, err = s.keepLookout(ctx, node, b, since, last, v)
		if last.blocker.Node != "" {
			again = lookEvery
		}
	}
	if err := cmp.Or(err, s.withdrawPosts(ctx, pool, last, v)); err != nil {
		return outage.Wait{}, 0, err
	}
	switch {
	case last.sight == looking:
		return outage.Wait{}, time.Second, nil
	case last.blocker.Holds(since):
		return b.waitsFor(last.blocker.Wave), again, nil
	default:
		v.sights[pool] = sight{through: s.Now()}
		return outage.Wait{}, 0, nil
	}
}

// post is a lookout's Lease. Its holder is "" if there is none.
type post struct {
	holder, name string
	number       int
	at           time.Time
	sight        string
	// blocker has only its Wave and its From, unless this node has just seen it.
	blocker Blocker
}

func latestPost(leases []coordinationv1.Lease) (last post) {
	for _, lease := range leases {
		number, _ := strconv.Atoi(lease.Name[strings.LastIndexByte(lease.Name, '.')+1:]) // a name of another form counts as the first
		if last.holder != "" && number < last.number {
			continue
		}
		last = post{holder: *cmp.Or(lease.Spec.HolderIdentity, &lease.Name), name: lease.Name, number: number, at: lease.CreationTimestamp.Time}
		last.sight, last.blocker.Wave = lease.Annotations[SightAnnotation], lease.Annotations[WaveAnnotation]
		last.blocker.From, _ = time.Parse(time.RFC3339, lease.Annotations[FromAnnotation]) // without one, it holds all
	}
	return last
}

// isLookout reports whether the node is, or has to take over. A post that says "through" needs no lookout, since it stops nobody.
func (s Syncer) isLookout(node *corev1.Node, last post, seen sight) bool {
	age := s.Now().Sub(last.at).Abs()
	switch {
	case last.holder == "" || last.holder == node.Name || seen.doubts:
		return true
	case last.sight == through:
		return false
	case last.sight == looking:
		return age > lookTakes
	default:
		return age > 2*postEvery
	}
}

// keepLookout returns the post that counts now. If another waiter was quicker to take over, that one is still looking.
func (s Syncer) keepLookout(ctx context.Context, node *corev1.Node, b Budget, since time.Time, last post, v *View) (_ post, err error) {
	pool := b.Lookouts(node)
	watched := v.sights[pool].blocker
	if v.sights[pool] = (sight{}); last.holder != node.Name {
		// What the last lookout saw stands meanwhile.
		takeover := post{sight: looking}
		if last.sight == held && last.blocker.Holds(since) {
			takeover = last
		}
		if last, err = s.publish(ctx, node, b, last.number+1, takeover, v); err != nil || last.holder != node.Name {
			return last, err
		}
		watched = Blocker{}
	}
	due := s.Now().Sub(last.at).Abs() >= postEvery
	blocker, err := s.follow(ctx, node, b, since, watched, due)
	if err != nil {
		return last, err
	}
	v.sights[pool] = sight{blocker: blocker}
	next := post{sight: through, blocker: blocker}
	if blocker.Wave != "" {
		next.sight = held
	}
	same := next.sight == last.sight && blocker.Wave == last.blocker.Wave && blocker.From.Equal(last.blocker.From)
	if same && !due {
		last.blocker = blocker
		return last, nil
	}
	return s.publish(ctx, node, b, last.number+1, next, v)
}

// follow reads only the Node that has held the waves so far, and all again once that has changed. An absent
// node stops holding them through another's doing, so for that it also looks whenever a post is due.
func (s Syncer) follow(ctx context.Context, node *corev1.Node, b Budget, since time.Time, watched Blocker, due bool) (Blocker, error) {
	if watched.Node == "" || watched.Place == Absent && due {
		return s.look(ctx, node, b, since)
	}
	other, err := s.Store.GetNode(ctx, watched.Node)
	if apierrors.IsNotFound(err) {
		return s.look(ctx, node, b, since)
	}
	if err != nil {
		return Blocker{}, err
	}
	now := b.StandingOf(other, s.Now())
	sameNode := b.WaveOf(other).Name == watched.Wave && now.Joined.Equal(watched.Joined)
	if stays := now.Place == watched.Place || now.Place > Soaking && now.Place != Absent && watched.Place == Wanting; sameNode && stays {
		return watched, nil
	}
	return s.look(ctx, node, b, since)
}

// publish returns the post with its holder, or one that is "looking" if another node has taken its number.
func (s Syncer) publish(ctx context.Context, node *corev1.Node, b Budget, number int, p post, v *View) (post, error) {
	lease := b.waiterLease(node, b.Lookouts(node), strconv.Itoa(number))
	if lease.Annotations = map[string]string{SightAnnotation: p.sight}; p.sight == held {
		lease.Annotations[WaveAnnotation] = p.blocker.Wave
	}
	if !p.blocker.From.IsZero() {
		lease.Annotations[FromAnnotation] = p.blocker.From.UTC().Format(time.RFC3339)
	}
	if created, err := s.show(ctx, node, lease, v); !created {
		return post{sight: looking}, err
	}
	p.holder, p.name, p.number, p.at = node.Name, lease.Name, number, s.Now()
	return p, nil
}

// withdrawPosts deletes the node's own, apart from the one that counts.
func (s Syncer) withdrawPosts(ctx context.Context, pool Pool, last post, v *View) error {
	return s.withdraw(ctx, slices.DeleteFunc(slices.Clone(v.WaiterLeases), func(l Slot) bool { return l.Pool != pool || l.Name == last.name }), v)
}
