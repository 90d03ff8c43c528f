package model

import (
	"fmt"
	"strings"
	"testing"
)

// Timeline is a test: each event happens in turn, and leaves the World as its picture says.
type Timeline []Scene

// Scene is an event's text, and the Picture that follows.
type Scene struct{ Do, Want string }

// Play fails a test at the first law that is broken, or the first picture that differs.
func Play(t *testing.T, s Setup, timeline Timeline) *World {
	t.Helper()
	w := New(s)
	w.Play(t, timeline)
	return w
}

// Play goes on with a timeline.
func (w *World) Play(t *testing.T, timeline Timeline) {
	t.Helper()
	for i, scene := range timeline {
		e, err := w.Parse(scene.Do)
		if err != nil || !w.Possible(e) {
			t.Fatalf("scene %d, %q, cannot happen: %v", i+1, scene.Do, err)
		}
		if w.Do(e); w.Broken != "" {
			t.Fatalf("in scene %d, %q: %s\n\tit is %q", i+1, scene.Do, w.Broken, w.Picture())
		}
		if w.Picture() != scene.Want {
			t.Fatalf("after scene %d, %q, it is\n\t%q\nand not\n\t%q", i+1, scene.Do, w.Picture(), scene.Want)
		}
	}
}

// Source is the call of Play for some events, to be pasted into a test.
func Source(s Setup, events []Event) string {
	var source strings.Builder
	fmt.Fprintf(&source, "model.Play(t, %#v, model.Timeline{\n", s)
	w := New(s)
	for _, e := range events {
		w.Do(e)
		fmt.Fprintf(&source, "\t{Do: %q, Want: %q},\n", e, w.Picture())
	}
	return strings.NewReplacer(`Rules:"", `, "", ", ControlPlane:0", "", ", Room:0", "", `, Places:""`, "").Replace(source.String()) + "})"
}
