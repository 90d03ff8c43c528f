rule_files: [alerts.yaml, notices.yaml, inhibitor.yaml]
evaluation_interval: 30s
tests:
  - name: a fault alerts; planned work, info rules and healthy nodes do not
    interval: 1m
    input_series:
      - {series: 'up{job="taintd", node="a"}', values: 1+0x10}
      - {series: 'up{job="taintd", node="b"}', values: 1+0x10}
      - {series: 'up{job="taintd", node="c"}', values: 1+0x10}
      - {series: 'taintd_rule_state{node="a", rule="disk", severity="warning", state="firing"}', values: 1+0x10}
      - {series: 'taintd_rule_info{node="a", rule="disk", kind="fault", budget="", reboots="false"}', values: 1+0x10}
      - {series: 'taintd_rule_state{node="b", rule="disk", severity="warning", state="firing"}', values: 0+0x10}
      - {series: 'taintd_rule_state{node="b", rule="patch", severity="warning", state="firing"}', values: 1+0x10}
      - {series: 'taintd_rule_info{node="b", rule="patch", kind="work", budget="", reboots="false"}', values: 1+0x10}
      - {series: 'taintd_rule_state{node="b", rule="note", severity="info", state="firing"}', values: 1+0x10}
      - {series: 'taintd_rule_info{node="b", rule="note", kind="fault", budget="", reboots="false"}', values: 1+0x10}
      - {series: 'taintd_rule_state{node="c", rule="maintenance", severity="warning", state="firing"}', values: 1+0x10}
      - {series: 'taintd_rule_info{node="c", rule="maintenance", kind="work", budget="", reboots="false"}', values: 1+0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: TaintdFault}
      - eval_time: 6m
        alertname: TaintdFault
        exp_alerts:
          - exp_labels: {node: a, rule: disk, severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'Rule disk is firing on a'
              command: taintd status a
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdfault
  - name: a fault rule alerts whatever its name
    interval: 1m
    input_series:
      - {series: 'up{job="taintd", node="a"}', values: 1+0x10}
      - {series: 'up{job="taintd", node="b"}', values: 1+0x10}
      - {series: 'taintd_rule_state{node="a", rule="maintenance", severity="warning", state="firing"}', values: 1+0x10}
      - {series: 'taintd_rule_state{node="a", rule="maintenance", severity="warning", state="ok"}', values: 0+0x10}
      - {series: 'taintd_rule_info{node="a", rule="maintenance", kind="fault", budget="", reboots="false"}', values: 1+0x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: TaintdFault
        exp_alerts:
          - exp_labels: {node: a, rule: maintenance, severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'Rule maintenance is firing on a'
              command: taintd status a
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdfault
  - name: a held fault alerts; a queue for planned work does not
    interval: 1m
    input_series:
      - {series: 'up{job="taintd", node="a"}', values: 1+0x10}
      - {series: 'up{job="taintd", node="b"}', values: 1+0x10}
      - {series: 'taintd_rule_state{node="a", rule="gpu", severity="warning", state="held"}', values: 1+0x10}
      - {series: 'taintd_rule_info{node="a", rule="gpu", kind="fault", budget="", reboots="false"}', values: 1+0x10}
      - {series: 'taintd_rule_state{node="b", rule="patch", severity="warning", state="held"}', values: 1+0x10}
      - {series: 'taintd_rule_info{node="b", rule="patch", kind="work", budget="", reboots="false"}', values: 1+0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: TaintdNodeHeld}
      - eval_time: 6m
        alertname: TaintdNodeHeld
        exp_alerts:
          - exp_labels: {node: a, rule: gpu, severity: critical, namespace: taintd}
            exp_annotations:
              summary: 'Rule gpu fires on a, where its taint has to wait and pods still arrive'
              command: taintd status a
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdnodeheld
  - name: only a probe that stays unknown alerts
    interval: 1m
    input_series:
      - {series: 'up{job="taintd", node="a"}', values: 1+0x40}
      - {series: 'up{job="taintd", node="b"}', values: 1+0x40}
      - {series: 'taintd_probe_unknown{node="a", rule="gpu"}', values: 1+0x40}
      - {series: 'taintd_probe_unknown{node="b", rule="gpu"}', values: 1+0x20 0 1+0x18}
    alert_rule_test:
      - {eval_time: 29m, alertname: TaintdProbeUnknown}
      - eval_time: 31m
        alertname: TaintdProbeUnknown
        exp_alerts:
          - exp_labels: {node: a, rule: gpu, severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'The probe of rule gpu cannot tell on a'
              command: taintd status a
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdprobeunknown
  - name: five nodes with one cause raise one alert, and leave others their own
    interval: 1m
    input_series:
      - {series: 'up{job="taintd", node="a"}', values: 1+0x40}
      - {series: 'up{job="taintd", node="b"}', values: 1+0x40}
      - {series: 'up{job="taintd", node="c"}', values: 1+0x40}
      - {series: 'up{job="taintd", node="d"}', values: 1+0x40}
      - {series: 'up{job="taintd", node="e"}', values: 1+0x40}
      - {series: 'up{job="taintd", node="f"}', values: 1+0x40}
      - {series: 'taintd_probe_unknown{node="a", rule="bus"}', values: 1+0x40}
      - {series: 'taintd_probe_unknown{node="b", rule="bus"}', values: 1+0x40}
      - {series: 'taintd_probe_unknown{node="c", rule="bus"}', values: 1+0x40}
      - {series: 'taintd_probe_unknown{node="d", rule="bus"}', values: 1+0x40}
      - {series: 'taintd_probe_unknown{node="e", rule="bus"}', values: 1+0x40}
      - {series: 'taintd_probe_unknown{node="a", rule="gpu"}', values: 1+0x40}
    alert_rule_test:
      - eval_time: 31m
        alertname: TaintdProbeUnknown
        exp_alerts:
          - exp_labels: {rule: bus, severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'The probe of rule bus cannot tell on 5 nodes'
              command: taintd status
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdprobeunknown
          - exp_labels: {node: a, rule: gpu, severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'The probe of rule gpu cannot tell on a'
              command: taintd status a
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdprobeunknown
  - name: so does a small fleet that shares it
    interval: 1m
    input_series:
      - {series: 'up{job="taintd", node="a"}', values: 1+0x20}
      - {series: 'up{job="taintd", node="b"}', values: 1+0x20}
      - {series: 'taintd_ready{node="a"}', values: 0+0x20}
      - {series: 'taintd_ready{node="b"}', values: 0+0x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: TaintdAgentNotReady}
      - eval_time: 16m
        alertname: TaintdAgentNotReady
        exp_alerts:
          - exp_labels: {severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'The taintd agent is not ready on 2 nodes'
              command: taintd status
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdagentnotready
  - name: an agent that stays unready alerts; one that starts does not
    interval: 1m
    input_series:
      - {series: 'up{job="taintd", node="a"}', values: 1+0x20}
      - {series: 'up{job="taintd", node="b"}', values: 1+0x20}
      - {series: 'taintd_ready{node="a"}', values: 0+0x20}
      - {series: 'taintd_ready{node="b"}', values: 0 0 1+0x18}
    alert_rule_test:
      - eval_time: 16m
        alertname: TaintdAgentNotReady
        exp_alerts:
          - exp_labels: {node: a, severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'The taintd agent is not ready on a'
              command: taintd status a
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdagentnotready
  - name: a taint that is missing or stuck alerts
    interval: 1m
    input_series:
      - {series: 'up{job="taintd", node="a"}', values: 1+0x10}
      - {series: 'up{job="taintd", node="b"}', values: 1+0x10}
      - {series: 'up{job="taintd", node="c"}', values: 1+0x10}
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
          - exp_labels: {node: a, key: k, effect: NoExecute, severity: critical, namespace: taintd}
            exp_annotations:
              summary: 'Taint k:NoExecute on a is not as the agent wants it'
              command: taintd status a
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdtaintnotapplied
          - exp_labels: {node: b, key: k, effect: NoExecute, severity: critical, namespace: taintd}
            exp_annotations:
              summary: 'Taint k:NoExecute on b is not as the agent wants it'
              command: taintd status b
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdtaintnotapplied
  - name: only a drain that is stuck alerts, not one that ends, is paused or waits by its policy
    interval: 1m
    input_series:
      - {series: 'up{job="taintd", node="a"}', values: 1+0x40}
      - {series: 'up{job="taintd", node="b"}', values: 1+0x40}
      - {series: 'up{job="taintd", node="c"}', values: 1+0x40}
      - {series: 'up{job="taintd", node="d"}', values: 1+0x40}
      - {series: 'taintd_drain_pods_remaining{node="a", rule="maintenance"}', values: 2+0x40}
      - {series: 'taintd_drain_pods_remaining{node="b", rule="maintenance"}', values: 5+0x20 0+0x19}
      - {series: 'taintd_drain_pods_remaining{node="c", rule="maintenance"}', values: 1+0x40}
      - {series: 'taintd_rule_waiting{node="c", rule="maintenance", reason="Paused"}', values: 1+0x40}
      - {series: 'taintd_drain_pods_remaining{node="d", rule="maintenance"}', values: 1+0x40}
      - {series: 'taintd_rule_waiting{node="d", rule="maintenance", reason="DrainWaiting"}', values: 1+0x40}
    alert_rule_test:
      - {eval_time: 29m, alertname: TaintdDrainStuck}
      - eval_time: 31m
        alertname: TaintdDrainStuck
        exp_alerts:
          - exp_labels: {node: a, rule: maintenance, severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'The drain of rule maintenance has not ended after 30 minutes on a'
              command: taintd wait a --rule maintenance --for drained --timeout 5s
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintddrainstuck
  - name: work and a pause alert after a day; a lasting state does not
    interval: 4m
    input_series:
      - {series: 'up{job="taintd", node="a"}', values: 1+0x400}
      - {series: 'up{job="taintd", node="b"}', values: 1+0x400}
      - {series: 'taintd_rule_state{node="a", rule="repair", severity="warning", state="firing"}', values: 1+0x400}
      - {series: 'taintd_rule_info{node="a", rule="repair", kind="work", budget="", reboots="false"}', values: 1+0x400}
      - {series: 'taintd_rule_state{node="b", rule="dedicated", severity="warning", state="firing"}', values: 1+0x400}
      - {series: 'taintd_rule_info{node="b", rule="dedicated", kind="state", budget="", reboots="false"}', values: 1+0x400}
      - {series: 'taintd_rule_paused{node="a", rule="x"}', values: 1+0x400}
      - {series: 'taintd_rule_paused{node="a", rule="y"}', values: 1+0x400}
      - {series: 'taintd_rule_paused{node="b", rule="x"}', values: 1+0x400}
    alert_rule_test:
      - {eval_time: 23h, alertname: TaintdMaintenanceForgotten}
      - {eval_time: 23h, alertname: TaintdPauseForgotten}
      - eval_time: 24h5m
        alertname: TaintdMaintenanceForgotten
        exp_alerts:
          - exp_labels: {node: a, rule: repair, severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'Rule repair has kept a out of service for a day'
              command: taintd report a --rule repair
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdmaintenanceforgotten
      - eval_time: 24h5m
        alertname: TaintdPauseForgotten
        exp_alerts:
          - exp_labels: {severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'taintd has been paused for a day'
              command: taintd status
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdpauseforgotten
  - name: a reboot that did not help raises that alert alone
    interval: 1m
    input_series:
      - {series: 'up{job="taintd", node="a"}', values: 1+0x10}
      - {series: 'up{job="taintd", node="b"}', values: 1+0x10}
      - {series: 'taintd_rule_state{node="a", rule="xid", severity="warning", state="firing"}', values: 1+0x10}
      - {series: 'taintd_rule_info{node="a", rule="xid", kind="fault", budget="", reboots="true"}', values: 1+0x10}
      - {series: 'taintd_rule_waiting{node="a", rule="xid", reason="RebootDidNotHelp"}', values: 1+0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: TaintdRebootDidNotHelp}
      - {eval_time: 6m, alertname: TaintdFault}
      - eval_time: 6m
        alertname: TaintdRebootDidNotHelp
        exp_alerts:
          - exp_labels: {node: a, rule: xid, severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'Rule xid still fires on a after its reboots'
              command: taintd report a --rule xid
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdrebootdidnothelp
  - name: a task and a long wait have alerts of their own
    interval: 1m
    input_series:
      - {series: 'up{job="taintd", node="a"}', values: 1+0x40}
      - {series: 'up{job="taintd", node="b"}', values: 1+0x40}
      - {series: 'up{job="taintd", node="c"}', values: 1+0x40}
      - {series: 'taintd_rule_waiting{node="a", rule="upgrade", reason="TaskFailed"}', values: 1+0x40}
      - {series: 'taintd_rule_waiting{node="b", rule="upgrade", reason="TaskRunning"}', values: 1+0x40}
      - {series: 'taintd_verify_pod_missing{node="b", rule="upgrade"}', values: 1+0x40}
      # The test's clock begins at 0. The first has then waited ten minutes less than two weeks, and the second is a fault.
      - {series: 'taintd_rule_held_since_timestamp_seconds{node="c", rule="patch"}', values: -1209000+0x40}
      - {series: 'taintd_rule_held_since_timestamp_seconds{node="c", rule="disk"}', values: -1209000+0x40}
      - {series: 'taintd_rule_info{node="c", rule="patch", kind="work"}', values: 1+0x40}
    alert_rule_test:
      - {eval_time: 29m, alertname: TaintdTaskStuck}
      - {eval_time: 35m, alertname: TaintdVerifyStuck}
      - {eval_time: 14m, alertname: TaintdTurnOverdue}
      - eval_time: 6m
        alertname: TaintdTaskFailed
        exp_alerts:
          - exp_labels: {node: a, rule: upgrade, severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'The task of rule upgrade has failed on a'
              command: taintd report a --rule upgrade
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdtaskfailed
      - eval_time: 31m
        alertname: TaintdTaskStuck
        exp_alerts:
          - exp_labels: {node: b, rule: upgrade, severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'No pod for the task of rule upgrade has come after 30 minutes to b'
              command: taintd status b
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdtaskstuck
      - eval_time: 17m
        alertname: TaintdTurnOverdue
        exp_alerts:
          - exp_labels: {node: c, rule: patch, severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'Rule patch has waited two weeks for its turn on c'
              command: taintd report c --rule patch
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdturnoverdue
  - name: each end of the repair loop raises its own alert alone
    interval: 1m
    input_series:
      - {series: 'up{job="taintd", node="a"}', values: 1+0x40}
      - {series: 'up{job="taintd", node="b"}', values: 1+0x40}
      - {series: 'up{job="taintd", node="c"}', values: 1+0x40}
      - {series: 'up{job="taintd", node="d"}', values: 1+0x40}
      - {series: 'taintd_rule_waiting{node="a", rule="xid", reason="VerifyFailed"}', values: 1+0x40}
      - {series: 'taintd_verify_pod_missing{node="b", rule="xid"}', values: 1+0x40}
      - {series: 'taintd_verify_pod_missing{node="d", rule="xid"}', values: 0+0x40}
      - {series: 'taintd_rule_waiting{node="d", rule="xid", reason="Verifying"}', values: 1+0x40}
      - {series: 'taintd_rule_state{node="c", rule="lemon", severity="warning", state="firing"}', values: 1+0x40}
      - {series: 'taintd_retire_faults{node="c", rule="lemon"}', values: 0+0x40}
      - {series: 'taintd_retire_faults{node="d", rule="lemon"}', values: 2+0x40}
      - {series: 'taintd_rule_state{node="c", rule="xid", severity="warning", state="held"}', values: 1+0x40}
      - {series: 'taintd_rule_waiting{node="c", rule="xid", reason="Retired"}', values: 1+0x40}
    alert_rule_test:
      - {eval_time: 6m, alertname: TaintdFault}
      - {eval_time: 6m, alertname: TaintdNodeHeld}
      - {eval_time: 29m, alertname: TaintdVerifyStuck}
      - eval_time: 6m
        alertname: TaintdVerifyFailed
        exp_alerts:
          - exp_labels: {node: a, rule: xid, severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'The burn-in of rule xid has failed on a'
              command: taintd report a --rule xid
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdverifyfailed
      - eval_time: 31m
        alertname: TaintdVerifyStuck
        exp_alerts:
          - exp_labels: {node: b, rule: xid, severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'No burn-in pod of rule xid has come after 30 minutes to b'
              command: taintd status b
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdverifystuck
      - eval_time: 6m
        alertname: TaintdNodeRetired
        exp_alerts:
          - exp_labels: {node: c, rule: lemon, severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'Rule lemon has retired c'
              command: taintd history c
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdnoderetired
  - name: a node that does not come back alerts, also if no scrape saw it go
    interval: 1m
    input_series:
      - {series: 'up{job="taintd", node="a"}', values: 1 1 0+0x40}
      - {series: 'taintd_rebooting{node="a"}', values: 0 1 stale}
      - {series: 'up{job="taintd", node="b"}', values: 1 1 stale}
      - {series: 'taintd_rule_state{node="b", rule="patch", severity="warning", state="firing"}', values: 1 1 stale}
      - {series: 'taintd_rule_info{node="b", rule="patch", kind="work", budget="p", reboots="true"}', values: 1 1 stale}
      - {series: 'up{job="taintd", node="c"}', values: 1 1 0+0x19 1+0x20}
      - {series: 'taintd_rebooting{node="c"}', values: 0 1 stale _x18 1 0+0x20}
      - {series: 'up{job="taintd", node="d"}', values: 1+0x45}
    alert_rule_test:
      - eval_time: 23m
        alertname: TaintdRebootInhibitor
        exp_alerts:
          - &a {exp_labels: {node: a, severity: none, namespace: taintd}, exp_annotations: {summary: taintd reboots a}}
          - &b {exp_labels: {node: b, severity: none, namespace: taintd}, exp_annotations: {summary: taintd reboots b}}
          - {exp_labels: {node: c, severity: none, namespace: taintd}, exp_annotations: {summary: taintd reboots c}}
      # The node c is back, and then the other two are stuck.
      - {eval_time: 28m, alertname: TaintdRebootInhibitor, exp_alerts: [*a, *b]}
      - {eval_time: 33m, alertname: TaintdRebootInhibitor}
      - {eval_time: 29m, alertname: TaintdRebootStuck}
      - {eval_time: 34m, alertname: TaintdAgentMissing}
      - eval_time: 34m
        alertname: TaintdRebootStuck
        exp_alerts:
          - exp_labels: {node: a, severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'A reboot has not ended after 30 minutes on a'
              command: taintd status a
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdrebootstuck
          - exp_labels: {node: b, severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'A reboot has not ended after 30 minutes on b'
              command: taintd status b
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdrebootstuck
  - name: a node that stays down goes on alerting, with no kube-state-metrics
    interval: 4m
    input_series:
      - {series: 'up{job="taintd", node="a"}', values: 1 1 stale}
      - {series: 'taintd_rebooting{node="a"}', values: 0 1 stale}
      - {series: 'up{job="taintd", node="b"}', values: 1+0x110}
    alert_rule_test:
      - eval_time: 7h
        alertname: TaintdRebootStuck
        exp_alerts: &stuck
          - exp_labels: {node: a, severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'A reboot has not ended after 30 minutes on a'
              command: taintd status a
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdrebootstuck
  - name: with it, until its Node is deleted
    interval: 4m
    input_series:
      - {series: 'up{job="taintd", node="a"}', values: 1 1 stale}
      - {series: 'taintd_rebooting{node="a"}', values: 0 1 stale}
      - {series: 'kube_node_info{node="a"}', values: 1+0x105 stale}
      - {series: 'up{job="taintd", node="b"}', values: 1+0x110}
      - {series: 'kube_node_info{node="b"}', values: 1+0x110}
    alert_rule_test:
      - {eval_time: 7h, alertname: TaintdRebootStuck, exp_alerts: *stuck}
      - {eval_time: 7h10m, alertname: TaintdRebootStuck}
  - name: an agent that is down alerts; a node in maintenance or one that is not selected does not
    interval: 1m
    input_series:
      - {series: 'up{job="taintd", node="a"}', values: 1+0x20}
      - {series: 'up{job="taintd", node="b"}', values: 0+0x20}
      - {series: 'up{job="taintd", node="c"}', values: 1 1 0+0x18}
      - {series: 'taintd_rule_state{node="c", rule="repair", severity="warning", state="firing"}', values: 1 1 stale}
      - {series: 'taintd_rule_info{node="c", rule="repair", kind="work", budget="", reboots="false"}', values: 1 1 stale}
      - {series: 'kube_node_info{node="windows"}', values: 1+0x20}
      - {series: 'kube_daemonset_status_desired_number_scheduled{daemonset="taintd"}', values: 3+0x20}
      - {series: 'kube_daemonset_status_current_number_scheduled{daemonset="taintd"}', values: 3+0x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: TaintdAgentMissing}
      - eval_time: 19m
        alertname: TaintdAgentMissing
        exp_alerts:
          - exp_labels: {node: b, severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'No taintd agent answers on b'
              command: taintd status b
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdagentmissing
  - name: a selected node with no pod
    interval: 1m
    input_series:
      - {series: 'up{job="taintd", node="a"}', values: 1+0x20}
      - {series: 'kube_daemonset_status_desired_number_scheduled{daemonset="taintd"}', values: 3+0x20}
      - {series: 'kube_daemonset_status_current_number_scheduled{daemonset="taintd"}', values: 1+0x20}
    alert_rule_test:
      - eval_time: 16m
        alertname: TaintdAgentMissing
        exp_alerts:
          - exp_labels: {daemonset: taintd, severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'No taintd agent answers on nodes that lack its pod'
              command: taintd status
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdagentmissing
  - name: no agent at all
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1+0x20}
    alert_rule_test:
      - eval_time: 16m
        alertname: TaintdAgentMissing
        exp_alerts:
          - exp_labels: {job: taintd, severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'No taintd agent answers on any node'
              command: taintd status
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdagentmissing
  - name: a rollout that stands still alerts; one that moves, or waits for its window, does not
    interval: 1m
    input_series:
      - {series: 'up{job="taintd", node="a"}', values: 1+0x70}
      - {series: 'up{job="taintd", node="b"}', values: 1+0x70}
      - {series: 'up{job="taintd", node="c"}', values: 1+0x70}
      - {series: 'taintd_rule_info{node="a", rule="patch", kind="work", budget="stuck", reboots="false"}', values: 1+0x70}
      - {series: 'taintd_rule_waiting{node="a", rule="patch", reason="BudgetExhausted"}', values: 1+0x70}
      - {series: 'taintd_rule_info{node="b", rule="patch", kind="work", budget="stuck", reboots="false"}', values: 1+0x70}
      - {series: 'taintd_rule_step_timestamp_seconds{node="b", rule="patch", step="back"}', values: 0+0x70}
      - {series: 'taintd_rule_info{node="a", rule="roll", kind="work", budget="moving", reboots="false"}', values: 1+0x70}
      - {series: 'taintd_rule_waiting{node="a", rule="roll", reason="BudgetExhausted"}', values: 1+0x70}
      - {series: 'taintd_rule_info{node="b", rule="roll", kind="work", budget="moving", reboots="false"}', values: 1+0x70}
      - {series: 'taintd_rule_step_timestamp_seconds{node="b", rule="roll", step="back"}', values: 0+0x24 1500+0x24 3000+0x20}
      - {series: 'taintd_rule_info{node="c", rule="later", kind="work", budget="shut", reboots="false"}', values: 1+0x70}
      - {series: 'taintd_rule_waiting{node="c", rule="later", reason="OutsideWindow"}', values: 1+0x70}
    alert_rule_test:
      - {eval_time: 55m, alertname: TaintdRolloutStalled}
      - eval_time: 62m
        alertname: TaintdRolloutStalled
        exp_alerts:
          - exp_labels: {budget: stuck, severity: warning, namespace: taintd}
            exp_annotations:
              summary: 'Nothing has moved for an hour in budget stuck; nodes waiting: 1'
              command: taintd status
              runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdrolloutstalled
  - name: a clean patch night raises no warning, though each node is down for 17 minutes
    interval: 1m
    input_series:
      - {series: 'up{job="taintd", node="a"}', values: 1+0x19 0+0x16 1+0x82}
      - {series: 'taintd_rule_info{node="a", rule="patch", kind="work", budget="patch", reboots="true"}', values: 1+0x9 1+0x9 stale _x16 1 1+0x81}
      - {series: 'taintd_rule_state{node="a", rule="patch", severity="warning", state="held"}', values: 1+0x9 0+0x9 stale _x16 0 0+0x81}
      - {series: 'taintd_rule_state{node="a", rule="patch", severity="warning", state="firing"}', values: 0+0x9 1+0x9 stale _x16 1 0+0x81}
      - {series: 'taintd_rule_waiting{node="a", rule="patch", reason="BudgetExhausted"}', values: 1+0x9 stale}
      - {series: 'taintd_drain_pods_remaining{node="a", rule="patch"}', values: 0+0x9 3+0x9 stale _x16 0 0+0x81}
      - {series: 'taintd_rebooting{node="a"}', values: 0+0x9 0+0x9 stale _x16 1 0+0x81}
      - {series: 'taintd_ready{node="a"}', values: 1+0x9 1+0x9 stale _x16 0 1+0x81}
      - {series: 'taintd_rule_step_timestamp_seconds{node="a", rule="patch", step="tainted"}', values: _x10 600+0x9 stale _x16 600+0x82}
      - {series: 'taintd_rule_step_timestamp_seconds{node="a", rule="patch", step="back"}', values: _x38 2280+0x81}
      - {series: 'up{job="taintd", node="b"}', values: 1+0x49 0+0x16 1+0x52}
      - {series: 'taintd_rule_info{node="b", rule="patch", kind="work", budget="patch", reboots="true"}', values: 1+0x39 1+0x9 stale _x16 1 1+0x51}
      - {series: 'taintd_rule_state{node="b", rule="patch", severity="warning", state="held"}', values: 1+0x39 0+0x9 stale _x16 0 0+0x51}
      - {series: 'taintd_rule_state{node="b", rule="patch", severity="warning", state="firing"}', values: 0+0x39 1+0x9 stale _x16 1 0+0x51}
      - {series: 'taintd_rule_waiting{node="b", rule="patch", reason="BudgetExhausted"}', values: 1+0x39 stale}
      - {series: 'taintd_drain_pods_remaining{node="b", rule="patch"}', values: 0+0x39 3+0x9 stale _x16 0 0+0x51}
      - {series: 'taintd_rebooting{node="b"}', values: 0+0x39 0+0x9 stale _x16 1 0+0x51}
      - {series: 'taintd_ready{node="b"}', values: 1+0x39 1+0x9 stale _x16 0 1+0x51}
      - {series: 'taintd_rule_step_timestamp_seconds{node="b", rule="patch", step="tainted"}', values: _x40 2400+0x9 stale _x16 2400+0x52}
      - {series: 'taintd_rule_step_timestamp_seconds{node="b", rule="patch", step="back"}', values: _x68 4080+0x51}
      - {series: 'up{job="taintd", node="c"}', values: 1+0x79 0+0x16 1+0x22}
      - {series: 'taintd_rule_info{node="c", rule="patch", kind="work", budget="patch", reboots="true"}', values: 1+0x69 1+0x9 stale _x16 1 1+0x21}
      - {series: 'taintd_rule_state{node="c", rule="patch", severity="warning", state="held"}', values: 1+0x69 0+0x9 stale _x16 0 0+0x21}
      - {series: 'taintd_rule_state{node="c", rule="patch", severity="warning", state="firing"}', values: 0+0x69 1+0x9 stale _x16 1 0+0x21}
      - {series: 'taintd_rule_waiting{node="c", rule="patch", reason="BudgetExhausted"}', values: 1+0x69 stale}
      - {series: 'taintd_drain_pods_remaining{node="c", rule="patch"}', values: 0+0x69 3+0x9 stale _x16 0 0+0x21}
      - {series: 'taintd_rebooting{node="c"}', values: 0+0x69 0+0x9 stale _x16 1 0+0x21}
      - {series: 'taintd_ready{node="c"}', values: 1+0x69 1+0x9 stale _x16 0 1+0x21}
      - {series: 'taintd_rule_step_timestamp_seconds{node="c", rule="patch", step="tainted"}', values: _x70 4200+0x9 stale _x16 4200+0x22}
      - {series: 'taintd_rule_step_timestamp_seconds{node="c", rule="patch", step="back"}', values: _x98 5880+0x21}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing", severity!="none"}[2h])
        eval_time: 119m
      - expr: count(count by (node) (count_over_time(taintd:trouble{trouble="reboot"}[2h])))
        eval_time: 119m
        exp_samples: [{labels: '{}', value: 3}]
  - name: each step is news for a quarter of an hour
    interval: 1m
    input_series:
      - {series: 'up{job="taintd", node="a"}', values: 1+0x30}
      - {series: 'taintd_rule_step_timestamp_seconds{node="a", rule="patch", step="drained"}', values: _x5 300+0x25}
      - {series: 'taintd_rule_step_timestamp_seconds{node="a", rule="patch", step="rebooting"}', values: _x5 300+0x25}
      - {series: 'taintd_rule_step_timestamp_seconds{node="a", rule="patch", step="back"}', values: _x5 300+0x25}
    alert_rule_test:
      - {eval_time: 4m, alertname: TaintdNodeDrained}
      - eval_time: 6m
        alertname: TaintdNodeDrained
        exp_alerts:
          - exp_labels: {node: a, rule: patch, severity: none, namespace: taintd}
            exp_annotations:
              summary: 'a is drained (rule patch)'
      - {eval_time: 21m, alertname: TaintdNodeDrained}
      - {eval_time: 4m, alertname: TaintdNodeRebooting}
      - eval_time: 6m
        alertname: TaintdNodeRebooting
        exp_alerts:
          - exp_labels: {node: a, rule: patch, severity: none, namespace: taintd}
            exp_annotations:
              summary: 'a is rebooting (rule patch)'
      - {eval_time: 21m, alertname: TaintdNodeRebooting}
      - {eval_time: 4m, alertname: TaintdNodeBack}
      - eval_time: 6m
        alertname: TaintdNodeBack
        exp_alerts:
          - exp_labels: {node: a, rule: patch, severity: none, namespace: taintd}
            exp_annotations:
              summary: 'a is back (rule patch)'
      - {eval_time: 21m, alertname: TaintdNodeBack}
