# yaml-language-server: $schema=../deploy/config.schema.json
# Storage nodes. It needs deploy/drain.yaml and deploy/kernel-log.patch.yaml;
# the Helm chart adds both by itself.
apiVersion: taintd.io/v1
kind: Config
startupTaint: taintd.io/starting:NoSchedule
budgets:
  # One at a time, so that replicated data stays available.
  maintenance: {maxNodes: 1}
  disk: {maxNodes: 1, per: topology.kubernetes.io/zone}
rules:
  - name: maintenance
    systemd: {units: [maintenance.target]}
    taint: maintenance=true:NoSchedule
    drain: true
    cordon: true # operators such as Rook watch for it
    budget: maintenance

  - name: system-disk
    disk: {}
    taint: &unhealthy taintd.io/disk=unhealthy:NoSchedule
    for: 30s
    clearAfter: 2m
    budget: disk
  - name: data-disks
    disk: {paths: [/mnt/data0, /mnt/data1], mounted: true, minFree: 100Gi}
    nodeSelector: example.com/storage=true
    taint: *unhealthy
    for: 30s
    clearAfter: 2m
    budget: disk
  - name: kernel
    kernelLog: {presets: [disk, hardware]}
    taint: *unhealthy
    budget: disk
