# yaml-language-server: $schema=../deploy/config.schema.json
# Maintenance that honours PodDisruptionBudgets, one node of each rack at a time.
# It needs the rights in deploy/drain.yaml.
apiVersion: taintd.io/v1
kind: Config
startupTaint: taintd.io/starting:NoSchedule
budgets:
  maintenance: {maxNodes: 1, per: example.com/rack}
  disk: {maxNodes: 10%}
  gpu: {maxNodes: 1} # for a percentage, have its rules select the GPU nodes
rules:
  - name: maintenance
    systemd: {units: [maintenance.target]}
    taint: maintenance=true:NoSchedule
    drain: true
    budget: maintenance
    # A deadline. It adds NoExecute, which bypasses disruption budgets.
    # evictAfter: 2h
  # A host in rescue mode has no kubelet, so there is nothing to be gentle about.
  - name: rescue
    systemd: {units: [rescue.target, emergency.target]}
    taint: taintd.io/rescue=true:NoExecute # deletes pods at once, and bypasses disruption budgets
  - name: disk
    disk: {}
    taint: taintd.io/disk=unhealthy:NoSchedule
    for: 30s
    clearAfter: 2m
    budget: disk
  - name: gpu
    gpu: {}
    taint: taintd.io/gpu=unhealthy:NoSchedule
    for: 30s
    clearAfter: 2m
    budget: gpu
