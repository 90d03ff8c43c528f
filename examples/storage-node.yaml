# yaml-language-server: $schema=../deploy/config.schema.json
# Storage nodes with software RAID. It needs deploy/drain.yaml and deploy/kernel-log.patch.yaml;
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

  # This counts an array's missing members, until a rebuild has ended.
  - name: raid
    file: {paths: ["/sys/block/md*/md/degraded"], notMatches: "^0$"}
    taint: *unhealthy
    for: 30s
    budget: disk
  # A controller is "resetting" for a moment after a timeout.
  - name: nvme
    file: {paths: ["/sys/class/nvme/nvme*/state"], notMatches: "^live$"}
    taint: *unhealthy
    for: 2m
    budget: disk
  - name: network
    link: {interfaces: ["bond*"], flaps: 3, within: 1h}
    taint: *unhealthy
    for: 30s
    clearAfter: 2m
    budget: disk

  # These only report.
  - name: bond-members
    link: {interfaces: ["en*"]}
    for: 1m
  - name: corrected-memory
    file: {paths: ["/sys/devices/system/edac/mc/mc*/ce_count"], matches: '^\d{3,}$'} # 100 or more
    interval: 5m
  - name: io-errors
    kernelLog: {presets: [hang, media], patterns: ["^Buffer I/O error"], count: 1, within: 1h}
