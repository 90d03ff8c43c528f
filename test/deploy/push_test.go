//go:build full

package deploy

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/taintd/taintd/build/filecap"
	"github.com/taintd/taintd/internal/version"
	"github.com/taintd/taintd/test/tools"
)

// startRegistry returns the address of one on loopback that wants a login.
func (k kit) startRegistry(login authn.Basic) string {
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != login.Username || password != login.Password {
			w.Header().Set("WWW-Authenticate", `Basic realm="lab"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		store.ServeHTTP(w, r)
	}))
	k.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestPushSendsAndSignsBothArchitecturesAndTheChart(t *testing.T) {
	k, dir := newKit(t), t.TempDir()
	login := authn.Basic{Username: "sre", Password: "secret"}
	address := k.startRegistry(login)
	k.must(os.WriteFile(dir+"/config.json", []byte(`{"auths": {"`+address+`": {"username": "sre", "password": "secret"}}}`), 0o600))
	env := append(os.Environ(), "DOCKER_CONFIG="+dir, "COSIGN_PASSWORD=open sesame")
	push := func(image string, more ...string) *exec.Cmd {
		cmd := exec.Command("make", append([]string{"push", "IMAGE=" + image, "INSTALL=" + dir + "/install.yaml"}, more...)...)
		cmd.Env = env
		return cmd
	}
	cosign := func(args ...string) *exec.Cmd {
		cmd := exec.Command(k.program("cosign"), args...)
		cmd.Env = env
		return cmd
	}
	for _, key := range []string{"ours", "theirs"} {
		k.run(cosign("generate-key-pair", "--output-key-prefix", dir+"/"+key))
	}
	for _, image := range []string{"", "taintd:1"} {
		if output, err := k.try(push(image)); err == nil || !strings.Contains(output, "IMAGE needs a registry and a name") {
			t.Errorf("IMAGE=%s: %v\n%s", image, err, output)
		}
	}
	if output, err := k.try(push(address+"/team/taintd", "KEY="+dir+"/missing.key")); err == nil || !strings.Contains(output, "nothing was pushed") {
		t.Errorf("with a missing key: %v\n%s", err, output)
	}
	k.run(push(address+"/team/taintd", "KEY="+dir+"/ours.key"))
	for _, repository := range []string{"taintd", "charts/taintd"} {
		pushed := address + "/team/" + repository + ":" + version.Number
		k.run(cosign("verify", "--key", dir+"/ours.pub", "--insecure-ignore-tlog", pushed))
		if output, err := k.try(cosign("verify", "--key", dir+"/theirs.pub", "--insecure-ignore-tlog", pushed)); err == nil {
			t.Errorf("another key verifies %s:\n%s", pushed, output)
		}
	}

	pinned := k.podSpec(k.read(dir + "/install.yaml")).Containers[0].Image
	installed, err := name.NewDigest(pinned)
	k.must(err)
	if !strings.HasPrefix(pinned, address+"/team/taintd:"+version.Number+"@sha256:") {
		t.Errorf("the manifest installs %s", pinned)
	}
	render := exec.Command(k.Helm, "template", "taintd", "oci://"+address+"/team/charts/taintd", "--version", version.Number, "-n", "taintd", "--kube-version", "1.34.0",
		"--plain-http", "--registry-config", dir+"/config.json", "--content-cache", dir, "--repository-cache", dir)
	render.Dir = dir
	rendered, err := render.Output()
	k.must(err)
	if want := strings.ReplaceAll(k.run(k.template()), tools.AgentImage, pinned); !strings.HasSuffix(string(rendered), want) {
		t.Errorf("the pushed chart renders:\n%s", rendered)
	}
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		image, err := remote.Image(installed, remote.WithAuth(&login), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		k.must(err)
		k.wantTheDockerfilesImage(image, machine)
	}
}

func (k kit) wantTheDockerfilesImage(image v1.Image, machine elf.Machine) {
	file, err := image.ConfigFile()
	k.must(err)
	entrypoint, err := json.Marshal(file.Config.Entrypoint)
	k.must(err)
	command, err := json.Marshal(file.Config.Cmd)
	k.must(err)
	dockerfile := k.read(tools.Path("Dockerfile"))
	for _, line := range []string{"USER " + file.Config.User, "ENTRYPOINT " + string(entrypoint), "CMD " + string(command), "LABEL " + versionLabel + "=" + file.Config.Labels[versionLabel]} {
		if !strings.Contains(dockerfile, "\n"+line+"\n") {
			k.Errorf("the Dockerfile lacks %s", line)
		}
	}

	contents, capabilities := map[string][]byte{}, map[string]string{}
	layers := mutate.Extract(image)
	defer layers.Close()
	for files := tar.NewReader(layers); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		k.must(err)
		contents["/"+header.Name], err = io.ReadAll(files)
		k.must(err)
		capabilities["/"+header.Name] = header.PAXRecords["SCHILY.xattr."+filecap.Attribute]
	}
	for _, copied := range regexp.MustCompile(`COPY --from=build \S+ (\S+)`).FindAllStringSubmatch(dockerfile, -1) {
		if len(contents[copied[1]]) == 0 {
			k.Errorf("the image lacks %s", copied[1])
		}
	}
	binary, err := elf.NewFile(bytes.NewReader(contents["/taintd"]))
	k.must(err)
	if binary.Machine != machine || capabilities["/taintd"] != string(filecap.Value()) {
		k.Errorf("the binary for %s is for %s, and has the capabilities %q", machine, binary.Machine, capabilities["/taintd"])
	}
}
