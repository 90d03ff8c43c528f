# yaml-language-server: $schema=../deploy/config.schema.json
# Patches and maintenance beside Longhorn, whose volumes may be on any node. Prometheus must
# scrape all its managers. docs/storage.md explains the gates. Install it with the Helm chart.
apiVersion: taintd.io/v1
kind: Config
protect:
  # Up to Longhorn 1.10, the metric is 2 for a degraded volume and 3 for a faulted one.
  # From 1.11 it has a series for each state. Each query reads both, and stays closed with neither.
  - beforeDrain:
      - prometheus:
          url: &prometheus http://prometheus.monitoring:9090
          query: >-
            longhorn_volume_robustness{state=""} >= 2 or longhorn_volume_robustness{state=~"degraded|faulted"} == 1
            or absent(longhorn_volume_robustness)
      # A manager that is down hides its volumes.
      - &all-managers
        prometheus:
          url: *prometheus
          query: >-
            count(count by (node) (longhorn_node_status)) < max(longhorn_node_count_total)
            or absent(longhorn_node_status) or absent(longhorn_node_count_total)
    # The drain itself degrades the volumes that have a replica on the node.
    beforeReboot:
      - prometheus:
          url: *prometheus
          query: >-
            longhorn_volume_robustness{state=""} == 3 or longhorn_volume_robustness{state="faulted"} == 1
            or absent(longhorn_volume_robustness)
      - *all-managers
budgets:
  # One for both rules, since two nodes could read the same clean answer.
  storage:
    maxNodes: 1
    countUnavailable: true
    # Longer than Prometheus takes to see what the last node has done to the volumes.
    settle: 5m
rules:
  - name: patch
    file: {path: /run/reboot-required}
    severity: info
    taint: taintd.io/patch=true:NoSchedule
    annotations: &keep-the-node
      cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"
      karpenter.sh/do-not-disrupt: "true"
    drain: {giveUpAfter: 1h}
    reboot: true
    budget: storage
  - name: maintenance
    systemd: {units: [maintenance.target]}
    taint: maintenance=true:NoSchedule
    annotations: *keep-the-node
    drain: true
    budget: storage
