# yaml-language-server: $schema=../deploy/config.schema.json
# Patches and maintenance beside Rook's Ceph. Label the nodes that run its OSDs and monitors
# example.com/storage=true. Prometheus must scrape Ceph's manager.
# docs/storage.md explains the gates. Install it with the Helm chart.
apiVersion: taintd.io/v1
kind: Config
protect:
  - nodeSelector: example.com/storage=true
    # Every placement group has all its copies. Without the series, the gates stay closed.
    beforeDrain:
      - prometheus:
          url: &prometheus http://prometheus.monitoring:9090
          query: sum(ceph_pg_total) - sum(ceph_pg_clean) > 0 or absent(ceph_pg_total) or absent(ceph_pg_clean)
      - &no-error
        prometheus:
          url: *prometheus
          query: ceph_health_status == 2 or absent(ceph_health_status)
    # The drain itself brings a warning, so only an error counts.
    beforeReboot: [*no-error]
budgets:
  # One for both rules, since two nodes could read the same clean answer.
  storage:
    maxNodes: 1
    countUnavailable: true
    # Longer than Prometheus takes to see what the last node has done to Ceph.
    settle: 5m
rules:
  - name: patch
    file: {path: /run/reboot-required}
    severity: info
    taint: taintd.io/patch=true:NoSchedule
    annotations: &keep-the-node
      cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"
      karpenter.sh/do-not-disrupt: "true"
    # Rook holds off a rebalance for 30 minutes after the cordon.
    drain: {giveUpAfter: 20m}
    reboot: true
    budget: storage
  - name: maintenance
    systemd: {units: [maintenance.target]}
    taint: maintenance=true:NoSchedule
    annotations: *keep-the-node
    drain: true
    budget: storage
