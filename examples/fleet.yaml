# yaml-language-server: $schema=../deploy/config.schema.json
# A whole fleet: patching, people's maintenance and GPU faults, which take a rack's
# nodes in turn. Control-plane nodes go one at a time by themselves.
#
# Install it with the Helm chart, which derives all that it needs. Give the GPU
# Operator the tolerations in gpu-operator-values.yml first.
apiVersion: taintd.io/v1
kind: Config
startupTaint: taintd.io/starting:NoSchedule
budgets:
  patch:
    maxNodes: 1
    per: example.com/rack
    maxTotal: 5%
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
  gpu: {maxNodes: 5%, settle: 5m}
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
    nodeSelector: example.com/gpu=true
    taint: taintd.io/xid=true:NoSchedule
    annotations: *keep-the-node
    drain: {honorDoNotDisrupt: true, waitAtMost: 30m, ignoreTerminatingAfter: 5m}
    reboot: true
    budget: gpu
  - name: gpu
    gpu: {vendors: [nvidia]}
    nodeSelector: example.com/gpu=true
    taint: taintd.io/gpu=unhealthy:NoSchedule
    for: 30s
    clearAfter: 2m
    budget: gpu

  # These two also say whether a node has come back well.
  - name: disk
    disk: {}
    taint: taintd.io/disk=unhealthy:NoSchedule
    for: 30s
    clearAfter: 2m
    budget: disk
  - name: runtime
    systemd: {units: [containerd.service, kubelet.service], when: inactive}
