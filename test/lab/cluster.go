package lab

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/taintd/taintd/test/tools"
)

const (
	apiAddress = "10.96.0.1"
	gateway    = "10.77.0.1"
	// Server is the API server's URL inside the sandbox.
	Server = "https://" + apiAddress
	// AdminToken may do anything.
	AdminToken = "admin"
	// maxNodes is how many kubelets, n1 and up, have a token: their own name.
	maxNodes = 9
)

// T is how the lab reports a failure. *testing.T is one, and Console another.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Console is the T of a command. It leaves cleaning up to the sandbox's end.
type Console struct{}

// Helper does nothing.
func (Console) Helper() {}

// Cleanup does nothing.
func (Console) Cleanup(func()) {}

// Fatalf ends the program.
func (Console) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
	os.Exit(1)
}

// Cluster is a handle on the running lab, which reports to one T.
type Cluster struct {
	T
	*shared
	// patience is how long Eventually waits.
	patience time.Duration
}

type shared struct {
	Tools *tools.Set
	// Kubeconfig is the admin's.
	Kubeconfig      string
	client          *http.Client
	etcd, apiServer *Process
	qemu            *Process
	controllers     []*Process
	options         Options
	nodes           map[string]*machine
}

// Options choose the kind of lab.
type Options struct {
	// Bare leaves out all that acts on Nodes and workloads, for tests whose
	// Nodes are only objects. Garbage collection still runs.
	Bare bool
	// CriticalQuota admits a critical pod only where a ResourceQuota covers its
	// class, as GKE does.
	CriticalQuota bool
	// Seats is how many calls the API server works on at once, or 0 for its default of 600.
	Seats int
}

// For returns a handle that reports to t.
func (c Cluster) For(t T) Cluster { return Cluster{t, c.shared, c.patience} }

// WithPatience returns a handle whose Eventually waits for so long.
func (c Cluster) WithPatience(d time.Duration) Cluster { return Cluster{c.T, c.shared, d} }

// Must fails on an error.
func (c Cluster) Must(err error) {
	if err != nil {
		c.Helper()
		c.Fatalf("%v", err)
	}
}

// Eventually waits until check returns "". Otherwise it says what it sees.
func (c Cluster) Eventually(what string, check func() string) {
	c.Helper()
	deadline := time.Now().Add(c.patience)
	for delay := 10 * time.Millisecond; ; delay = min(delay*3/2, 250*time.Millisecond) {
		seen := check()
		if seen == "" {
			return
		}
		if time.Now().After(deadline) {
			c.Fatalf("gave up waiting until %s: %s", what, seen)
		}
		time.Sleep(delay)
	}
}

// Unless is for Eventually: it returns "" if done, and else what was seen.
func Unless(done bool, seen string) string {
	if done {
		return ""
	}
	return "saw " + seen
}

// Write makes a file and the folders above it.
func (c Cluster) Write(path, content string) string {
	c.Helper()
	c.Must(os.MkdirAll(filepath.Dir(path), 0o755))
	c.Must(os.WriteFile(path, []byte(content), 0o644))
	return path
}

// Read returns a file's content.
func (c Cluster) Read(path string) string {
	c.Helper()
	content, err := os.ReadFile(path)
	c.Must(err)
	return string(content)
}

// Listen opens a port that the nodes can reach.
func (c Cluster) Listen() net.Listener {
	c.Helper()
	listener, err := net.Listen("tcp", gateway+":0")
	c.Must(err)
	c.Cleanup(func() { _ = listener.Close() })
	return listener
}

// TempDir makes a folder that lasts as long as the lab.
func (c Cluster) TempDir() string {
	dir, err := os.MkdirTemp(Dir(), "tmp")
	c.Must(err)
	c.Must(os.Chmod(dir, 0o755))
	return dir
}

// Start starts the control plane.
func Start(t T, o Options) Cluster {
	c := Cluster{t, &shared{options: o, nodes: map[string]*machine{}}, 2 * time.Minute}
	var err error
	c.Tools, err = tools.Load()
	c.Must(err)

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	c.Must(err)
	der, err := x509.MarshalECPrivateKey(key)
	c.Must(err)
	c.Write(Dir()+"/accounts.key", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})))
	tokens := AdminToken + ",admin,admin,system:masters\n"
	for i := 1; i <= maxNodes; i++ {
		tokens += fmt.Sprintf("n%d,system:node:n%[1]d,n%[1]d,system:nodes\n", i)
	}
	c.Write(Dir()+"/tokens.csv", tokens)

	c.startEtcd()
	c.StartAPIServer()
	c.Kubeconfig = c.WriteKubeconfig(Server, c.CA(), AdminToken)
	c.startControllers()
	return c
}

func (c Cluster) startControllers() {
	common := []string{"--kubeconfig", c.Kubeconfig, "--leader-elect=false", "--secure-port=0"}
	controllers := "*"
	c.controllers = nil
	if c.options.Bare {
		controllers = "garbagecollector,serviceaccount"
	} else {
		c.controllers = append(c.controllers, c.spawn("scheduler", c.kubernetes("kube-scheduler", common...)))
	}
	c.controllers = append(c.controllers, c.spawn("controllers", c.kubernetes("kube-controller-manager", append(common, "--controllers", controllers,
		"--service-account-private-key-file", Dir()+"/accounts.key", "--root-ca-file", certificatePath())...)))
	c.Eventually("the controllers run", c.answers("/api/v1/namespaces/default/serviceaccounts/default"))
}

// RunController runs one more of Kubernetes' in a bare lab, until the test ends.
func (c Cluster) RunController(name string) {
	c.Helper()
	c.Spawn(c.kubernetes("kube-controller-manager", "--kubeconfig", c.Kubeconfig, "--leader-elect=false", "--secure-port=0", "--controllers", name))
}

