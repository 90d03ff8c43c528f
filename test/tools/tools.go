// Package tools fetches the programs that the lab, the tests and the build
// need. They go into a cache folder, as the calling user; nothing is installed
// on the machine.
package tools

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// The pinned versions. TAINTD_K8S_VERSION overrides the first.
const (
	kubernetesVersion = "1.34.3"
	helmVersion       = "4.2.0"
	prometheusVersion = "2.34.0"
	nfpmVersion       = "2.48.0"
	lintVersion       = "2.12.2"
	ec2MockVersion    = "1.13.0"
	actionlintVersion = "1.7.12"
	cosignVersion     = "3.0.4"
	syftVersion       = "1.44.0"
	krewVersion       = "0.4.3"
	vulncheckVersion  = "1.10.0"
)

// Set says where the programs are. It is saved in dist/, so that the steps that
// run as root need neither Go nor the network.
type Set struct {
	Cache string
	// Kubernetes is the folder with kubelet, kubectl and the control plane.
	Kubernetes string
	// APIServer is the one in that folder, unless TAINTD_APISERVER names a version to build.
	APIServer string
	// Debian is a tree of unpacked packages, laid over the machine's own.
	Debian           string
	Helm, Prometheus string
	// EC2Mock is AWS's stand-in for its metadata service.
	EC2Mock string
	// Beside is what the agent's weight is compared with: the commit in TAINTD_BESIDE, or else the last release.
	Beside Release
	// Programs are those that were found on PATH or unpacked, by name.
	Programs                    map[string]string
	GoRoot, GoModCache, GoCache string
}

// Root is the project's folder.
func Root() string {
	start, _ := os.Getwd()
	for dir := start; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "deploy", "chart")); err == nil {
			return dir
		}
	}
	return start
}

// Path is a path in the project.
func Path(name string) string { return filepath.Join(Root(), name) }

const savedSet = "dist/lab/tools.json"

// Load reads what Fetch saved.
func Load() (*Set, error) {
	content, err := os.ReadFile(Path(savedSet))
	if err != nil {
		return nil, fmt.Errorf("run make tools first: %w", err)
	}
	s := &Set{}
	return s, json.Unmarshal(content, s)
}

func cacheDir() (string, error) {
	dir := os.Getenv("TAINTD_CACHE")
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(base, "taintd")
	}
	dir, err := filepath.Abs(dir)
	return dir, errors.Join(err, os.MkdirAll(dir, 0o755))
}

// Fetch gets what is missing and saves the result. Without lab, it gets only
// what building the image takes.
func Fetch(lab bool) error {
	cache, err := cacheDir()
	if err != nil {
		return err
	}
	s := &Set{Cache: cache, Debian: filepath.Join(cache, "debian", "root")}
	env, err := exec.Command("go", "env", "GOROOT", "GOMODCACHE", "GOCACHE").Output()
	if err != nil {
		return fmt.Errorf("go env: %w", err)
	}
	lines := strings.Split(string(env), "\n")
	s.GoRoot, s.GoModCache, s.GoCache = lines[0], lines[1], lines[2]
	if err := s.fetchSystem(lab); err != nil {
		return err
	}
	if lab {
		if s.Kubernetes, err = kubernetes(cache, cmp.Or(os.Getenv("TAINTD_K8S_VERSION"), kubernetesVersion)); err != nil {
			return err
		}
		s.APIServer = filepath.Join(s.Kubernetes, "kube-apiserver")
		if version := os.Getenv("TAINTD_APISERVER"); version != "" {
			if s.APIServer, err = buildAPIServer(cache, version); err != nil {
				return err
			}
		}
		if s.Prometheus, err = prometheus(cache); err != nil {
			return err
		}
		if s.Helm, err = Program("helm"); err != nil {
			return err
		}
		if s.EC2Mock, err = Program("ec2-metadata-mock"); err != nil {
			return err
		}
		s.Beside = cmp.Or(Release(os.Getenv("TAINTD_BESIDE")), LastRelease())
		for _, release := range Releases {
			if err := release.unpack(); err != nil {
				return err
			}
		}
		if err := errors.Join(s.Beside.build(), LastRelease().build()); err != nil {
			return err
		}
	}
	content, err := json.MarshalIndent(s, "", "  ")
	return errors.Join(err, os.MkdirAll(filepath.Dir(Path(savedSet)), 0o755), os.WriteFile(Path(savedSet), content, 0o644))
}

// Command runs one of Programs, with the unpacked libraries at hand.
func (s *Set) Command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(cmp.Or(s.Programs[name], name), args...)
	libraries, _ := filepath.Glob(filepath.Join(s.Debian, "usr/lib/*-linux-gnu"))
	cmd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+strings.Join(libraries, ":"))
	return cmd
}

// Overlaid runs one of Programs that needs more of its package than libraries, or
// that starts itself again with an empty environment. An unpacked one gets a mount
// namespace that has the package in /usr, which takes root.
func (s *Set) Overlaid(name string, args ...string) *exec.Cmd {
	path, unpacked := strings.CutPrefix(s.Programs[name], s.Debian)
	if !unpacked {
		return exec.Command(path, args...)
	}
	const script = `mount -t overlay -o "ro,lowerdir=$0/usr:/usr" overlay /usr && exec "$@"`
	return exec.Command("unshare", append([]string{"--mount", "sh", "-c", script, s.Debian, path}, args...)...)
}

// Run runs a command, and puts its output in the error if it fails.
func Run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, output)
	}
	return nil
}

// once fills dir unless an earlier call has finished doing so.
func once(dir string, fill func() error) error {
	done := dir + ".done"
	if _, err := os.Stat(done); err == nil {
		return nil
	}
	fmt.Fprintln(os.Stderr, "fetching", dir)
	if err := errors.Join(os.RemoveAll(dir), fill()); err != nil {
		return err
	}
	return os.WriteFile(done, nil, 0o644)
}
