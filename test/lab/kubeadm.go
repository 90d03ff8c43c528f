package lab

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/taintd/taintd/test/tools"
)

const kubeadmKubelet = `[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=
ExecStart=/opt/kubernetes/kubelet --config /var/lib/kubelet/config.yaml --node-ip ${ADDRESS} \
  --kubeconfig /etc/kubernetes/kubelet.conf --bootstrap-kubeconfig /etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS
`

// Three control planes share two cores, so etcd gets more time than it would. With that feature gate
// off, each kubelet goes through the balancer, and its Node stays Ready while its own etcd is dead.
const kubeadmConfig = `apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens: [{token: %[1]s}]
certificateKey: %[2]s
skipPhases: [preflight, addon]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: %[3]s
imageRepository: localhost
controlPlaneEndpoint: "` + apiAddress + `:443"
encryptionAlgorithm: ECDSA-P256
featureGates: {ControlPlaneKubeletLocalMode: false}
networking: {serviceSubnet: 10.96.0.0/24}
apiServer: {extraArgs: [{name: token-auth-file, value: /etc/kubernetes/pki/tokens.csv}]}
etcd: {local: {imageTag: 3.6.0, extraArgs: [{name: heartbeat-interval, value: "300"}, {name: election-timeout, value: "3000"}]}}
---
`

// StartKubeadm makes a cluster whose nodes are all of the control plane, with etcd as static pods.
func StartKubeadm(t T, names ...string) Cluster {
	c := Cluster{t, &shared{nodes: map[string]*machine{}}, 10 * time.Minute}
	var err error
	c.Tools, err = tools.Load()
	c.Must(err)
	version := strings.TrimSpace(c.Run(c.kubernetes("kubeadm", "version", "-o", "short")))
	images := c.Read(c.controlPlaneImages(version))
	token, key := strings.ToLower(rand.Text()[:6]+"."+rand.Text()[:16]), fmt.Sprintf("%x", sha256.Sum256([]byte(rand.Text())))
	c.Write(certificatePath(), "")
	for _, name := range names {
		c.PrepareNode(name, "")
		root := NodeRoot(name)
		c.Must(os.Remove(root + "/etc/kubernetes/kubelet.conf"))
		c.Write(root+"/var/lib/images/control-plane.tar", images)
		c.Write(root+"/"+unitFolder+"kubelet.service.d/kubeadm.conf", kubeadmKubelet)
		c.Write(root+"/etc/kubernetes/pki/tokens.csv", AdminToken+",admin,admin,system:masters\n")
		c.Write(root+"/etc/kubeadm.yaml", fmt.Sprintf(kubeadmConfig, token, key, version)+c.Read(root+"/etc/kubelet.yaml"))
		c.Boot(name)
	}
	c.startBalancer(names)

	c.kubeadm(names[0], "init --config /etc/kubeadm.yaml --upload-certs")
	c.Write(certificatePath(), c.Read(NodeRoot(names[0])+"/etc/kubernetes/pki/ca.crt"))
	c.client = &http.Client{Transport: c.Transport(), Timeout: 30 * time.Second}
	c.Kubeconfig = c.WriteKubeconfig(Server, c.CA(), AdminToken)
	for _, name := range names[1:] {
		c.kubeadm(name, fmt.Sprintf("join %s:443 --control-plane --token %s --certificate-key %s --discovery-token-unsafe-skip-ca-verification --skip-phases preflight",
			apiAddress, token, key))
	}
	for _, name := range names {
		c.WaitReady(name)
	}
	return c
}

func (c Cluster) kubeadm(node, args string) {
	c.Helper()
	c.Eventually(node+" has its images", func() string {
		left, _ := filepath.Glob(NodeRoot(node) + "/var/lib/images/*") // the pattern is valid
		return Unless(len(left) == 0, fmt.Sprint(left))
	})
	c.On(node, "PATH=$PATH:/opt/kubernetes kubeadm "+args)
}

// controlPlaneImages writes one image with all four programs, under the names that kubeadm asks for. It returns the archive.
func (c Cluster) controlPlaneImages(version string) string {
	c.Helper()
	dir := c.TempDir()
	files := map[string]string{"bin/etcd": tools.Path("dist/lab/member")}
	tags := []string{`"localhost/etcd:3.6.0"`}
	for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		files["bin/"+program] = filepath.Join(c.Tools.Kubernetes, program)
		tags = append(tags, fmt.Sprintf(`"localhost/%s:%s"`, program, version))
	}
	// Some builds of Kubernetes need the dynamic loader, and no library.
	loaders, _ := filepath.Glob("/lib*/ld-linux-*") // the pattern is valid
	for _, loader := range loaders {
		files[loader] = loader
	}
	for inside, source := range files {
		c.Must(os.Chmod(c.Write(filepath.Join(dir, "root", inside), c.Read(source)), 0o755))
	}
	c.Must(os.Mkdir(dir+"/root/tmp", 0o777))
	c.Run(exec.Command("tar", "-C", dir+"/root", "-cf", dir+"/layer.tar", "."))
	c.Write(dir+"/config.json", fmt.Sprintf(`{"os": "linux", "architecture": %q, "config": {"Env": ["PATH=/bin"]}, "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`,
		runtime.GOARCH, sha256.Sum256([]byte(c.Read(dir+"/layer.tar")))))
	c.Write(dir+"/manifest.json", `[{"Config": "config.json", "Layers": ["layer.tar"], "RepoTags": [`+strings.Join(tags, ", ")+`]}]`)
	c.Run(exec.Command("tar", "-C", dir, "-cf", dir+"/images.tar", "manifest.json", "config.json", "layer.tar"))
	return dir + "/images.tar"
}
