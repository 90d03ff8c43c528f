# Maintenance is somebody's intent, so the rule named "maintenance" raises only
# TaintdMaintenanceForgotten. Give other such rules severity: info.
groups:
  - name: taintd
    rules:
      - alert: TaintdFault
        expr: >-
          max by (node, rule) (taintd_rule_state{severity="warning", state="firing", rule!="maintenance"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Rule {{ $labels.rule }} is firing on {{ $labels.node }}'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdfault
      - alert: TaintdNodeHeld
        expr: >-
          max by (node, rule) (taintd_rule_state{severity="warning", state="held", rule!="maintenance"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'Rule {{ $labels.rule }} fires on {{ $labels.node }}, which still takes pods because its budget is full'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdnodeheld
      - alert: TaintdProbeUnknown
        expr: >-
          max by (node, rule) (taintd_probe_unknown) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: 'The probe of rule {{ $labels.rule }} cannot tell on {{ $labels.node }}'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdprobeunknown
      - alert: TaintdTaintNotApplied
        expr: >-
          max by (node, key, effect) (taintd_taint_desired != bool taintd_taint_applied) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'Taint {{ $labels.key }}:{{ $labels.effect }} on {{ $labels.node }} is not as the agent wants it'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdtaintnotapplied
      - alert: TaintdDrainStuck
        expr: >-
          max by (node, rule) (taintd_drain_pods_remaining) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: 'The drain of {{ $labels.node }} still waits for {{ $value }} pods'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintddrainstuck
      - alert: TaintdMaintenanceForgotten
        expr: >-
          max by (node) (taintd_rule_state{rule="maintenance", state="firing"}) == 1
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.node }} has been in maintenance for a day'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdmaintenanceforgotten
      # The second line needs kube-state-metrics, and finds nodes that have no pod at all.
      - alert: TaintdAgentMissing
        expr: >-
          max by (node) (up{job="taintd"}) == 0
          or (max by (node) (kube_node_info) unless on (node) up{job="taintd"})
          or absent(up{job="taintd"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'No taintd agent answers on {{ or $labels.node "any node" }}'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdagentmissing
