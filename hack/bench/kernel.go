package main

import (
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

const (
	kernelSamples = 15
	logRule       = `{apiVersion: taintd.io/v1, kind: Config, rules: [{name: log, kernelLog: {}, taint: "taintd.io/log:NoSchedule"}]}`
)

// guestAgent runs in the virtual machine, for a Node that is only an object.
type guestAgent struct {
	lab.VM
	what, name string
	history    *lab.History[corev1.Node]
	reaction   samples
}

// benchKernel has a real kernel log a fault, under this tree's agent and the last release's. Each
// reads it once through syslog(2), as in the shipped pod, and once from /dev/kmsg.
func benchKernel() {
	c := lab.Start(lab.Console{}, lab.Options{Bare: true})
	c.Kubectl("apply", "-f", "deploy/daemonset.yaml")
	c.AwaitPolicy()
	c.BootVM("trixie")
	v := c.VM()
	// Below /mnt/syslog, the device is hidden as a container runtime hides it.
	v.On(`systemctl stop kubelet containerd; sysctl -q kernel.printk_devkmsg=on
		mkdir -p /mnt/syslog /mnt/faulty; mount --rbind / /mnt/syslog; mount --make-rprivate /mnt/syslog; mount --bind /dev/null /mnt/syslog/dev/kmsg
		truncate -s 16M /faulty.img; mkfs.ext4 -q /faulty.img; mount -o loop,errors=continue /faulty.img /mnt/faulty
		echo 0 >/sys/fs/ext4/loop0/err_ratelimit_interval_ms`)
	last := tools.LastRelease()
	v.Put("/usr/local/bin/release", c.Read(last.Binary()))
	v.Put("/etc/log.yaml", logRule)
	var agents []*guestAgent
	for _, source := range []struct{ what, root string }{{"SYSLOG", "/mnt/syslog"}, {"/dev/kmsg", "/"}} {
		for _, binary := range []string{"taintd", "release"} {
			agents = append(agents, startInGuest(v, fmt.Sprint(binary, "-", len(agents)), source.what, binary, source.root))
		}
	}

	for i := range kernelSamples {
		time.Sleep(time.Duration(i*700) * time.Millisecond % (2 * time.Second)) // so that no poll is in step
		began := time.Now()
		v.On("echo bench >/sys/fs/ext4/loop0/trigger_fs_error")
		for _, a := range agents {
			a.reaction.add(a.taintedAfter(began).Sub(began))
		}
		for _, a := range agents {
			c.PatchNode(a.name, fmt.Sprintf(`{"metadata": {"annotations": {"taintd.io/reset": "%d"}}}`, i))
			c.WaitTaints(a.name, "")
		}
		time.Sleep(3 * time.Second)
	}
	time.Sleep(time.Minute)
	idle := guestMillicores(v, agents, func() { time.Sleep(4 * time.Minute) })
	var lines string
	flooded := guestMillicores(v, agents, func() {
		lines = v.On(`timeout 60 sh -c 'n=0; trap "echo \$n; exit" TERM; while :; do echo "cni0: port $n(veth5c1d2e3f) entered forwarding state" >/dev/kmsg; n=$((n+1)); done' || :`)
	})
	for i := 0; i < len(agents); i += 2 {
		ours, theirs := agents[i], agents[i+1]
		atMost(ours.what+": median from a fatal line to its taint", ours.reaction.median()/1000, 0.75, "s")
		show("the same for the release", fmt.Sprintf("%.3g s", theirs.reaction.median()/1000))
		show(ours.what+": idle CPU, and the release's", fmt.Sprintf("%.3g and %.3g millicores", idle[i], idle[i+1]))
		atMost("the first over the second", idle[i]/idle[i+1], 1, "x")
		atMost(fmt.Sprintf("%s: CPU under %s lines in a minute", ours.what, lines), flooded[i], 50, "millicores")
	}
}

func startInGuest(v lab.VM, name, what, binary, root string) *guestAgent {
	v.Put("/etc/"+name, v.Read(v.WriteKubeconfig(lab.Server, v.CA(), v.AddNodeObject(name, "{}", "{}"))))
	v.On(fmt.Sprintf("systemd-run --unit %s %s run --config /etc/log.yaml --node-name %[1]s --kubeconfig /etc/%[1]s --host-root %[3]s --listen 127.0.0.1:0", name, binary, root))
	v.WaitCondition(name, "log", "False/KernelLogOK")
	return &guestAgent{VM: v, what: what, name: name, history: v.RecordNode(name)}
}

// taintedAfter returns when a watch first showed the taint.
func (a *guestAgent) taintedAfter(began time.Time) (seen time.Time) {
	a.Eventually(a.name+" has its taint", func() string {
		for _, version := range a.history.Versions() {
			if seen = version.Seen; seen.After(began) && lab.Taints(version.Object) != "" {
				return ""
			}
		}
		return "none"
	})
	return seen
}

// guestMillicores is each agent's use of the guest's CPU while during runs.
func guestMillicores(v lab.VM, agents []*guestAgent, during func()) []float64 {
	used := func(a *guestAgent) float64 {
		micros, err := strconv.ParseFloat(v.On("sed -n 's/^usage_usec //p' /sys/fs/cgroup/system.slice/"+a.name+".service/cpu.stat"), 64)
		v.Must(err)
		return micros
	}
	millicores := make([]float64, len(agents))
	for i, a := range agents {
		millicores[i] = -used(a)
	}
	began := time.Now()
	during()
	took := time.Since(began)
	for i, a := range agents {
		millicores[i] = (millicores[i] + used(a)) / took.Seconds() / 1000
	}
	return millicores
}
