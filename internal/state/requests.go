package state

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// People write these, and agents cannot. The first two hold Requests: those that began at once, and those with a From.
const (
	RequestAnnotation   = Prefix + "request"
	ScheduledAnnotation = Prefix + "scheduled"
	// StoppedAnnotation has a Stop for each rule. It decides nothing.
	StoppedAnnotation = Prefix + "stopped"
)

// Request makes a rule fire on one Node.
type Request struct {
	Note
	// From is when it begins, or zero for at once.
	From time.Time `json:"from,omitzero"`
	// Reboot, if not nil, is the boot that the Node recorded when it was made. State.BootOf says which it is to end.
	Reboot *Boot `json:"reboot,omitempty"`
	// IgnoreGates passes protect and holdWhile.
	IgnoreGates bool `json:"ignoreGates,omitempty"`
	// Urgent passes windows, blackouts and the order of waves.
	Urgent bool `json:"urgent,omitempty"`
	// Drains and Budgeted are the terms on which it was made: what its rule did then.
	Drains   bool `json:"drains,omitempty"`
	Budgeted bool `json:"budgeted,omitempty"`
}

// Flags are those of the command that pass something, in words, or "".
func (r Request) Flags() string {
	var flags []string
	if r.Urgent {
		flags = append(flags, "--urgent")
	}
	if r.IgnoreGates {
		flags = append(flags, "--ignore-gates")
	}
	return strings.Join(flags, " and ")
}

// String reads on from "requested".
func (r Request) String() string {
	if flags := r.Flags(); flags != "" {
		return "with " + flags + " " + r.Note.String()
	}
	return r.Note.String()
}

// Digest tells one request from the next.
func (r Request) Digest() string {
	return digest(fmt.Sprint(r.By, r.At.UnixNano(), r.Reason, r.From.Unix(), r.Reboot) + r.Flags())
}

// Boot identifies one boot of one Node.
type Boot struct {
	Node types.UID `json:"node"`
	ID   string    `json:"boot"`
}

// Requests are by rule.
type Requests map[string]Request

// RequestsOf returns a Node's requests, the spent and the scheduled ones too.
func RequestsOf(node *corev1.Node) (Requests, error) {
	all := Requests{}
	for _, key := range []string{ScheduledAnnotation, RequestAnnotation} {
		value, found := node.Annotations[key]
		if !found {
			continue
		}
		var requests Requests
		if err := json.Unmarshal([]byte(value), &requests); err != nil {
			return nil, fmt.Errorf("the annotation %s is unreadable; remove it, and use taintd maintenance: %w", key, err)
		}
		maps.Copy(all, requests)
	}
	return all, nil
}

// Store puts the requests on a Node in memory.
func (r Requests) Store(node *corev1.Node) error {
	for key, scheduled := range map[string]bool{RequestAnnotation: false, ScheduledAnnotation: true} {
		part := maps.Clone(r)
		maps.DeleteFunc(part, func(_ string, request Request) bool { return request.From.IsZero() == scheduled })
		if delete(node.Annotations, key); len(part) == 0 {
			continue
		}
		encoded, err := json.Marshal(part)
		if err != nil {
			return err
		}
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, string(encoded))
	}
	return nil
}

// Begun reports whether a rule's request has. One that an agent has taken up stays so, whatever a clock says.
func (s State) Begun(rule string, r Request, now time.Time) bool {
	return !now.Before(r.From) || s.Rules[s.Present(rule)].Request == r.Digest()
}

// BootOf is the boot that a rule's request for a reboot is to end, if the host's present one is boot. That is the
// one in which the request begins, since the host may have booted after the Node's last word.
func (s State) BootOf(rule string, r Request, boot string, now time.Time) string {
	seen, known := s.Boots[r.Digest()]
	switch {
	case !s.Begun(rule, r, now):
		return boot
	case known:
		return seen
	case r.Reboot.ID == s.Boot && s.Boot != "" && !s.seenWithoutBinding(rule):
		return boot
	default:
		return r.Reboot.ID
	}
}

// OpenRequests returns a Node's requests under their rules' present names. It leaves out those that have had their reboot.
func (s State) OpenRequests(node *corev1.Node, boot string, now time.Time) (Requests, error) {
	open, err := RequestsOf(node)
	maps.DeleteFunc(open, func(rule string, r Request) bool {
		return r.Reboot != nil && (r.Reboot.Node != node.UID || s.BootOf(rule, r, boot, now) != boot || slices.Contains(s.Served, r.Digest()))
	})
	if len(open) == 0 {
		return Requests{}, err
	}
	for rule, name := range s.Names {
		for _, former := range name.Formerly {
			request, found := open[former]
			if _, has := open[rule]; found && !has {
				open[rule] = request
			}
			delete(open, former)
		}
	}
	return open, nil
}

// LiveRequests are those of OpenRequests that have begun.
func (s State) LiveRequests(node *corev1.Node, boot string, now time.Time) (Requests, error) {
	live, err := s.OpenRequests(node, boot, now)
	maps.DeleteFunc(live, func(rule string, r Request) bool { return !s.Begun(rule, r, now) })
	return live, err
}
