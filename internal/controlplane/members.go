package controlplane

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/pods"
)

// A Node stays Ready while its etcd is dead, if its kubelet reaches the API server through a balancer. So the guard also looks at these.

// EtcdIsVoter is a Node condition of k3s and RKE2.
const EtcdIsVoter = "EtcdIsVoter"

// statics is what a node's static pods say of its part in the control plane.
type statics struct {
	// unready is the pod of etcd or of the API server that is not Ready, or "".
	unready string
	hasEtcd bool
	// needsEtcd is true if the API server asks an etcd on its own host.
	needsEtcd bool
}

func (s *statics) add(pod *corev1.Pod) {
	runs := func(component string) bool {
		return pods.Static(pod) && (pod.Labels["component"] == component || strings.HasPrefix(pod.Name, component+"-"))
	}
	etcd, apiServer := runs("etcd"), runs("kube-apiserver")
	if (etcd || apiServer) && !pods.Ready(pod) {
		s.unready = cmp.Or(s.unready, pods.RefOf(pod).String())
	}
	s.hasEtcd = s.hasEtcd || etcd
	for _, container := range pod.Spec.Containers {
		local := slices.Contains(slices.Concat(container.Command, container.Args), "--etcd-servers=https://127.0.0.1:2379")
		s.needsEtcd = s.needsEtcd || apiServer && local
	}
}

// readStatics lists the pods of each member, side by side.
func readStatics(ctx context.Context, store Store, members []member) (byNode map[string]*statics, err error) {
	byNode, failures := map[string]*statics{}, make([]error, len(members))
	var lists sync.WaitGroup
	for i, m := range members {
		if byNode[m.name] != nil {
			continue
		}
		found := &statics{}
		byNode[m.name] = found
		lists.Go(func() { _, failures[i] = store.EachPod(ctx, m.name, cluster.Consistent, found.add) })
	}
	lists.Wait()
	return byNode, cmp.Or(failures...)
}

// brokenPart is why a member's etcd or API server is down, or "".
func brokenPart(m member, all []member, byNode map[string]*statics) string {
	own := byNode[m.name]
	// Talos and RKE2 may reach etcd on the loopback without such a pod. Then no node with the same roles has one.
	othersHaveEtcd := slices.ContainsFunc(all, func(other member) bool { return other.roles == m.roles && byNode[other.name].hasEtcd })
	switch {
	case own.unready != "":
		return "its static pod " + own.unready + " is not Ready"
	case m.lostItsVote:
		return "its condition " + EtcdIsVoter + " is not True"
	case own.needsEtcd && !own.hasEtcd && othersHaveEtcd:
		return "its static pod for etcd is missing"
	default:
		return ""
	}
}

// Broken names the control-plane nodes that are Ready, and whose etcd or API server is down. Each has the reason.
func Broken(ctx context.Context, store Store) (names []string, err error) {
	members, err := readMembers(ctx, store)
	if err != nil {
		return nil, err
	}
	return named(members, func(m member) string {
		if m.Down {
			return ""
		}
		return m.broken
	}), nil
}
