// Command lab fetches tools and builds images for the Makefile.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/taintd/taintd/test/tools"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 2 && args[0] == "fetch":
		return tools.Fetch(args[1] == "all")
	case len(args) == 2 && args[0] == "path":
		path, err := tools.Program(args[1])
		if err == nil {
			fmt.Println(path)
		}
		return err
	case len(args) == 2 && args[0] == "image":
		set, err := tools.Load()
		if err != nil {
			return err
		}
		return set.BuildImages(args[1])
	case len(args) == 2 && args[0] == "guest":
		set, err := tools.Load()
		if err != nil {
			return err
		}
		return set.BuildGuest(args[1])
	case len(args) == 1 && args[0] == "release":
		fmt.Println(tools.LastRelease().Path(""))
		return nil
	case len(args) >= 2 && args[0] == "run":
		set, err := tools.Load()
		if err != nil {
			return err
		}
		cmd := set.Command(args[1], args[2:]...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		return cmd.Run()
	default:
		return errors.New("usage: lab fetch all|image, lab path PROGRAM, lab release, lab run PROGRAM ARGUMENTS, lab image ARCH, or lab guest SUITE")
	}
}
