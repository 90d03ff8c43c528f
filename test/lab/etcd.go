package lab

import (
	"os"
	"os/exec"
	"syscall"

	"github.com/taintd/taintd/test/tools"
)

func etcdDir() string { return Dir() + "/etcd" }

func (c Cluster) startEtcd() {
	c.etcd = c.spawn("etcd", exec.Command(tools.Path("dist/lab/etcd"), etcdDir()))
}

// SnapshotEtcd returns a copy of the store as it is now.
func (c Cluster) SnapshotEtcd() string {
	c.Helper()
	snapshot := c.TempDir() + "/etcd"
	c.etcd.Signal(syscall.SIGSTOP)
	defer c.etcd.Signal(syscall.SIGCONT)
	c.Run(exec.Command("cp", "-a", etcdDir(), snapshot))
	return snapshot
}

// RestoreEtcd stops the control plane, and starts it again on a snapshot.
// Resource versions go back.
func (c Cluster) RestoreEtcd(snapshot string) {
	c.Helper()
	for _, p := range append(c.controllers, c.apiServer, c.etcd) {
		p.Kill()
	}
	c.Must(os.RemoveAll(etcdDir()))
	c.Must(os.Rename(snapshot, etcdDir()))
	c.startEtcd()
	c.StartAPIServer()
	c.startControllers()
}
