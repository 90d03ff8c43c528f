package tools

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

var kubernetesPrograms = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubectl"}

var errNoConda = errors.New("neither micromamba, mamba nor conda is on PATH")

func conda(dir string, packages ...string) error {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return Run(exec.Command(path, append([]string{"create", "-q", "-y", "-p", dir, "--override-channels", "-c", "conda-forge"}, packages...)...))
		}
	}
	return errNoConda
}

func kubernetes(cache, version string) (string, error) {
	if named := os.Getenv("TAINTD_K8S_DIR"); named != "" {
		for _, name := range kubernetesPrograms {
			if _, err := os.Stat(filepath.Join(named, name)); err != nil {
				return "", fmt.Errorf("TAINTD_K8S_DIR: %w", err)
			}
		}
		return filepath.Abs(named)
	}
	dir := filepath.Join(cache, "kubernetes-"+version)
	bin := filepath.Join(dir, "bin")
	return bin, once(dir, func() error {
		err := conda(dir, "kubernetes-server="+version, "kubernetes-client="+version)
		if !errors.Is(err, errNoConda) {
			return err
		}
		return downloadRelease(fmt.Sprintf("https://dl.k8s.io/release/v%s/bin/linux/%s", version, runtime.GOARCH), bin)
	})
}

func downloadRelease(base, bin string) error {
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return err
	}
	for _, name := range kubernetesPrograms {
		program, err := download(base + "/" + name)
		if err != nil {
			return err
		}
		published, err := download(base + "/" + name + ".sha256")
		if err != nil {
			return err
		}
		if sum := fmt.Sprintf("%x", sha256.Sum256(program)); !strings.HasPrefix(string(published), sum) {
			return fmt.Errorf("%s/%s does not match its published checksum", base, name)
		}
		if err := os.WriteFile(filepath.Join(bin, name), program, 0o755); err != nil {
			return err
		}
	}
	return nil
}

func download(url string) ([]byte, error) {
	response, err := (&http.Client{Timeout: 10 * time.Minute}).Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}

// Program returns a pinned Go program: conda-forge's build if it has one, and
// else one built from the module.
func Program(name string) (string, error) {
	source, known := map[string]struct{ conda, module, version string }{
		"helm":          {"kubernetes-helm", "helm.sh/helm/v4/cmd/helm", helmVersion},
		"golangci-lint": {"golangci-lint", "github.com/golangci/golangci-lint/v2/cmd/golangci-lint", lintVersion},
	}[name]
	if !known {
		return "", fmt.Errorf("no program %q is pinned", name)
	}
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, name+"-"+source.version)
	return filepath.Join(dir, "bin", name), once(dir, func() error {
		if err := conda(dir, source.conda+"="+source.version); !errors.Is(err, errNoConda) {
			return err
		}
		install := exec.Command("go", "install", source.module+"@v"+source.version)
		install.Env = append(os.Environ(), "GOBIN="+filepath.Join(dir, "bin"))
		return Run(install)
	})
}
