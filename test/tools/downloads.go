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
	for _, name := range kubernetesPrograms {
		if err := downloadChecked(base+"/"+name, base+"/"+name+".sha256", filepath.Join(bin, name)); err != nil {
			return err
		}
	}
	return nil
}

// prometheus does not come from Debian, whose build cannot discover pods.
func prometheus(cache string) (string, error) {
	dir := filepath.Join(cache, "prometheus-"+prometheusVersion)
	return filepath.Join(dir, "bin", "prometheus"), once(dir, func() error {
		if err := conda(dir, "prometheus="+prometheusVersion); !errors.Is(err, errNoConda) {
			return err
		}
		base := "https://github.com/prometheus/prometheus/releases/download/v" + prometheusVersion
		name, archive := "prometheus-"+prometheusVersion+".linux-"+runtime.GOARCH, filepath.Join(dir, "bin", "release.tar.gz")
		if err := downloadChecked(base+"/"+name+".tar.gz", base+"/sha256sums.txt", archive); err != nil {
			return err
		}
		return Run(exec.Command("tar", "-xf", archive, "-C", filepath.Dir(archive), "--strip-components=1", name+"/prometheus"))
	})
}

func downloadChecked(url, checksums, path string) error {
	content, err := download(url)
	if err != nil {
		return err
	}
	published, err := download(checksums)
	if err != nil {
		return err
	}
	if !strings.Contains(string(published), fmt.Sprintf("%x", sha256.Sum256(content))) {
		return fmt.Errorf("%s does not match its published checksum", url)
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o755))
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
		"nfpm":          {"", "github.com/goreleaser/nfpm/v2/cmd/nfpm", nfpmVersion},
		"helm":          {"kubernetes-helm", "helm.sh/helm/v4/cmd/helm", helmVersion},
		"golangci-lint": {"golangci-lint", "github.com/golangci/golangci-lint/v2/cmd/golangci-lint", lintVersion},
		"actionlint":    {"actionlint", "github.com/rhysd/actionlint/cmd/actionlint", actionlintVersion},
		"govulncheck":   {"", "golang.org/x/vuln/cmd/govulncheck", vulncheckVersion},
		"cosign":        {"cosign", "github.com/sigstore/cosign/v3/cmd/cosign", cosignVersion},
		"syft":          {"syft", "github.com/anchore/syft/cmd/syft", syftVersion},
		"krew":          {"", "sigs.k8s.io/krew/cmd/krew", krewVersion},

		"ec2-metadata-mock": {"", "github.com/aws/amazon-ec2-metadata-mock/cmd/ec2-metadata-mock", ec2MockVersion},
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
		if source.conda != "" {
			if err := conda(dir, source.conda+"="+source.version); !errors.Is(err, errNoConda) {
				return err
			}
		}
		install := exec.Command("go", "install", source.module+"@v"+source.version)
		install.Env = append(os.Environ(), "GOBIN="+filepath.Join(dir, "bin"))
		return Run(install)
	})
}
