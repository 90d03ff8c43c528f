# yaml-language-server: $schema=../deploy/config.schema.json
# Upgrades every node from Debian 12 to Debian 13: a canary first, and then two at a time.
# Each is drained, upgraded by a pod, and rebooted. docs/rollouts.md goes through it.
#
# First apply os-upgrade-task.yml, and label a node example.com/pool=canary. Install this
# with the Helm chart, which derives all that it needs.
apiVersion: taintd.io/v1
kind: Config
budgets:
  upgrade:
    maxNodes: 2
    countUnavailable: true
    settle: 5m
    waves:
      - {name: canary, nodeSelector: example.com/pool=canary, maxNodes: 1, soak: 1h}
rules:
  - name: upgrade
    # It names the version to leave, so that it never fires on another distribution.
    file: {path: /usr/lib/os-release, matches: VERSION_CODENAME=bookworm}
    planned: true # a file's content would otherwise be a fault
    severity: info
    taint: taintd.io/upgrade=true:NoSchedule
    annotations:
      cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"
      karpenter.sh/do-not-disrupt: "true"
    drain: {giveUpAfter: 1h}
    task: {label: example.com/upgrade=true, namespace: upgrade, selector: app=os-upgrade, timeout: 1h}
    reboot: true
    budget: upgrade

  # These two say whether a node has come back well.
  - name: disk
    disk: {}
  - name: runtime
    systemd: {units: [containerd.service, kubelet.service], when: inactive}