func certificatePath() string { return Dir() + "/certs/apiserver.crt" }

// CA is the PEM that vouches for the API server.
func (c Cluster) CA() string { return c.Read(certificatePath()) }

func (c Cluster) kubernetes(name string, args ...string) *exec.Cmd {
	return exec.Command(filepath.Join(c.Tools.Kubernetes, name), args...)
}

// lean is for kubectl and helm. Most of what they do is to start, and that takes less CPU with one thread and few collections.
func lean(cmd *exec.Cmd) *exec.Cmd {
	cmd.Env = append(cmd.Env, "GOMAXPROCS=1", "GOGC=800")
	return cmd
}

func (c Cluster) answers(path string) func() string {
	return func() string {
		code, body := c.Request(AdminToken, http.MethodGet, path, "")
		return Unless(code == http.StatusOK, body)
	}
}

const criticalQuota = `apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: ResourceQuota
    configuration:
      apiVersion: apiserver.config.k8s.io/v1
      kind: ResourceQuotaConfiguration
      limitedResources:
        - resource: pods
          matchScopes: [{scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}]
`

// StartAPIServer starts it, or brings it back after KillAPIServer.
func (c Cluster) StartAPIServer() {
	c.Helper()
	args := []string{
		"--etcd-servers=http://127.0.0.1:2379", "--cert-dir", filepath.Dir(certificatePath()),
		"--advertise-address", gateway, "--secure-port=443", "--service-cluster-ip-range=10.96.0.0/24",
		"--token-auth-file", Dir() + "/tokens.csv", "--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction",
		"--service-account-key-file", Dir() + "/accounts.key", "--service-account-signing-key-file", Dir() + "/accounts.key",
		"--service-account-issuer=https://kubernetes.default.svc", "--kubelet-preferred-address-types=InternalIP",
	}
	if c.options.Bare {
		args = append(args, "--disable-admission-plugins=TaintNodesByCondition")
	}
	if seats := c.options.Seats; seats > 0 {
		args = append(args, fmt.Sprint("--max-requests-inflight=", seats-seats/3), fmt.Sprint("--max-mutating-requests-inflight=", seats/3))
	}
	if c.options.CriticalQuota {
		args = append(args, "--admission-control-config-file", c.Write(Dir()+"/admission.yaml", criticalQuota))
	}
	c.apiServer = c.spawn("apiserver", exec.Command(c.Tools.APIServer, args...))
	if c.client == nil {
		c.Eventually("the API server has a certificate", func() string {
			_, err := os.Stat(filepath.Dir(certificatePath()) + "/apiserver.key")
			return Unless(err == nil, c.apiServer.Log())
		})
		c.client = &http.Client{Transport: c.Transport()}
	}
	c.Eventually("the API server is ready", c.answers("/readyz"))
}

// KillAPIServer ends it without warning.
func (c Cluster) KillAPIServer() { c.apiServer.Kill() }

// WriteKubeconfig returns the path of a new kubeconfig.
func (c Cluster) WriteKubeconfig(server, ca, token string) string {
	return c.Write(c.TempDir()+"/kubeconfig", kubeconfig(server, ca, token))
}

// Try runs a command to its end, and returns its exit code and all its output.
func (c Cluster) Try(cmd *exec.Cmd) (int, string) {
	c.Helper()
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Run(); cmd.ProcessState == nil {
		c.Must(err)
	}
	return cmd.ProcessState.ExitCode(), output.String()
}

// Run is Try for a command that must succeed.
func (c Cluster) Run(cmd *exec.Cmd) string {
	c.Helper()
	code, output := c.Try(cmd)
	if code != 0 {
		c.Fatalf("%s: exit %d\n%s", strings.Join(cmd.Args, " "), code, output)
	}
	return output
}

// asAdmin makes a client command find the lab, and keep its caches there.
func (c Cluster) asAdmin(cmd *exec.Cmd) *exec.Cmd {
	cmd.Env = []string{"KUBECONFIG=" + c.Kubeconfig, "HOME=" + Dir(), "PATH=" + os.Getenv("PATH")}
	cmd.Dir = tools.Root()
	return cmd
}

// KubectlCommand is kubectl as the admin, in the project's folder.
func (c Cluster) KubectlCommand(args ...string) *exec.Cmd {
	return lean(c.asAdmin(c.kubernetes("kubectl", args...)))
}

// Kubectl runs KubectlCommand.
func (c Cluster) Kubectl(args ...string) string {
	c.Helper()
	return c.Run(c.KubectlCommand(args...))
}

// Apply applies manifests.
func (c Cluster) Apply(manifests string) {
	c.Helper()
	cmd := c.KubectlCommand("apply", "-f", "-")
	cmd.Stdin = strings.NewReader(manifests)
	c.Run(cmd)
}

// Helm is helm as the admin.
func (c Cluster) Helm(args ...string) *exec.Cmd {
	return lean(c.asAdmin(exec.Command(c.Tools.Helm, args...)))
}

// Command is a program with the admin's credentials at hand.
func (c Cluster) Command(program string, args ...string) *exec.Cmd {
	return c.asAdmin(exec.Command(program, args...))
}

// Binary is this tree's taintd.
func Binary() string { return tools.Path("dist/taintd") }

// Taintd is Command for Binary.
func (c Cluster) Taintd(args ...string) *exec.Cmd { return c.Command(Binary(), args...) }

func ip(set *tools.Set, lines ...string) error {
	cmd := set.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\n") + "\n")
	return tools.Run(cmd)
}
