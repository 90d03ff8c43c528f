#!/bin/sh
# Writes the files that are derived from others: manifests.sh HELM OUT.
# With OUT=deploy it updates the tree; a test compares another OUT with it.
set -eu
helm=$1 out=$2

mkdir -p "$out/chart/files"
cp internal/config/default.yaml deploy/monitoring/alerts.yaml deploy/monitoring/notices.yaml deploy/monitoring/inhibitor.yaml deploy/monitoring/dashboard.json "$out/chart/files"

render() {
	rendered=$("$helm" template taintd deploy/chart --namespace taintd --kube-version 1.34.0 "$@")
	echo '# "make manifests" generates this file from deploy/chart. Your own copy is yours to edit.'
	printf '%s\n' "$rendered" | sed -e '/^# Source:/d' -e '/^$/d'
}

{
	echo '# A whole install of taintd: kubectl apply -f daemonset.yaml'
	render --set createNamespace=true -s templates/namespace.yaml -s templates/config.yaml \
		-s templates/policy.yaml -s templates/rbac.yaml -s templates/people.yaml -s templates/quota.yaml -s templates/flow.yaml -s templates/daemonset.yaml
} >"$out/daemonset.yaml"

{
	echo '# The rights for rules with drain, cordon or reboot: kubectl apply -f drain.yaml'
	render --set-json 'config={"rules":[{"drain":true,"cordon":true,"reboot":true}]}' -s templates/drain.yaml
} >"$out/drain.yaml"
