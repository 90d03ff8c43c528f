rule_files: [alerts.yaml]
tests:
  - name: a fault alerts; maintenance, info rules and healthy nodes do not
    interval: 1m
    input_series:
      - {series: 'taintd_rule_state{node="a", rule="disk", severity="warning", state="firing"}', values: 1+0x10}
      - {series: 'taintd_rule_state{node="b", rule="disk", severity="warning", state="firing"}', values: 0+0x10}
      - {series: 'taintd_rule_state{node="b", rule="maintenance", severity="warning", state="firing"}', values: 1+0x10}
      - {series: 'taintd_rule_state{node="b", rule="dedicated", severity="info", state="firing"}', values: 1+0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: TaintdFault}
      - eval_time: 6m
        alertname: TaintdFault
        exp_alerts:
          - exp_labels: {node: a, rule: disk, severity: warning}
            exp_annotations:
              summary: 'Rule disk is firing on a'
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdfault
  - name: a held fault alerts; a queue for maintenance does not
    interval: 1m
    input_series:
      - {series: 'taintd_rule_state{node="a", rule="gpu", severity="warning", state="held"}', values: 1+0x10}
      - {series: 'taintd_rule_state{node="b", rule="maintenance", severity="warning", state="held"}', values: 1+0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: TaintdNodeHeld}
      - eval_time: 6m
        alertname: TaintdNodeHeld
        exp_alerts:
          - exp_labels: {node: a, rule: gpu, severity: critical}
            exp_annotations:
              summary: 'Rule gpu fires on a, which still takes pods because its budget is full'
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdnodeheld
  - name: only a probe that stays unknown alerts
    interval: 1m
    input_series:
      - {series: 'taintd_probe_unknown{node="a", rule="gpu"}', values: 1+0x40}
      - {series: 'taintd_probe_unknown{node="b", rule="gpu"}', values: 1+0x20 0 1+0x18}
    alert_rule_test:
      - {eval_time: 29m, alertname: TaintdProbeUnknown}
      - eval_time: 31m
        alertname: TaintdProbeUnknown
        exp_alerts:
          - exp_labels: {node: a, rule: gpu, severity: warning}
            exp_annotations:
              summary: 'The probe of rule gpu cannot tell on a'
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdprobeunknown
  - name: a taint that is missing or stuck alerts
    interval: 1m
    input_series:
      - {series: 'taintd_taint_desired{node="a", key="k", effect="NoExecute"}', values: 1+0x10}
      - {series: 'taintd_taint_applied{node="a", key="k", effect="NoExecute"}', values: 0+0x10}
      - {series: 'taintd_taint_desired{node="b", key="k", effect="NoExecute"}', values: 0+0x10}
      - {series: 'taintd_taint_applied{node="b", key="k", effect="NoExecute"}', values: 1+0x10}
      - {series: 'taintd_taint_desired{node="c", key="k", effect="NoExecute"}', values: 1+0x10}
      - {series: 'taintd_taint_applied{node="c", key="k", effect="NoExecute"}', values: 1+0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: TaintdTaintNotApplied}
      - eval_time: 6m
        alertname: TaintdTaintNotApplied
        exp_alerts:
          - exp_labels: {node: a, key: k, effect: NoExecute, severity: critical}
            exp_annotations:
              summary: 'Taint k:NoExecute on a is not as the agent wants it'
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdtaintnotapplied
          - exp_labels: {node: b, key: k, effect: NoExecute, severity: critical}
            exp_annotations:
              summary: 'Taint k:NoExecute on b is not as the agent wants it'
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdtaintnotapplied
  - name: only a drain that does not end alerts
    interval: 1m
    input_series:
      - {series: 'taintd_drain_pods_remaining{node="a", rule="maintenance"}', values: 2+0x40}
      - {series: 'taintd_drain_pods_remaining{node="b", rule="maintenance"}', values: 5+0x20 0+0x19}
    alert_rule_test:
      - {eval_time: 29m, alertname: TaintdDrainStuck}
      - eval_time: 31m
        alertname: TaintdDrainStuck
        exp_alerts:
          - exp_labels: {node: a, rule: maintenance, severity: warning}
            exp_annotations:
              summary: 'The drain of a still waits for 2 pods'
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintddrainstuck
  - name: maintenance alerts after a day
    interval: 1m
    input_series:
      - {series: 'taintd_rule_state{node="a", rule="maintenance", severity="warning", state="firing"}', values: 1+0x1500}
    alert_rule_test:
      - {eval_time: 23h, alertname: TaintdMaintenanceForgotten}
      - eval_time: 24h5m
        alertname: TaintdMaintenanceForgotten
        exp_alerts:
          - exp_labels: {node: a, severity: warning}
            exp_annotations:
              summary: 'a has been in maintenance for a day'
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdmaintenanceforgotten
  - name: an agent that is down, and a node with none
    interval: 1m
    input_series:
      - {series: 'up{job="taintd", node="a"}', values: 1+0x20}
      - {series: 'up{job="taintd", node="b"}', values: 0+0x20}
      - {series: 'kube_node_info{node="a"}', values: 1+0x20}
      - {series: 'kube_node_info{node="c"}', values: 1+0x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: TaintdAgentMissing}
      - eval_time: 16m
        alertname: TaintdAgentMissing
        exp_alerts:
          - exp_labels: {node: b, severity: warning}
            exp_annotations:
              summary: 'No taintd agent answers on b'
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdagentmissing
          - exp_labels: {node: c, severity: warning}
            exp_annotations:
              summary: 'No taintd agent answers on c'
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdagentmissing
  - name: no agent at all
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1+0x20}
    alert_rule_test:
      - eval_time: 16m
        alertname: TaintdAgentMissing
        exp_alerts:
          - exp_labels: {job: taintd, severity: warning}
            exp_annotations:
              summary: 'No taintd agent answers on any node'
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdagentmissing
