# yaml-language-server: $schema=../deploy/config.schema.json
# A first trial. The agents say what these rules would do, and do none of it.
# Take the line with dryRun away to enforce them.
apiVersion: taintd.io/v1
kind: Config
dryRun: true
budgets:
  maintenance: {maxNodes: 1}
  disk: {maxNodes: 10%}
  gpu: {maxNodes: 1} # for a percentage, have its rules select the GPU nodes
rules:
  - name: maintenance
    systemd: {units: [maintenance.target]}
    taint: maintenance=true:NoSchedule
    drain: true
    budget: maintenance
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
