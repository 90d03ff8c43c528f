package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/taintd/taintd/test/tools"
)

func (k kit) write(name, content string) string {
	k.Helper()
	path := filepath.Join(k.TempDir(), name)
	k.must(os.WriteFile(path, []byte(content), 0o644))
	return path
}

func documents(manifests string) (all []string) {
	for document := range strings.SplitSeq("\n"+manifests, "\n---\n") {
		if strings.Contains(document, "\nkind: ") {
			all = append(all, document)
		}
	}
	return all
}

func TestTheValuesThatEveryChartHas(t *testing.T) {
	k := newKit(t)
	digest := "sha256:" + strings.Repeat("0", 64)
	rendered := k.run(k.template("-f", k.write("values.yaml", `
image: {repository: example.com/taintd, digest: `+digest+`}
extraArgs: [--dry-run]
extraEnv: [{name: TZ, value: UTC}]
affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}}}
priorityClassName: system-cluster-critical
minReadySeconds: 30
commonLabels: {team: sre, app.kubernetes.io/name: other}
podLabels: {team: agents}
global: {anything: true}
createNamespace: true
reboot: {enabled: true}
podMonitor: {enabled: true}
dashboard: {enabled: true}
prometheusRule: {enabled: true, notices: true, inhibitor: true, runbookURL: "https://wiki.example.com/taintd"}
config: {rules: [{name: a, disk: {}, drain: true}]}
`)))
	var set appsv1.DaemonSet
	for _, document := range documents(rendered) {
		var object struct {
			Kind     string
			Metadata struct{ Labels map[string]string }
		}
		k.must(yaml.Unmarshal([]byte(document), &object))
		if labels := object.Metadata.Labels; labels["team"] != "sre" || labels["app.kubernetes.io/name"] != "taintd" {
			t.Errorf("a %s has the labels %v", object.Kind, labels)
		}
		if object.Kind == "DaemonSet" {
			k.must(yaml.UnmarshalStrict([]byte(document), &set))
		}
		if _, groups, isRule := strings.Cut(document, "\nspec:\n"); isRule && object.Kind == "PrometheusRule" {
			k.run(k.Command("promtool", "check", "rules", k.write("rules.yaml", groups)))
		}
	}
	pod := set.Spec.Template.Spec
	agent := pod.Containers[0]
	for what, holds := range map[string]bool{
		"image.digest":      agent.Image == "example.com/taintd@"+digest && pod.Containers[1].Image == agent.Image,
		"extraArgs":         slices.Contains(agent.Args, "--dry-run"),
		"extraEnv":          agent.Env[len(agent.Env)-1].Name == "TZ",
		"affinity":          pod.Affinity != nil && pod.Affinity.NodeAffinity != nil,
		"priorityClassName": pod.PriorityClassName == "system-cluster-critical" && strings.Contains(rendered, "values: [system-cluster-critical]"),
		"minReadySeconds":   set.Spec.MinReadySeconds == 30,
		"podLabels":         set.Spec.Template.Labels["team"] == "agents" && len(set.Spec.Selector.MatchLabels) == 1,
		"runbookURL":        strings.Contains(rendered, "https://wiki.example.com/taintd#taintdfault") && !strings.Contains(rendered, "github.com"),
		"inhibitor":         strings.Contains(rendered, "alert: TaintdRebootInhibitor"),
		"notices":           strings.Contains(rendered, "alert: TaintdNodeBack"),
	} {
		if !holds {
			t.Errorf("%s has no effect", what)
		}
	}
}

func TestTheChartWorksAsASubchart(t *testing.T) {
	k, parent := newKit(t), t.TempDir()
	k.must(os.CopyFS(parent+"/charts/taintd", os.DirFS(tools.Path("deploy/chart"))))
	k.must(os.WriteFile(parent+"/Chart.yaml", []byte("{apiVersion: v2, name: platform, version: 1.0.0, dependencies: [{name: taintd, version: '*'}]}"), 0o644))
	for values, want := range map[string]int{"global.a=b": len(documents(k.run(k.template()))), "taintd.enabled=false": 0} {
		if got := documents(k.run(exec.Command(k.Helm, "template", "p", parent, "--kube-version", "1.34.0", "--set", values))); len(got) != want {
			t.Errorf("%s gives %d objects, not %d", values, len(got), want)
		}
	}
}

func TestAnUnknownKeyInTheRulesFailsAtOnce(t *testing.T) {
	k := newKit(t)
	for config, want := range map[string]string{
		`{"rules": [{"name": "a", "disk": {"minfree": "5%"}}]}`:                       `config.rules[a].disk: unknown key "minfree"; use one of clearFree, minFree,`,
		`{"rules": [{"name": "a"}], "dryrun": true}`:                                  `config: unknown key "dryrun"`,
		`{"rules": [{"disk": {}, "clear_after": "1m"}]}`:                              `config.rules[1]: unknown key "clear_after"`,
		`{"rules": [{"name": "a"}], "budgets": {"b": {"windows": [{"day": "sat"}]}}}`: `config.budgets.b.windows[1]: unknown key "day"`,
	} {
		for _, args := range [][]string{{"--set-json", "config=" + config}, {"--set-file", "config=" + k.write("taintd.yaml", config)}} {
			if output, err := k.try(k.template(args...)); err == nil || !strings.Contains(output, want) {
				t.Errorf("%s: %v\n%.400s", args, err, output)
			}
		}
	}
}

