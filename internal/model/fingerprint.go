package model

import (
	"fmt"
	"hash/maphash"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/state"
)

// Fingerprint is the same for two states that differ only in serial numbers, in what is
// kept for display, or a little in their times.
func (w *World) Fingerprint() uint64 {
	f := fingerprint{now: w.Now}
	open, _ := w.calendar()
	f.text(describe(w.rules.edits))
	f.flags(open, w.closed.holdWhile, w.closed.beforeDrain, w.closed.beforeReboot, len(w.pause) > 0)
	for _, lease := range w.leases {
		f.sum += hashOf(*lease.Spec.HolderIdentity + lease.Annotations[slot.SightAnnotation] + lease.Name[:strings.LastIndexByte(lease.Name, '.')])
	}
	for _, n := range w.nodes {
		n.addTo(&f)
	}
	return f.sum
}

func (n *node) addTo(f *fingerprint) {
	f.text(strings.Join(n.picture(), ""))
	f.flags(n.refuses, n.etcdDead, n.workload.present, n.workload.blocked, n.burnIn.uid != "", n.burnIn.passed, n.burnIn.failed, n.storageEvicted, n.agent != nil)
	f.value(reflect.ValueOf(n.daemon))
	f.flags(n.task.uid != "", n.task.passed, n.task.failed, n.task.killed)
	f.value(reflect.ValueOf(n.truth))
	f.value(reflect.ValueOf(n.laws))
	f.value(reflect.ValueOf(n.object.Labels))
	for _, id := range n.w.rules.ids {
		f.flags(n.ignores(id))
	}
	if n.agent == nil {
		return
	}
	a, under := n.agent, n.stored().Reboot
	f.value(reflect.ValueOf(n.stored()))
	f.flags(under.Over(n.boot), under.Rebooter.Process == n.rebooter.Process, under.Same(a.reboots.View().For), a.seen == n.object)
	for _, r := range a.rules.config.Rules {
		f.text(string(a.lives[r.Name].Phase))
	}
	requests, _ := n.stored().OpenRequests(n.object, n.boot, n.w.Now)
	f.value(reflect.ValueOf(requests))
}

// CallsFingerprint also tells apart how far each agent has come with its calls, and what it has learned from them.
func (w *World) CallsFingerprint() uint64 {
	f := fingerprint{now: w.Now, sum: w.Fingerprint()}
	f.text(w.Now.String())
	for _, n := range w.nodes {
		if n.agent == nil {
			continue
		}
		slots, reboots := n.agent.slots.View(), n.agent.reboots.View()
		f.value(reflect.ValueOf(slots.Counts))
		f.value(reflect.ValueOf(slots.Turns))
		f.flags(slots.Listed, len(slots.Full) > 0, slices.ContainsFunc(slots.Slots, func(s slot.Slot) bool { return s.After == n.object.ResourceVersion }))
		f.value(reflect.ValueOf(reboots))
		f.text(fmt.Sprint(len(slots.Slots), len(n.agent.jobs), len(n.agent.drains), n.agent.triedStorage.Equal(w.Now)))
		for _, j := range n.agent.jobs {
			for _, got := range j.answers {
				f.text(got.String())
			}
		}
	}
	return f.sum
}

func (a answer) String() string {
	words := []string{fmt.Sprint(a.err != nil, a.room, len(a.pods))}
	for _, lease := range a.leases {
		words = append(words, *lease.Spec.HolderIdentity+lease.Annotations[slot.SightAnnotation])
	}
	for _, node := range a.nodes {
		s, _ := state.Of(node) // a Node with no state says nothing
		f := fingerprint{now: Saturday}
		f.value(reflect.ValueOf(s))
		words = append(words, fmt.Sprint(f.sum))
	}
	return strings.Join(words, " ")
}

type fingerprint struct {
	now time.Time
	sum uint64
}

var seed = maphash.MakeSeed()

func hashOf(text string) uint64 { return maphash.String(seed, text) }

func (f *fingerprint) add(n uint64) { f.sum = maphash.Comparable(seed, [2]uint64{f.sum, n}) }

func (f *fingerprint) text(text string) { f.add(hashOf(text)) }

func (f *fingerprint) flags(flags ...bool) {
	var bits uint64
	for _, flag := range flags {
		if bits <<= 1; flag {
			bits++
		}
	}
	f.add(bits)
}

// Fields of these names are left out. Of the serial ones it counts only whether they are set.
var (
	shownFields  = map[string]bool{"History": true, "Outages": true, "Names": true, "Can": true, "Budgets": true, "Fence": true, "Spent": true, "had": true, "Reset": true, "Rebooter": true, "Why": true}
	serialFields = map[string]bool{"Boot": true, "Boots": true, "Node": true, "ID": true, "StartID": true, "Released": true, "Served": true, "Serves": true, "Request": true, "Earlier": true, "Facts": true, "Containers": true}
)

// value takes whatever fields a type has, so that a new one in the state needs no word here.
func (f *fingerprint) value(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		f.fields(v)
	case reflect.Pointer:
		if !v.IsNil() {
			f.value(v.Elem())
		}
	case reflect.Map:
		var sum uint64
		for entry := v.MapRange(); entry.Next(); {
			one := fingerprint{now: f.now}
			one.value(entry.Key())
			one.value(entry.Value())
			sum += one.sum
		}
		f.add(sum)
	case reflect.Slice:
		f.add(uint64(v.Len()))
		for i := range v.Len() {
			f.value(v.Index(i))
		}
	case reflect.String:
		f.text(v.String())
	default:
		f.flags(v.IsZero())
	}
}

var fieldNames = cache[reflect.Type, *[]string]{}

func (f *fingerprint) fields(v reflect.Value) {
	if v.Type() == reflect.TypeFor[time.Time]() {
		f.age(v)
		return
	}
	names := fieldNames.get(v.Type(), func() *[]string {
		var names []string
		for field := range v.Type().Fields() {
			names = append(names, field.Name)
		}
		return &names
	})
	for i, name := range *names {
		switch field := v.Field(i); {
		case shownFields[name] || field.IsZero():
		case serialFields[name]:
			f.flags(field.Kind() == reflect.Struct || field.Len() > 0)
			f.add(uint64(i))
		default:
			f.add(uint64(i))
			f.value(field)
		}
	}
}

// age tells the future from the recent past, and that from earlier days. A time that is not exported only counts as set.
func (f *fingerprint) age(v reflect.Value) {
	if !v.CanInterface() {
		return
	}
	at, _ := reflect.TypeAssert[time.Time](v)
	age := f.now.Sub(at)
	f.flags(age < 0, age < 3*time.Minute, age < 24*time.Hour)
}
