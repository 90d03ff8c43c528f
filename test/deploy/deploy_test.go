// Package deploy checks the manifests, the chart and the alerts. It needs no root.
package deploy

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/yaml"

	"github.com/taintd/taintd/test/tools"
)

type kit struct {
	*testing.T
	*tools.Set
}

func newKit(t *testing.T) kit {
	t.Helper()
	set, err := tools.Load()
	if err != nil {
		t.Fatal(err)
	}
	return kit{t, set}
}

func (k kit) must(err error) {
	k.Helper()
	if err != nil {
		k.Fatal(err)
	}
}

func (k kit) try(cmd *exec.Cmd) (string, error) {
	cmd.Dir = tools.Root()
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (k kit) run(cmd *exec.Cmd) string {
	k.Helper()
	output, err := k.try(cmd)
	if err != nil {
		k.Fatalf("%v: %v\n%s", cmd.Args, err, output)
	}
	return output
}

func (k kit) read(path string) string {
	k.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		k.Fatal(err)
	}
	return string(content)
}

func (k kit) template(args ...string) *exec.Cmd {
	return exec.Command(k.Helm, append([]string{"template", "taintd", "deploy/chart", "-n", "taintd", "--kube-version", "1.34.0"}, args...)...)
}

func TestDerivedFilesAreCurrent(t *testing.T) {
	k, fresh := newKit(t), t.TempDir()
	k.run(exec.Command("build/manifests.sh", k.Helm, fresh))
	compared := 0
	err := filepath.WalkDir(fresh, func(path string, entry fs.DirEntry, err error) error {
		if name := "deploy" + strings.TrimPrefix(path, fresh); err == nil && !entry.IsDir() {
			if compared++; k.read(path) != k.read(tools.Path(name)) {
				t.Errorf("%s is out of date; run make manifests", name)
			}
		}
		return err
	})
	if err != nil || compared == 0 {
		t.Errorf("compared %d files: %v", compared, err)
	}
}

func TestTheShippedPodIsUnprivilegedAndOutlastsTaints(t *testing.T) {
	k := newKit(t)
	documents := strings.Split(k.read(tools.Path("deploy/daemonset.yaml")), "\n---\n")
	var set appsv1.DaemonSet
	if err := yaml.UnmarshalStrict([]byte(documents[len(documents)-1]), &set); err != nil {
		t.Fatal(err)
	}
	pod := set.Spec.Template.Spec
	container := pod.Containers[0].SecurityContext
	for what, holds := range map[string]bool{
		"tolerates everything for ever": slices.Equal(pod.Tolerations, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}),
		"is node-critical":              pod.PriorityClassName == "system-node-critical",
		"never surges":                  set.Spec.UpdateStrategy.RollingUpdate.MaxSurge.IntValue() == 0,
		"may reach the bus":             pod.SecurityContext.AppArmorProfile.Type == "Unconfined" && pod.SecurityContext.SELinuxOptions.Type == "spc_t",
		"shares no namespace":           !pod.HostPID && !pod.HostNetwork && !pod.HostIPC,
		"has a read-only root":          *container.ReadOnlyRootFilesystem && !*container.AllowPrivilegeEscalation && container.Privileged == nil,
	} {
		if !holds {
			t.Errorf("not true that the pod %s", what)
		}
	}
}

func TestTheChartDerivesRightsFromTheRules(t *testing.T) {
	k := newKit(t)
	optional := []string{"pods/eviction", "[cordons]", "SYSLOG", `"nvidia.com/gpu"`, `["hardware"]`, "kind: PodMonitor", "alert: TaintdFault", "taintd.json"}
	checksums := map[string]bool{}
	for args, want := range map[string][]string{
		"--set-file config=examples/graceful-maintenance.yaml":                             optional[:2],
		"--set-file config=examples/storage-node.yaml":                                     optional[:3],
		"--set-file config=examples/gpu-node.yaml":                                         optional[2:5],
		`--set-json config={"rules":[{"name":"a","drain":{"waitFor":"a=b"}}]}`:             optional[:2],
		`--set-json config={"rules":[{"name":"a","drain":true,"cordon":false}]}`:           optional[:1],
		`--set-json config={"rules":[{"name":"a","kernelLog":{}}]}`:                        optional[2:3],
		"--set-file config=examples/trial.yaml":                                            nil,
		"--set podMonitor.enabled=true,prometheusRule.enabled=true,dashboard.enabled=true": optional[5:],
	} {
		rendered := k.run(k.template(strings.Fields(args)...))
		for _, part := range optional {
			if strings.Contains(rendered, part) != slices.Contains(want, part) {
				t.Errorf("%s: whether it has %s is wrong", args, part)
			}
		}
		checksum := regexp.MustCompile(`config-checksum: .*`).FindString(rendered)
		if checksums[checksum] {
			t.Errorf("%s: another configuration has the same %s", args, checksum)
		}
		checksums[checksum] = true
	}
}

func (k kit) podSpec(manifests string) corev1.PodSpec {
	k.Helper()
	var set appsv1.DaemonSet
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		if strings.Contains(document, "\nkind: DaemonSet\n") {
			if err := yaml.UnmarshalStrict([]byte(document), &set); err != nil {
				k.Fatal(err)
			}
		}
	}
	return set.Spec.Template.Spec
}

