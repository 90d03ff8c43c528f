// Command push makes the Dockerfile's image for amd64 and arm64 and pushes both, with
// no root and no daemon. It then writes the manifest and pushes the chart that install just that image.
// With a key, it signs the image and the chart.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/taintd/taintd/internal/version"
	"github.com/taintd/taintd/test/tools"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 5 {
		log.Fatal("usage: push IMAGE CHART MANIFEST KEY")
	}
	if err := push(os.Args[1], os.Args[2], os.Args[3], os.Args[4]); err != nil {
		log.Fatal("push: ", err)
	}
}

// parseImage gives a name without a tag the version for one.
func parseImage(typed string) (name.Tag, error) {
	if typed = strings.TrimSpace(typed); !strings.Contains(path.Base(typed), ":") {
		typed += ":" + version.Number
	}
	// Strictly, so that a name without a registry goes to none by default.
	tag, err := name.NewTag(typed, name.StrictValidation)
	if err != nil {
		return tag, fmt.Errorf("IMAGE needs a registry and a name, such as registry.example.com/taintd: %w", err)
	}
	return tag, nil
}

func push(image, chart, manifest, key string) error {
	tag, err := parseImage(image)
	if err != nil {
		return err
	}
	chartTag, err := parseChart(chart, tag)
	if err != nil {
		return err
	}
	signer, err := newSigner(key)
	if err != nil {
		return err
	}
	digest, err := pushImage(tag)
	if err != nil {
		return err
	}
	// With the digest, applying it again rolls out a new image under an old tag.
	pinned := tag.String() + "@" + digest.String()
	fmt.Println("pushed", pinned)
	if err := signer.sign(tag.Digest(digest.String())); err != nil {
		return err
	}
	if err := writeManifest(manifest, pinned); err != nil || chartTag == nil {
		return err
	}
	chartDigest, err := pushChart(*chartTag, tag, digest)
	if err != nil {
		return fmt.Errorf("the chart: %w; create its repository, name another with CHART, or set CHART=none", err)
	}
	fmt.Printf("or with Helm: helm upgrade --install taintd oci://%s --version %s -n taintd\n", chartTag.Repository, version.Number)
	return signer.sign(chartTag.Digest(chartDigest.String()))
}

func pushImage(tag name.Tag) (digest v1.Hash, err error) {
	work, err := os.MkdirTemp("", "taintd-push")
	if err != nil {
		return digest, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(work)) }()
	index, err := build(work)
	if err != nil {
		return digest, err
	}
	if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return digest, fmt.Errorf("%w; if it wants a login, use docker login or podman login", err)
	}
	return index.Digest()
}

func build(work string) (v1.ImageIndex, error) {
	roots := filepath.Join(work, "roots")
	if err := tools.Run(goCommand("go", "run", "./build/roots", roots)); err != nil {
		return nil, err
	}
	var index v1.ImageIndex = empty.Index
	for _, arch := range []string{"amd64", "arm64"} {
		fmt.Println("building for", arch)
		binary := filepath.Join(work, arch)
		compile := goCommand(tools.Path("build/compile.sh"), binary)
		compile.Env = append(compile.Env, "GOOS=linux", "GOARCH="+arch)
		if err := tools.Run(compile); err != nil {
			return nil, err
		}
		platform := v1.Platform{OS: "linux", Architecture: arch}
		image, err := assemble(platform, binary, roots)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	return index, nil
}

func goCommand(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = tools.Root(), append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-trimpath -buildvcs=false")
	return cmd
}

func writeManifest(file, image string) error {
	shipped, err := os.ReadFile(tools.Path("deploy/daemonset.yaml"))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	fmt.Println("to install it: kubectl apply -f", file)
	return os.WriteFile(file, []byte(strings.ReplaceAll(string(shipped), tools.AgentImage, image)), 0o644)
}
