package reboot

import (
	"errors"
	"os"
	"testing"

	"github.com/taintd/taintd/pkg/health"
)

func TestTheRebooterNamesTalos(t *testing.T) {
	root := t.TempDir()
	if err := errors.Join(os.Mkdir(root+"/etc", 0o755), os.WriteFile(root+"/etc/os-release", []byte("NAME=\"Talos\"\nID=talos\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	if err := SystemBus(root).Reach(t.Context()); !errors.Is(err, health.ErrTalos) {
		t.Errorf("it says %v", err)
	}
}
