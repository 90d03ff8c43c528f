package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/text"
)

// oneOf is a flag with a fixed set of values.
type oneOf struct {
	value   string
	allowed []string
}

func (o *oneOf) String() string { return o.value }
func (o *oneOf) Type() string   { return strings.Join(o.allowed, "|") }

func (o *oneOf) Set(value string) error {
	if o.value = strings.ToLower(value); !slices.Contains(o.allowed, o.value) {
		return errors.New("use one of " + strings.Join(o.allowed, ", "))
	}
	return nil
}

// choiceFlag defaults to the first value.
func choiceFlag(cmd *cobra.Command, name, short, help string, allowed ...string) *string {
	o := &oneOf{value: allowed[0], allowed: allowed}
	cmd.Flags().VarP(o, name, short, help)
	// It fails only for a flag that does not exist or has one already.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
	return &o.value
}

// configFlag also finds the rules in manifests, and in the chart's values.
func configFlag(cmd *cobra.Command) func() (*config.Config, error) {
	path := cmd.Flags().String("config", "", "configuration file, or - for standard input (default: the built-in one)")
	return func() (c *config.Config, err error) {
		name, content := *path, []byte(nil)
		switch {
		case name == "" && cmd.Flags().Changed("config"):
			err = errors.New("--config is empty; name a file, or leave the flag out for the built-in rules")
		case name == "":
			return config.Load("")
		case name == "-":
			name = "standard input"
			content, err = config.Read(cmd.InOrStdin())
		default:
			content, err = config.ReadFile(name)
		}
		if err == nil {
			c, err = config.Find(name, content)
		}
		if errors.Is(err, config.ErrBuiltIn) {
			warn(cmd, err.Error())
			return config.Load("")
		}
		if err != nil {
			return nil, usage(err)
		}
		return c, nil
	}
}

func hostRootFlag(cmd *cobra.Command) func() (string, error) {
	path := cmd.Flags().String("host-root", "/", "folder at which the host's root is mounted")
	return func() (string, error) {
		info, err := os.Stat(*path)
		if err == nil && !info.IsDir() {
			err = fmt.Errorf("%s is not a folder", *path)
		}
		if err != nil {
			return "", usage(fmt.Errorf("--host-root: %w", err))
		}
		return filepath.Abs(*path)
	}
}

// reasonFlag is required: the next person on call will want it.
func reasonFlag(cmd *cobra.Command) func() (string, error) {
	optional := optionalReasonFlag(cmd)
	cmd.Flags().Lookup("reason").Usage += " (required)"
	return func() (string, error) {
		reason, err := optional()
		if err == nil && reason == "" {
			err = usage(errors.New("--reason is required; say why, for whoever looks next"))
		}
		return reason, err
	}
}

func optionalReasonFlag(cmd *cobra.Command) func() (string, error) {
	const longest = 300
	reason := cmd.Flags().String("reason", "", "why, for whoever looks next")
	return func() (string, error) {
		clean := text.Printable(*reason)
		if len(clean) > longest {
			return "", usage(fmt.Errorf("--reason is longer than %d bytes; point to a ticket for the rest", longest))
		}
		return clean, nil
	}
}

func logFlags(cmd *cobra.Command) func() (*slog.Logger, error) {
	levelName := choiceFlag(cmd, "log-level", "", "least level to log", "info", "debug", "warn", "error")
	format := choiceFlag(cmd, "log-format", "", "log format", "text", "json")
	return func() (*slog.Logger, error) {
		var level slog.Level
		if err := level.UnmarshalText([]byte(*levelName)); err != nil {
			return nil, usage(err)
		}
		options := &slog.HandlerOptions{Level: level}
		if *format == "json" {
			return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options)), nil
		}
		return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options)), nil
	}
}
