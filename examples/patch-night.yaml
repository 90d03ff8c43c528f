# yaml-language-server: $schema=../deploy/config.schema.json
# Patch night: on Saturday, every node that wants a reboot gets one, a few of each
# rack at a time. docs/maintenance.md explains it.
#
# The Helm chart derives all that it needs. With the plain manifest, apply
# deploy/drain.yaml and deploy/reboot.patch.yaml, and add the keys of the label and the
# annotations to the allow-list.
apiVersion: taintd.io/v1
kind: Config
startupTaint: taintd.io/starting:NoSchedule
budgets:
  patch:
    maxNodes: 1
    per: example.com/rack
    maxTotal: 5
    countUnavailable: true
    windows: [{days: [sat], from: "22:00", to: "04:00", timeZone: Europe/Berlin}]
    holdWhile:
      - prometheus:
          url: http://prometheus.monitoring:9090
          query: ALERTS{severity="critical",alertstate="firing",alertname!~"Taintd.*"}
      # A server that has restarted on an empty volume has forgotten its alerts.
      - prometheus:
          url: http://prometheus.monitoring:9090
          query: label_replace(absent(last_over_time(up[1h] offset 1h)), "alertname", "PrometheusIsYoung", "", "")
    # A node that comes back sick keeps its slot, so a bad patch stops the rest.
    settle: 5m
  # People need no window.
  maintenance: {maxNodes: 1, per: example.com/rack}
  disk: {maxNodes: 10%}
rules:
  - name: patch
    file: {path: /run/reboot-required}
    severity: info
    taint: taintd.io/patch=true:NoSchedule
    label: &leave-load-balancers node.kubernetes.io/exclude-from-external-load-balancers=true
    # Autoscalers would remove a node that is empty, or down.
    annotations:
      cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"
      karpenter.sh/do-not-disrupt: "true"
    # A cloud's load balancer takes minutes to act on that label.
    drain: {delay: 3m, honorDoNotDisrupt: true, ignoreTerminatingAfter: 5m, giveUpAfter: 1h}
    reboot: true
    budget: patch

  - name: maintenance
    systemd: {units: [maintenance.target]}
    taint: maintenance=true:NoSchedule
    label: *leave-load-balancers
    drain: true
    budget: maintenance

  # These two say whether a node has come back well.
  - name: disk
    disk: {}
    taint: taintd.io/disk=unhealthy:NoSchedule
    for: 30s
    clearAfter: 2m
    budget: disk
  - name: runtime
    systemd: {units: [containerd.service, kubelet.service], when: inactive}
