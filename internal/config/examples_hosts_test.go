package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/taintd/taintd/pkg/health"
)

// exampleFires returns the rules of an example that fire on a host with these files. It
// runs only the probes that read the host.
func exampleFires(t *testing.T, example string, files map[string]string) (firing []string) {
	t.Helper()
	c, err := Load("../../examples/" + example)
	if err != nil {
		t.Fatal(err)
	}
	root := t.TempDir()
	for path, content := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(root+path), 0o755), os.WriteFile(root+path, []byte(content+"\n"), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	for _, r := range c.Rules {
		if !slices.Contains([]string{"gpu", "link", "kernelLog"}, r.Probe.Kind) {
			continue
		}
		// The first GPU has been seen at work.
		facts := health.Facts{"vendors": "nvidia", "widest/0000:10:00.0": "16"}
		if r.Probe.New(Host{Root: root}).Check(t.Context(), health.Input{Facts: facts}).Verdict == health.Firing {
			firing = append(firing, fmt.Sprint(r.Name, " taints: ", r.Taint != nil))
		}
	}
	return firing
}

func healthyH100() map[string]string {
	files := map[string]string{"/proc/uptime": "900.00 9.00", "/dev/kmsg": "6,1,0,-;Linux version 6.8", "/sys/class/net/lo/operstate": "unknown"}
	for n := range 9 {
		port := fmt.Sprintf("/sys/class/infiniband/mlx5_%d/ports/1/", n)
		files[port+"state"], files[port+"rate"], files[port+"counters/link_downed"] = "4: ACTIVE", "400 Gb/sec (4X NDR)", "0"
		if n == 8 {
			files[port+"rate"] = "100 Gb/sec (2X HDR)"
			break
		}
		gpu := fmt.Sprintf("/sys/bus/pci/devices/0000:%d0:00.0/", n+1)
		files[gpu+"vendor"], files[gpu+"class"], files[gpu+"config"], files[gpu+"current_link_width"] = "0x10de", "0x030200", strings.Repeat("\x00", 64), "16"
	}
	return files
}

func TestTheExamplesOnHosts(t *testing.T) {
	const training, storage = "training-cluster.yaml", "storage-node.yaml"
	logs := func(line string, times int) (log string) {
		for i := range times {
			log += fmt.Sprintf("3,%d,%d,-;%s\n", i+1, (800+i)*1e6, line)
		}
		return log
	}
	const txTimeout = "mlx5_core 0000:3a:00.0 ens2np0: TX timeout detected"
	const lockup = "watchdog: BUG: soft lockup - CPU#37 stuck for 26s! [kworker/u256:2:4012]"
	for what, c := range map[string]struct{ example, file, content, want string }{
		"a healthy node":   {training, "/etc/hostname", "n1", ""},
		"an idle GPU":      {training, "/sys/bus/pci/devices/0000:10:00.0/current_link_width", "8", ""},
		"seven rails":      {training, "/sys/class/infiniband/mlx5_3/ports/1/state", "1: DOWN", "fabric taints: true"},
		"one timeout":      {training, "/dev/kmsg", logs(txTimeout, 1), ""},
		"a wedged card":    {training, "/dev/kmsg", logs(txTimeout, 3), "nic taints: true"},
		"a locked driver":  {training, "/dev/kmsg", logs(txTimeout, 1) + "0,2,801000000,-;" + lockup + "\n0,3,829000000,-;" + lockup, "nic taints: true, hang taints: false"},
		"a slow volume":    {training, "/dev/kmsg", logs("INFO: task train:77 blocked for more than 120 seconds.", 9), "hang taints: false"},
		"a failing sector": {storage, "/dev/kmsg", logs("critical medium error, dev nvme1n1, sector 1953520 op 0x0:(READ) flags 0x80700", 1), "io-errors taints: false"},
	} {
		files := healthyH100()
		files[c.file] = c.content
		if got := strings.Join(exampleFires(t, c.example, files), ", "); got != c.want {
			t.Errorf("%s: under %s, these fire: %q; want %q", what, c.example, got, c.want)
		}
	}
}
