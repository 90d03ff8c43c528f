apiVersion: taintd.io/v1
kind: Config
startupTaint: taintd.io/starting:NoSchedule
budgets:
  disk: {maxNodes: 10%}
  gpu: {maxNodes: 10%}
rules:
  - name: maintenance
    systemd: {units: [maintenance.target, rescue.target, emergency.target]}
    taint: maintenance=true:NoExecute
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
