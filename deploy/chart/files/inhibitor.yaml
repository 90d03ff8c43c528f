# This alert only keeps a node's own alerts quiet while taintd reboots it. Load it beside
# alerts.yaml, and only together with the route and the inhibit rule of alertmanager.yaml.
groups:
  - name: taintd-inhibitor
    rules:
      # It ends when the reboot counts as stuck. Otherwise it outlasts the reboot by
      # three minutes, in which the node's other alerts resolve.
      - alert: TaintdRebootInhibitor
        expr: >-
          max by (node) (last_over_time(taintd:trouble:due{trouble="reboot"}[3m])) > time()
        labels: {severity: none, namespace: taintd}
        annotations:
          summary: 'taintd reboots {{ $labels.node }}'