// Argo CD and Flux give the rules as values, and people as a file.
func TestEveryExampleRendersInBothForms(t *testing.T) {
	k := newKit(t)
	examples, _ := filepath.Glob(tools.Path("examples/*.yaml")) // the pattern is valid
	guarded := k.write("guarded.yaml", k.read(tools.Path("examples/patch-night.yaml"))+"controlPlane: {maxNodes: 2}\n")
	for _, example := range append(examples, guarded) {
		values := k.write("values.yaml", "config:\n  "+strings.ReplaceAll(k.read(example), "\n", "\n  "))
		asValues, asFile := documents(k.run(k.template("-f", values))), documents(k.run(k.template("--set-file", "config="+example)))
		validate := exec.Command(tools.Path("dist/taintd"), "validate", "--config", "-")
		validate.Stdin = strings.NewReader(strings.Join(asValues, "\n---\n"))
		if got, want := k.run(validate), k.run(exec.Command(tools.Path("dist/taintd"), "validate", "--config", example)); got != want {
			t.Errorf("%s as values is %s, and as a file %s", example, got, want)
		}
		// Only the rules' own text differs, and so its checksum.
		checksum := regexp.MustCompile(`config-checksum: .*`)
		if !slices.EqualFunc(asValues, asFile, func(a, b string) bool {
			return strings.Contains(a, "  config.yaml: |") || checksum.ReplaceAllString(a, "") == checksum.ReplaceAllString(b, "")
		}) {
			t.Errorf("%s gets other objects as values than as a file", example)
		}
	}
}

// OpenShift's restricted-v2 refuses a pod that names its user, and the hook has no right to another constraint.
func TestTheUpgradesHookNamesNoUser(t *testing.T) {
	k := newKit(t)
	hook := k.run(k.template("--is-upgrade", "-s", "templates/validate.yaml"))
	if regexp.MustCompile(`(runAsUser|runAsGroup|fsGroup|seLinuxOptions):`).MatchString(hook) || !strings.Contains(hook, "runAsNonRoot: true") {
		t.Errorf("the hook is:\n%s", hook)
	}
}

// The stand-in does what dcgmi is documented to, where persistence mode is off.
func TestTheBurnInPassesWithoutPersistenceMode(t *testing.T) {
	k := newKit(t)
	script := k.podSpec(k.read(tools.Path("examples/gpu-burn-in.yml"))).InitContainers[0].Command[2]
	const standIns = `nv-hostengine() { :; }
dcgmi() { case "$*" in *" -p software.require_persistence_mode=false"*) echo Pass;; *) echo "Warning: persistence mode is off"; return 226;; esac; }
`
	dir := t.TempDir()
	k.run(exec.Command("bash", "-ec", standIns+strings.NewReplacer("/tmp/", dir+"/", "/dev/termination-log", dir+"/message").Replace(script)))
}

// Each is rendered, and then found again in what was rendered.
func TestWhatAReleaseAcceptsStillRenders(t *testing.T) {
	k := newKit(t)
	const head = "apiVersion: taintd.io/v1\nkind: Config\n"
	for _, release := range tools.Releases {
		configs, _ := filepath.Glob(release.Path("examples/*.yaml"))
		for _, typed := range []string{
			"\ufeff---\r\n" + strings.ReplaceAll(head+"rules:\n  name: a\n  disk:\n", "\n", "\r\n"),
			head + "rules:\n\u00a0\u00a0- name: a\n\u00a0\u00a0\u00a0\u00a0disk: {minFree: 5%}\n",
			head + "budgets: {on: {maxNodes: 1}, 7: {maxNodes: 1}}\nrules: [&a {name: a, gpu: , taint: {key: k, effect: NoSchedule}, budget: on}, {<<: *a, name: b}]",
		} {
			configs = append(configs, k.write("taintd.yaml", typed))
		}
		for _, config := range configs {
			k.run(exec.Command(tools.LastRelease().Binary(), "validate", "--config", config))
			validate := exec.Command(tools.Path("dist/taintd"), "validate", "--config", "-")
			validate.Stdin = strings.NewReader(k.run(k.template("--set-file", "config="+config)))
			k.run(validate)
		}
		// CHANGELOG.md names the one default that has changed.
		same := []string{"--set", "maxUnavailable=1"}
		if with, without := k.run(k.template(append(same, "-f", release.Path("deploy/chart/values.yaml"))...)), k.run(k.template(same...)); with != without {
			t.Errorf("the values of release %s change what is rendered", release)
		}
	}
}

// Helm takes null for "remove this key", wherever it merges values.
func TestAKeyWithNoValueIsRefusedAsAValueToo(t *testing.T) {
	k := newKit(t)
	const rules = "config:\n  rules:\n  - {name: a, taint: a:NoSchedule, budget: b, disk: }\n  budgets:\n    b:\n      maxNodes: 1\n"
	values, other := k.write("values.yaml", rules+"      windows:\n      # - {days: sat}\n"), k.write("other.yaml", "config: {budgets: {b: {settle: 1m}}}")
	for _, args := range [][]string{{"-f", values}, {"-f", values, "-f", other}, {"-f", other, "-f", values}, {"-f", values, "--set", "config.dryRun=false"}} {
		if output, err := k.try(k.template(args...)); err == nil || !strings.Contains(output, "windows") || !strings.Contains(output, "no value") {
			t.Errorf("with %d arguments: %v: %.300s", len(args), err, output)
		}
	}
	if rendered := k.run(k.template("-f", k.write("values.yaml", rules))); !strings.Contains(rendered, "disk:") {
		t.Error("the probe with its defaults is lost")
	}
}
