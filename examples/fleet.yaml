# yaml-language-server: $schema=../deploy/config.schema.json
# A whole fleet: a patch night in waves, people's maintenance, GPU repair and parking.
# Control-plane nodes go one at a time by themselves. docs/rollouts.md goes through it.
#
# First label each node with its rack, its pool and example.com/gpu=true if it has GPUs.
# For those, apply gpu-burn-in.yml, and give the GPU Operator gpu-operator-values.yml.
# Install this with the Helm chart, which derives all that it needs.
apiVersion: taintd.io/v1
kind: Config
startupTaint: taintd.io/starting:NoSchedule
budgets:
  patch:
    # A rack at a time, and a quarter of it at once.
    maxNodes: 25%
    per: example.com/rack
    maxGroups: 1
    maxTotal: 5%
    # The nodes that no wave selects go last. For Rook or Longhorn, add the protect of its example.
    waves:
      - {name: canary, nodeSelector: example.com/pool=canary, maxNodes: 1, soak: 1h}
      - {name: general, nodeSelector: example.com/pool=general}
      - {name: storage, nodeSelector: example.com/pool=storage, maxNodes: 1}
    # It yields to a rack mate that is in maintenance, or that a fault has taken.
    countUnavailable: true
    windows: [{days: [sat], weeks: [2, 4], from: "22:00", to: "04:00", timeZone: Europe/Berlin}]
    blackouts: [{from: 2026-12-20, to: 2027-01-04, timeZone: Europe/Berlin}]
    holdWhile:
      - prometheus:
          url: http://prometheus.monitoring:9090
          query: ALERTS{severity="critical",alertstate="firing",alertname!~"Taintd.*"}
      # A server that has restarted on an empty volume has forgotten its alerts.
      - prometheus:
          url: http://prometheus.monitoring:9090
          query: label_replace(absent(last_over_time(up[1h] offset 1h)), "alertname", "PrometheusIsYoung", "", "")
    settle: 5m
  # People need no window. A dead rack mate must not keep them from a repair, so it does not count.
  maintenance: {maxNodes: 1, per: example.com/rack}
  gpu: {maxNodes: 10%, settle: 5m}
  # Its own, so that nodes that wait for parts leave the slots above to others.
  retired: {maxNodes: 5%}
  disk: {maxNodes: 10%}
rules:
  - name: patch
    file: {path: /run/reboot-required}
    severity: info
    taint: taintd.io/patch=true:NoSchedule
    label: &leave-load-balancers node.kubernetes.io/exclude-from-external-load-balancers=true
    # Autoscalers would remove a node that is empty, or down.
    annotations: &keep-the-node
      cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"
      karpenter.sh/do-not-disrupt: "true"
    drain: {delay: 3m, honorDoNotDisrupt: true, ignoreTerminatingAfter: 5m, giveUpAfter: 1h}
    reboot: true
    budget: patch

  - name: maintenance
    systemd: {units: [maintenance.target]}
    taint: maintenance=true:NoSchedule
    label: *leave-load-balancers
    annotations: *keep-the-node
    drain: {delay: 3m}
    budget: maintenance

  # A reboot cures many of these. Jobs that ask to be left alone get half an hour to save their work.
  - name: xid
    kernelLog: {presets: [xid]}
    nodeSelector: &gpu-nodes example.com/gpu=true
    taint: taintd.io/xid=true:NoSchedule
    annotations: *keep-the-node
    drain: {honorDoNotDisrupt: true, waitAtMost: 30m, ignoreTerminatingAfter: 5m}
    reboot: true
    verify: &burn-in {label: example.com/burn-in=true, namespace: burn-in, selector: app=gpu-burn}
    budget: gpu
  - name: gpu
    gpu: {vendors: [nvidia]}
    nodeSelector: *gpu-nodes
    taint: taintd.io/gpu=unhealthy:NoSchedule
    for: 30s
    clearAfter: 2m
    budget: gpu
  - name: lemon
    retire: {rules: [xid, gpu], faults: 3, within: 30d}
    nodeSelector: *gpu-nodes
    taint: taintd.io/retired=true:NoSchedule
    label: example.com/rma=true
    annotations: *keep-the-node
    drain: true
    verify: *burn-in # after taintd reset
    budget: retired

  # taintd maintenance start NODE --rule parked --reason "waits for a riser"
  - name: parked
    manual: {}
    taint: taintd.io/parked=true:NoSchedule
    annotations: *keep-the-node
    drain: true

  # These two also say whether a node has come back well.
  - name: disk
    disk: {}
    taint: taintd.io/disk=unhealthy:NoSchedule
    for: 30s
    clearAfter: 2m
    budget: disk
  - name: runtime
    systemd: {units: [containerd.service, kubelet.service], when: inactive}
