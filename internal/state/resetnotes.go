package state

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ResetNotesAnnotation has who asked for each reset, and why, by its token. It decides nothing.
const ResetNotesAnnotation = Prefix + "reset-notes"

// ResetNote is zero for a token that has none, as one that was set with kubectl.
func ResetNote(node *corev1.Node, token string) Note {
	var notes map[string]Note
	if json.Unmarshal([]byte(node.Annotations[ResetNotesAnnotation]), &notes) != nil {
		return Note{}
	}
	return notes[token]
}

// AskForReset does so on a Node in memory, for one rule, or for all if that is "". It keeps only the notes whose tokens are still there.
func AskForReset(node *corev1.Node, rule, token string, note Note) error {
	value := WithResetToken(node.Annotations[ResetAnnotation], rule, token)
	asked, notes := ParseResets(value), map[string]Note{}
	for _, other := range append(slices.Collect(maps.Values(asked.named)), asked.bare) {
		if kept := ResetNote(node, other); kept != (Note{}) {
			notes[other] = kept
		}
	}
	notes[token] = Note{By: note.By, Reason: note.Reason}
	encoded, err := json.Marshal(notes)
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, ResetAnnotation, value)
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, ResetNotesAnnotation, string(encoded))
	return err
}
