package config

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/taintd/taintd/pkg/health"
)

// This file knows the settings that are valid, and would fire a rule on every healthy node.
// Each function returns the warning, or "". They matter only where the rule has a taint.

var (
	// alwaysActive are so on every node that works.
	alwaysActive = []string{
		"kubelet.service", "containerd.service", "crio.service", "docker.service", "k3s.service", "k3s-agent.service",
		"rke2-server.service", "rke2-agent.service", "k0scontroller.service", "k0sworker.service", "snap.microk8s.daemon-kubelite.service",
		"basic.target", "default.target", "local-fs.target", "multi-user.target", "network.target", "sysinit.target",
	}
	seldomActive = []string{"maintenance.target", "rescue.target", "emergency.target"}
	// healthyConditions are the kubelet's own, with the status that they should have.
	healthyConditions = map[string]string{
		"Ready": "True", "MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False", "NetworkUnavailable": "False",
	}
)

// systemdWarning is told whether the file says when. A service of one's own that marks maintenance is meant if it does.
func systemdWarning(o health.SystemdOptions, saysWhen bool) string {
	for _, unit := range o.Units {
		switch {
		case o.When == health.UnitActive && (slices.Contains(alwaysActive, unit) || !saysWhen && !strings.HasSuffix(unit, ".target")):
			return fmt.Sprintf("fires while %s is active, as it may be on every healthy node; add when: inactive or failed, or say when: active", unit)
		case o.When == health.UnitInactive && slices.Contains(seldomActive, unit):
			return fmt.Sprintf("fires while %s is inactive, as it is on every healthy node; leave out when", unit)
		}
	}
	return ""
}

func conditionWarning(o health.ConditionOptions) string {
	if healthyConditions[o.Type] != o.Status {
		return ""
	}
	return fmt.Sprintf("fires while %s is %s, as it is on every healthy node; give another status", o.Type, o.Status)
}

func diskWarning(o health.DiskOptions) string {
	if share := max(o.MinFree.Percent, o.MinFreeInodes); share > 50 {
		return fmt.Sprintf("fires once %g%% is used, since %g%% is what must stay free; you may mean %[1]g%%", 100-share, share)
	}
	return ""
}

func fileWarning(o health.FilesOptions) string {
	for _, path := range slices.Concat(o.Paths, o.Globs) {
		if o.Missing && strings.Contains(path, "run/reboot-") {
			return fmt.Sprintf("fires while %s is missing, as it is on every node that needs no reboot; leave out when", path)
		}
	}
	return ""
}

// sharedServerWarning is for a network probe, whose address and other texts may each name the node.
func sharedServerWarning(address string, others ...string) string {
	if variable.MatchString(address + strings.Join(others, " ")) {
		return ""
	}
	if u, err := url.Parse(address); err == nil && slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, u.Hostname()) {
		return "asks the agent's own pod, unless that has hostNetwork; for the node, write " + nodeIP
	}
	return fmt.Sprintf("asks the same for every node, so all would fire at once; use %s or %s", nodeIP, nodeName)
}
