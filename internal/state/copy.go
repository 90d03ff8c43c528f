package state

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Copy is a running agent's last good state, from which it restores one that
// was deleted or damaged.
type Copy struct {
	// State has the Version zero while there is none.
	State State
	// Unusable is why the agent may not write, or nil.
	Unusable error
	// text is the annotation that State came from.
	text    string
	damaged bool
}

// News is what a new version of the Node meant for a Copy.
type News struct {
	// Recreated means that the Node has another UID.
	Recreated bool
	// Adopted means that another process wrote the state: an earlier one, or
	// one that overlaps with this.
	Adopted bool
	// Lost is why the state now has to be restored, or nil.
	Lost error
}

// Written is the Copy after the agent has written an annotation. s is what it
// should have said, if part of that write was undone.
func Written(annotation string, s State) Copy { return Copy{State: s, text: annotation} }

// Text is the annotation that the Copy came from, or "".
func (c Copy) Text() string { return c.text }

// Read returns the Copy after a new version of the Node.
func (c Copy) Read(node *corev1.Node, install string) (Copy, News) {
	var news News
	known := c.State.Version != 0
	if known && c.State.Node != node.UID {
		news.Recreated = true
		c = Copy{State: c.State.For(node.UID), damaged: true}
	}
	c.Unusable = nil
	text := node.Annotations[Annotation]
	if text == c.text && text != "" {
		c.damaged = false
		return c, news
	}
	found, err := Of(node)
	if err == nil && found.Install != install {
		err = fmt.Errorf("the Node belongs to the taintd install in namespace %q", found.Install)
	}
	switch {
	case err == nil && known && !strings.Contains(text, string(node.UID)):
		// A state from another Node says less than what the agent knows.
	case err == nil:
		c, news.Adopted = Copy{State: found, text: text}, true
	case known && (errors.Is(err, ErrAbsent) || errors.Is(err, ErrDamaged)):
		if !c.damaged && c.text != "" {
			news.Lost = err
		}
		c.damaged = true
	case errors.Is(err, ErrAbsent):
		c.State = State{Version: Version, Install: install, Node: node.UID}
	default:
		c.Unusable = fmt.Errorf("writing nothing: %w; see the runbook's entry on unusable state", err)
	}
	return c, news
}
