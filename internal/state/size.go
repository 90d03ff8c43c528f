package state

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	// annotationLimit is Kubernetes' for all of an object's keys and values together.
	annotationLimit = 256 << 10
	// reserved is the least that the state takes up, so that others cannot use the room for its next taint.
	reserved = 1 << 10
)

// EncodeFor is Encode for a Node whose other annotations may leave little room. It then
// gives up its padding, its history and at last its names, rather than fail the write.
func (s State) EncodeFor(node *corev1.Node) string {
	room := annotationLimit - len(Annotation)
	for key, value := range node.Annotations {
		if key != Annotation {
			room -= len(key) + len(value)
		}
	}
	encoded := s.Encode()
	if s.History, s.Outages = nil, nil; len(encoded) > room {
		encoded = s.Encode()
	}
	if s.Names = nil; len(encoded) > room {
		encoded = s.Encode()
	}
	return encoded + strings.Repeat(" ", max(min(reserved, room)-len(encoded), 0))
}
