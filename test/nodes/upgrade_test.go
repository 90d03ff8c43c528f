package nodes

import (
	"testing"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// A release's manifest names the same image as this tree's does.
func TestTheNewImageWorksUnderAnOldManifest(t *testing.T) {
	for _, release := range tools.Releases {
		t.Run(string(release), func(t *testing.T) {
			c := use(t, "")
			c.Kubectl("apply", "-f", release.Path("deploy/daemonset.yaml"), "-f", release.Path("deploy/drain.yaml"))
			t.Cleanup(c.reinstall)
			c.AwaitPolicy()
			c.restartWith(c.Read(release.Path("examples/graceful-maintenance.yaml")))
			c.Apply(lab.Deployment("web", 1, prefersN1))
			c.waitPods("web", "n1")

			c.On("n1", "systemctl start taintd-drained")
			c.waitPods("web", "n2")
			c.WaitCondition("n1", "maintenance", "True/Drained")
			c.On("n3", "systemctl start maintenance.target")
			c.WaitTaints("n3", waiting)
			c.On("n1", "systemctl stop maintenance.target")
			c.WaitTaints("n1", "")
			c.WaitTaints("n3", draining)
			c.awaitAgents()
			c.On("n3", "systemctl stop maintenance.target")
			c.WaitSlots("maintenance", 0)
		})
	}
}
