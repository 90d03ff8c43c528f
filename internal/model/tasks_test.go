package model_test

import (
	"testing"

	"github.com/taintd/taintd/internal/model"
)

const (
	works     = "upgrade working/TaskRunning" + out
	failed    = "upgrade working/TaskFailed" + out
	goesDown  = "upgrade rebooting/Rebooting" + out + ", going down"
	isSettled = "upgrade settling/Settling"
)

func working(t *testing.T) *model.World {
	return model.Play(t, model.Setup{Rules: model.TaskRules}, model.Timeline{
		{Do: "upgrade fires", Want: works},
		{Do: "4 minutes pass", Want: works},
	})
}

func TestATaskEndsInARebootThoughItsProbeHasPassed(t *testing.T) {
	working(t).Play(t, model.Timeline{
		{Do: "upgrade passes", Want: works},
		{Do: "the agent restarts", Want: works},
		{Do: "the task passes", Want: goesDown},
		{Do: "it boots", Want: "upgrade kept for a reboot/Returning" + out + ", not Ready"},
		{Do: "it is Ready", Want: isSettled},
	})
}

func TestTheLastCheckIsMadeAgainAfterATaskApartFromTheWindow(t *testing.T) {
	const gated = "upgrade drained/GateClosed" + out
	working(t).Play(t, model.Timeline{
		{Do: "the reboot's gate closes", Want: works},
		{Do: "the task passes", Want: gated},
		// It neither gives up, nor gives the node back for the next window.
		{Do: "the window closes", Want: gated},
		{Do: "the reboot's gate opens", Want: gated},
		{Do: "15 seconds pass", Want: goesDown},
	})
}

func TestAFailedTaskWaitsForAPersonAndNothingReboots(t *testing.T) {
	const blocked = "upgrade working/TaskFailed, xid drained/RebootBlocked" + out
	w := working(t)
	w.Play(t, model.Timeline{
		{Do: "the task fails half way", Want: failed},
		{Do: "a day passes", Want: failed},
		{Do: "it reboots in vain", Want: failed},
		{Do: "ignore upgrade --all", Want: failed},
	})
	w.Clone().Play(t, model.Timeline{{Do: "xid fires", Want: blocked}})
	w.Clone().Play(t, model.Timeline{
		{Do: "remove upgrade", Want: "upgrade kept for a person/RuleChanged" + out},
		{Do: "reset", Want: ""},
	})
	w.Play(t, model.Timeline{{Do: "reset", Want: works}, {Do: "4 minutes pass", Want: works}, {Do: "the task passes", Want: goesDown}})
}

func TestNoEditEndsATaskThatRuns(t *testing.T) {
	for _, edit := range []string{"remove", "dry-run", "strip", "deselect"} {
		w := working(t)
		e, err := w.Parse(edit + " upgrade")
		if err != nil {
			t.Fatal(err)
		}
		w.Do(e)
		w.Play(t, model.Timeline{
			{Do: "the task passes", Want: "upgrade kept for a person/RuleChanged" + out},
			{Do: "undo " + edit + " upgrade", Want: goesDown},
		})
	}
}

func TestANodeThatItsTaskRebootsHasNotFailed(t *testing.T) {
	working(t).Play(t, model.Timeline{{Do: "the task reboots the host", Want: isSettled}})
	working(t).Play(t, model.Timeline{{Do: "the task is killed", Want: works}, {Do: "4 minutes pass", Want: failed}})
	// Such reboots are attempts, so a task that never upgrades the host does not go on for ever.
	working(t).Play(t, model.Timeline{
		{Do: "it reboots in vain", Want: works},
		{Do: "it reboots in vain", Want: "upgrade drained/RebootDidNotHelp" + out},
	})
}

func TestNoTaskBeginsOnAHostThatGoesDownUnderANewNode(t *testing.T) {
	model.Play(t, model.Setup{Example: "os-upgrade", Nodes: 2}, model.Timeline{
		{Do: "upgrade fires", Want: "upgrade working/TaskRunning" + out},
		{Do: "15 seconds pass", Want: "upgrade working/TaskRunning" + out},
		{Do: "the task passes", Want: "upgrade rebooting/Rebooting" + out + ", going down"},
		{Do: "its Node is registered anew", Want: "going down"},
		{Do: "upgrade fires", Want: "upgrade drained/Drained" + out + ", going down"},
		{Do: "all calms down"},
	})
}
