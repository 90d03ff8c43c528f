// Package lab runs a throwaway cluster of real parts: etcd, the API server,
// controllers, the scheduler, and nodes that boot systemd, containerd and the
// kubelet.
//
// A program that uses it runs again as PID 1 of new PID, mount and network
// namespaces. So it reaches the cluster directly, the cluster reaches nothing
// else, and when the program ends for any reason the kernel ends all the rest.
package lab

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/taintd/taintd/test/tools"
)

const (
	roleVariable = "TAINTD_LAB_ROLE"
	dirVariable  = "TAINTD_LAB_DIR"
)

// Main must come first in main or TestMain. It calls run inside the sandbox,
// cleans up, and returns run's exit code.
func Main(run func() int) int {
	var err error
	code := 0
	switch os.Getenv(roleVariable) {
	case "":
		code, err = supervise(os.Args[1:], os.Stdout, os.Stderr)
	case "sandbox":
		if err = furnish(); err == nil {
			code = run()
		}
	case "node":
		err = becomeNode()
	case "fuse":
		err = serveFUSE()
	}
	return exitCode(code, err)
}

func exitCode(code int, err error) int {
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		return 1
	}
	return code
}

// Dir is the sandbox's scratch folder.
func Dir() string { return os.Getenv(dirVariable) }

func self(role string, args ...string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	return cmd
}

// supervise runs this program in a new sandbox.
func supervise(args []string, stdout, stderr io.Writer) (code int, err error) {
	if os.Geteuid() != 0 {
		return 0, errors.New("the lab needs root, to make namespaces, cgroups and loop mounts")
	}
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	dir, err := os.MkdirTemp("/var/tmp", "taintd-lab-")
	if err != nil {
		return 0, err
	}
	// Nothing is mounted below dir in this namespace, so removing it is safe.
	defer func() { err = errors.Join(err, removeCgroups(dir), os.RemoveAll(dir)) }()
	if err := errors.Join(os.Chmod(dir, 0o755), makeCgroups(dir)); err != nil {
		return 0, err
	}

	runtime.LockOSThread() // the death signal follows the thread, not the process
	cmd := self("sandbox", args...)
	cmd.Env = append(cmd.Env, dirVariable+"="+dir, "TMPDIR="+dir)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL, Setsid: true,
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() {
		<-interrupted
		_ = cmd.Process.Kill() // it fails only if the sandbox has ended already
	}()
	_ = cmd.Wait() // the state below says all
	if code = cmd.ProcessState.ExitCode(); code < 0 {
		fmt.Fprintln(os.Stderr, "interrupted; cleaning up")
		return 130, nil
	}
	if code != 0 {
		keepLogs(dir)
	}
	return code, nil
}

func keepLogs(dir string) {
	logs, _ := filepath.Glob(dir + "/*.log")
	kept := tools.Path("dist/lab/logs")
	if len(logs) > 0 && os.MkdirAll(kept, 0o755) == nil && tools.Run(exec.Command("cp", append(logs, kept)...)) == nil && tools.GiveBack(kept) == nil {
		fmt.Fprintln(os.Stderr, "the lab's logs are in", kept)
	}
}

// furnish prepares the new namespaces. The API server listens on the kubernetes
// Service's own address, so pods reach it without kube-proxy.
func furnish() error {
	if os.Getpid() != 1 {
		return errors.New(roleVariable + " is set outside the lab; unset it")
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := unix.Mount("proc", "/proc", "proc", 0, ""); err != nil {
		return err
	}
	set, err := tools.Load()
	if err != nil {
		return err
	}
	return errors.Join(
		ip(set, "link set lo up", "link add lab address 02:00:00:00:00:01 type bridge",
			"addr add "+gateway+"/24 dev lab", "addr add "+apiAddress+"/32 dev lab", "link set lab up"),
		os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0),
	)
}
