// Package cli is taintd's command line. It holds only flags, wiring and printing.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/taintd/taintd/internal/fleet"
	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/internal/version"
)

const (
	exitFailure = 1
	exitUsage   = 2
	exitUnknown = 3
)

// exitError ends the program with a code. err is nil if all has been said.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }

func (e exitError) Unwrap() error { return e.err }

func usage(err error) error { return exitError{exitUsage, err} }

// Main runs the command that the process was started with, and returns its exit code.
func Main() int {
	// client-go logs at every retry what it also returns as an error.
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return execute(ctx, os.Args, os.Stdin, os.Stdout, os.Stderr)
}

func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "taintd",
		Short:         "taintd keeps a Kubernetes node's taints true to the state of its host",
		Example:       "  taintd status\n  taintd maintenance start worker-3 --reason 'new disk' --wait",
		Version:       version.Number,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	switch filepath.Base(args[0]) {
	case "kubectl-taintd":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl taintd"}
	case "kubectl_complete-taintd": // kubectl asks a program of this name for a plugin's completions
		args = slices.Insert(args, 1, cobra.ShellCompRequestCmd)
	}
	// Whatever fails before this point is a fault in the command line.
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	root.AddCommand(validateCommand(), statusCommand(), historyCommand(), reportCommand(), doctorCommand(), explainCommand(),
		waitCommand(), maintenanceCommand(), pauseCommand(), resumeCommand(), ignoreCommand(), resetCommand(), cleanupCommand(), versionCommand())
	root.AddCommand(hostCommands(runtime.GOOS)...)
	root.SetArgs(args[1:])
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	exit, explicit := errors.AsType[exitError](err)
	switch {
	case explicit:
	case !started:
		exit = exitError{exitUsage, fmt.Errorf("%w\nsee %s --help", err, cmd.CommandPath())}
	case errors.Is(err, fleet.ErrUnknown), errors.Is(err, fleet.ErrRefused):
		exit = exitError{exitUsage, err}
	default:
		exit = exitError{exitFailure, err}
	}
	if exit.err != nil {
		for line := range strings.Lines(exit.err.Error()) {
			if line = text.Printable(line); line != "" {
				fmt.Fprintln(stderr, "taintd:", line)
			}
		}
	}
	return exit.code
}

// hostCommands are those that work on the machine itself. On another system than Linux they say so.
func hostCommands(system string) []*cobra.Command {
	commands := []*cobra.Command{runCommand(), checkCommand(), rebooterCommand()}
	for _, cmd := range commands {
		if system != "linux" {
			cmd.Short += " (needs Linux)"
			cmd.RunE = func(*cobra.Command, []string) error {
				return usage(fmt.Errorf("%s needs Linux, so run it on a node; validate and the cluster's commands work here", cmd.Name()))
			}
		}
	}
	return commands
}