func TestTheChartAndThePatchAddTheSameRebooter(t *testing.T) {
	k := newKit(t)
	patch := k.podSpec(k.read(tools.Path("deploy/reboot.patch.yaml")))
	for args, wanted := range map[string]bool{
		"--set-file config=examples/patch-night.yaml":                              true,
		`--set-json config={"rules":[{"reboot":{}}]}`:                              true,
		`--set-json config={"rules":[{"reboot":{"maxAttempts":1}}]}`:               true,
		`--set-json config={"rules":[{"reboot":true,"dryRun":true}]}`:              false,
		"--set reboot.enabled=true":                                                true,
		`--set-json config={"rules":[{"reboot":false,"drain":{"waitFor":"a=b"}}]}`: false,
		// What helm upgrade --reuse-values has from a release that lacked these.
		"--set reboot=null,resourceQuota=null,seLinuxType=null": false,
	} {
		pod := k.podSpec(k.run(k.template(strings.Fields(args)...)))
		if has := len(pod.Containers) == 2; has != wanted {
			t.Errorf("%s gives %d containers", args, len(pod.Containers))
		} else if has && (!equality.Semantic.DeepEqual(pod.Containers[1], patch.Containers[1]) || !reflect.DeepEqual(pod.Volumes[2:], patch.Volumes)) {
			t.Errorf("%s gives %v, and the patch %v", args, pod, patch)
		}
	}
}

func TestTheChartSetsTheSELinuxType(t *testing.T) {
	k := newKit(t)
	if rendered := k.run(k.template("--set", "seLinuxType=super_t")); !strings.Contains(rendered, "seLinuxOptions: {type: super_t}") {
		t.Errorf("the type is not in:\n%s", rendered)
	}
}

func TestTheChartAndThePatchGiveTheHostsNetwork(t *testing.T) {
	k := newKit(t)
	for _, pod := range []corev1.PodSpec{
		k.podSpec(k.run(k.template("--set", "hostNetwork=true"))), k.podSpec(k.read(tools.Path("deploy/host-network.patch.yaml"))),
	} {
		if !pod.HostNetwork || pod.DNSPolicy != corev1.DNSClusterFirstWithHostNet {
			t.Errorf("hostNetwork is %t, and dnsPolicy %s", pod.HostNetwork, pod.DNSPolicy)
		}
	}
}

func TestTheChartTakesACAAsPeopleSaveIt(t *testing.T) {
	k := newKit(t)
	const one = "-----BEGIN CERTIFICATE-----\nTUlJ\nQg==\n-----END CERTIFICATE-----\n"
	render := func(content string) (string, error) {
		path := t.TempDir() + "/ca.crt"
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		return k.try(k.template("--set-file", "extraCA="+path))
	}
	clean, err := render(one + one)
	if err != nil || strings.Count(clean, "\n    Qg==\n") != 2 {
		t.Fatalf("%v\n%s", err, clean)
	}
	for _, saved := range []string{"\ufeff" + strings.ReplaceAll(one+one, "\n", "\r\n"), "subject=CN = a\n" + one + "\n  " + strings.ReplaceAll(one, "\n", " \n  ")} {
		if got, _ := render(saved); got != clean {
			t.Errorf("%q renders otherwise", saved)
		}
	}
	for content, want := range map[string]string{"ca.crt": "no PEM certificate", one + "-----BEGIN EC PRIVATE KEY-----": "has a private key"} {
		if got, err := render(content); err == nil || !strings.Contains(got, want) {
			t.Errorf("%q: %v\n%.200s", content, err, got)
		}
	}
}

func TestTheChartRefusesUnknownValues(t *testing.T) {
	k := newKit(t)
	k.run(exec.Command(k.Helm, "lint", "--strict", "--kube-version", "1.34.0", "deploy/chart"))
	for _, value := range []string{"imgae.tag=x", "image.tga=x", "policy.enable=false"} {
		if output, err := k.try(k.template("--set", value)); err == nil || !strings.Contains(output, "not allowed") {
			t.Errorf("%s: %v\n%.300s", value, err, output)
		}
	}
}

func TestKustomizeTakesTheOptIns(t *testing.T) {
	k, dir := newKit(t), t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(tools.Path("deploy"))); err != nil {
		t.Fatal(err)
	}
	k.run(exec.Command("sed", "-i", `s/# \(- drain\|patches:\|  - path\)/\1/`, dir+"/kustomization.yaml"))
	for source, optedIn := range map[string]bool{"deploy": false, dir: true} {
		built := k.run(exec.Command(k.Kubernetes+"/kubectl", "kustomize", source))
		if !strings.Contains(built, "- ALL") || strings.Contains(built, "- SYSLOG") != optedIn || strings.Contains(built, "pods/eviction") != optedIn {
			t.Errorf("%s gives:\n%s", source, built)
		}
	}
}

func TestEveryAlertHasTheInstallsNamespace(t *testing.T) {
	k := newKit(t)
	rendered := k.run(k.template("-n", "infra", "--set", "prometheusRule.enabled=true,prometheusRule.notices=true,prometheusRule.inhibitor=true", "-s", "templates/monitoring.yaml"))
	if alerts := strings.Count(rendered, "- alert: "); alerts == 0 || strings.Count(rendered, `, namespace: "infra"}`) != alerts {
		t.Errorf("some of %d alerts lack it:\n%s", alerts, rendered)
	}
}

func TestEveryAlertIsTestedAndInTheRunbook(t *testing.T) {
	k := newKit(t)
	k.run(k.Command("promtool", "test", "rules", "deploy/monitoring/alerts_test.yaml"))
	alerts := k.read(tools.Path("deploy/monitoring/alerts.yaml"))
	names := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(alerts, -1)
	for _, name := range names {
		anchor := "docs/runbook.md#" + strings.ToLower(name[1]) + "\n"
		if !strings.Contains(k.read(tools.Path("deploy/monitoring/alerts_test.yaml")), anchor) || !strings.Contains(k.read(tools.Path("docs/runbook.md")), "### "+name[1]+"\n") {
			t.Errorf("%s lacks a test or a runbook entry", name[1])
		}
	}
	if len(names) == 0 {
		t.Error("there are no alerts")
	}
}
