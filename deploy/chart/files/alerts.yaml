# The first group finds each node's troubles, and keeps those that last. Where five
# nodes or all share one, it becomes a single series without a node. The alerts follow.
# Each has the install's namespace, since an AlertmanagerConfig routes no alert without its own.
# Its command is the first of its entry in the runbook.
groups:
  - name: taintd
    # Each rule builds on those above it. Some read their own last result.
    interval: 30s
    rules:
      # Planned is a rule that is no fault rule, or that fires only on request.
      - record: taintd:planned
        expr: >-
          max by (node, rule, kind) (taintd_rule_info{kind!="fault"})
      - record: taintd:working
        expr: >-
          max by (node, rule) (taintd_rule_state{state="firing"} == 1) and on (node, rule) taintd:planned{kind!="state"}
      - record: taintd:retired
        expr: >-
          max by (node, rule) (taintd_rule_state{severity="warning", state="firing"} == 1) and on (node, rule) taintd_retire_faults
          unless on (node, rule) (taintd:planned or taintd_rule_dry_run)
      # These two are when a node was last seen so. They outlast its agent, since a host that is down says nothing.
      - record: taintd:away:seen
        expr: >-
          max by (node) (taintd:working) * time()
          or (taintd:away:seen > time() - 23 * 3600 unless on (node) up{job="taintd"} == 1)
      # A reboot that does not end counts for as long as kube-state-metrics has the Node. Without that,
      # it counts for as long as the agent is a target, and at least for a week.
      - record: taintd:rebooting:seen
        expr: >-
          max by (node) (taintd_rebooting == 1) * time()
          or ((taintd:rebooting:seen and on (node) kube_node_info
            or (taintd:rebooting:seen and on (node) up{job="taintd"} or taintd:rebooting:seen > time() - 7 * 86400) unless on () kube_node_info)
            unless on (node) up{job="taintd"} == 1)
          or (max by (node) (taintd:will_reboot) * time() unless on (node) up{job="taintd"} == 1)
      # A reboot may begin and take the agent down between two scrapes.
      - record: taintd:will_reboot
        expr: >-
          max by (node, rule) (taintd_rule_state{state="firing"} == 1) and on (node, rule) taintd_rule_info{reboots="true"}
          unless on (node, rule) taintd_rule_waiting{reason=~"RebootDidNotHelp|TaskFailed"}

      # A trouble's value is the minutes that it must last. Its alert waits one more.
      - record: taintd:trouble
        labels: {trouble: fault}
        expr: >-
          4 * (max by (node, rule) (taintd_rule_state{severity="warning", state="firing"} == 1)
          unless on (node, rule) (taintd:planned or taintd:retired)
          unless on (node, rule) taintd_rule_waiting{reason="RebootDidNotHelp"})
      - record: taintd:trouble
        labels: {trouble: held}
        expr: >-
          4 * (max by (node, rule) (taintd_rule_state{severity="warning", state="held"} == 1)
          unless on (node, rule) (taintd:planned or taintd_rule_waiting{reason="Retired"}))
      - record: taintd:trouble
        labels: {trouble: unknown}
        expr: >-
          29 * (max by (node, rule) (taintd_probe_unknown == 1))
      - record: taintd:trouble
        labels: {trouble: not-applied}
        expr: >-
          4 * (max by (node, key, effect) (taintd_taint_desired != bool taintd_taint_applied) == 1)
      - record: taintd:trouble
        labels: {trouble: drain}
        expr: >-
          29 * (max by (node, rule) (taintd_drain_pods_remaining > bool 0) == 1
          unless on (node, rule) taintd_rule_waiting{reason=~"Paused|DrainWaiting|BudgetExhausted|GateClosed|OutsideWindow|PeersUnavailable|ControlPlaneBusy"})
      - record: taintd:trouble
        labels: {trouble: forgotten}
        expr: >-
          1439 * (taintd:working)
      - record: taintd:trouble
        labels: {trouble: no-help}
        expr: >-
          4 * (max by (node, rule) (taintd_rule_waiting{reason="RebootDidNotHelp"}))
      - record: taintd:trouble
        labels: {trouble: verify-failed}
        expr: >-
          4 * (max by (node, rule) (taintd_rule_waiting{reason="VerifyFailed"}))
      - record: taintd:trouble
        labels: {trouble: verify-stuck}
        expr: >-
          29 * (max by (node, rule) (taintd_verify_pod_missing == 1) unless on (node, rule) taintd_rule_waiting{reason="TaskRunning"})
      - record: taintd:trouble
        labels: {trouble: task-failed}
        expr: >-
          4 * (max by (node, rule) (taintd_rule_waiting{reason="TaskFailed"}))
      - record: taintd:trouble
        labels: {trouble: task-stuck}
        expr: >-
          29 * (max by (node, rule) (taintd_verify_pod_missing == 1) and on (node, rule) taintd_rule_waiting{reason="TaskRunning"})
      - record: taintd:trouble
        labels: {trouble: overdue}
        expr: >-
          4 * ((max by (node, rule) (taintd_rule_held_since_timestamp_seconds) < bool time() - 14 * 86400) == 1 and on (node, rule) taintd:planned)
      - record: taintd:trouble
        labels: {trouble: retired}
        expr: >-
          4 * (taintd:retired)
      - record: taintd:trouble
        labels: {trouble: reboot}
        expr: >-
          29 * (taintd:rebooting:seen > bool 0)
      - record: taintd:trouble
        labels: {trouble: unready}
        expr: >-
          14 * (max by (node) (taintd_ready == bool 0) == 1)
      # The last part needs kube-state-metrics, and counts only nodes that the DaemonSet selects.
      - record: taintd:trouble
        labels: {trouble: missing}
        expr: >-
          14 * ((max by (node) (up{job="taintd"}) == bool 0) == 1
          unless on (node) (taintd:away:seen or taintd:rebooting:seen)
          or absent(up{job="taintd"})
          or max by (daemonset) (kube_daemonset_status_desired_number_scheduled{daemonset="taintd"}
            > bool kube_daemonset_status_current_number_scheduled{daemonset="taintd"}) == 1)
      - record: taintd:trouble:due
        expr: (taintd:trouble:due and taintd:trouble) or taintd:trouble * 60 + time()
      - record: taintd:trouble:shared
        expr: >-
          count without (node) (taintd:trouble:due <= time()) > 1
          >= scalar(clamp_max(count(count by (node) (up{job="taintd"})), 5))
      # Its value is the number of nodes.
      - record: taintd:trouble:lasting
        expr: >-
          taintd:trouble:shared
          or ((taintd:trouble:due <= bool time()) == 1 unless ignoring (node) taintd:trouble:shared)

      - alert: TaintdFault
        expr: >-
          max without (trouble) (taintd:trouble:lasting{trouble="fault"})
        for: 1m
        labels: {severity: warning, namespace: taintd}
        annotations:
          summary: 'Rule {{ $labels.rule }} is firing on {{ or $labels.node (printf "%.0f nodes" $value) }}'
          command: '{{ if $labels.node }}taintd status {{ $labels.node }}{{ else }}taintd status{{ end }}'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdfault
      - alert: TaintdNodeHeld
        expr: >-
          max without (trouble) (taintd:trouble:lasting{trouble="held"})
        for: 1m
        labels: {severity: critical, namespace: taintd}
        annotations:
          summary: 'Rule {{ $labels.rule }} fires on {{ or $labels.node (printf "%.0f nodes" $value) }}, where its taint has to wait and pods still arrive'
          command: '{{ if $labels.node }}taintd status {{ $labels.node }}{{ else }}taintd status{{ end }}'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdnodeheld
      - alert: TaintdProbeUnknown
        expr: >-
          max without (trouble) (taintd:trouble:lasting{trouble="unknown"})
        for: 1m
        labels: {severity: warning, namespace: taintd}
        annotations:
          summary: 'The probe of rule {{ $labels.rule }} cannot tell on {{ or $labels.node (printf "%.0f nodes" $value) }}'
          command: '{{ if $labels.node }}taintd status {{ $labels.node }}{{ else }}taintd status{{ end }}'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdprobeunknown
      - alert: TaintdTaintNotApplied
        expr: >-
          max without (trouble) (taintd:trouble:lasting{trouble="not-applied"})
        for: 1m
        labels: {severity: critical, namespace: taintd}
        annotations:
          summary: 'Taint {{ $labels.key }}:{{ $labels.effect }} on {{ or $labels.node (printf "%.0f nodes" $value) }} is not as the agent wants it'
          command: '{{ if $labels.node }}taintd status {{ $labels.node }}{{ else }}taintd status{{ end }}'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdtaintnotapplied
      - alert: TaintdDrainStuck
        expr: >-
          max without (trouble) (taintd:trouble:lasting{trouble="drain"})
        for: 1m
        labels: {severity: warning, namespace: taintd}
        annotations:
          summary: 'The drain of rule {{ $labels.rule }} has not ended after 30 minutes on {{ or $labels.node (printf "%.0f nodes" $value) }}'
          command: '{{ if $labels.node }}taintd wait {{ $labels.node }} --rule {{ $labels.rule }} --for drained --timeout 5s{{ else }}taintd status{{ end }}'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintddrainstuck
      - alert: TaintdMaintenanceForgotten
        expr: >-
          max without (trouble) (taintd:trouble:lasting{trouble="forgotten"})
        for: 1m
        labels: {severity: warning, namespace: taintd}
        annotations:
          summary: 'Rule {{ $labels.rule }} has kept {{ or $labels.node (printf "%.0f nodes" $value) }} out of service for a day'
          command: '{{ if $labels.node }}taintd report {{ $labels.node }} --rule {{ $labels.rule }}{{ else }}taintd status{{ end }}'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdmaintenanceforgotten
      - alert: TaintdRebootDidNotHelp
        expr: >-
          max without (trouble) (taintd:trouble:lasting{trouble="no-help"})
        for: 1m
        labels: {severity: warning, namespace: taintd}
        annotations:
          summary: 'Rule {{ $labels.rule }} still fires on {{ or $labels.node (printf "%.0f nodes" $value) }} after its reboots'
          command: '{{ if $labels.node }}taintd report {{ $labels.node }} --rule {{ $labels.rule }}{{ else }}taintd status{{ end }}'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdrebootdidnothelp
      - alert: TaintdVerifyFailed
        expr: >-
          max without (trouble) (taintd:trouble:lasting{trouble="verify-failed"})
        for: 1m
        labels: {severity: warning, namespace: taintd}
        annotations:
          summary: 'The burn-in of rule {{ $labels.rule }} has failed on {{ or $labels.node (printf "%.0f nodes" $value) }}'
          command: '{{ if $labels.node }}taintd report {{ $labels.node }} --rule {{ $labels.rule }}{{ else }}taintd status{{ end }}'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdverifyfailed
      - alert: TaintdVerifyStuck
        expr: >-
          max without (trouble) (taintd:trouble:lasting{trouble="verify-stuck"})
        for: 1m
        labels: {severity: warning, namespace: taintd}
        annotations:
          summary: 'No burn-in pod of rule {{ $labels.rule }} has come after 30 minutes to {{ or $labels.node (printf "%.0f nodes" $value) }}'
          command: '{{ if $labels.node }}taintd status {{ $labels.node }}{{ else }}taintd status{{ end }}'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdverifystuck
      - alert: TaintdTaskFailed
        expr: >-
          max without (trouble) (taintd:trouble:lasting{trouble="task-failed"})
        for: 1m
        labels: {severity: warning, namespace: taintd}
        annotations:
          summary: 'The task of rule {{ $labels.rule }} has failed on {{ or $labels.node (printf "%.0f nodes" $value) }}'
          command: '{{ if $labels.node }}taintd report {{ $labels.node }} --rule {{ $labels.rule }}{{ else }}taintd status{{ end }}'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdtaskfailed
      - alert: TaintdTaskStuck
        expr: >-
          max without (trouble) (taintd:trouble:lasting{trouble="task-stuck"})
        for: 1m
        labels: {severity: warning, namespace: taintd}
        annotations:
          summary: 'No pod for the task of rule {{ $labels.rule }} has come after 30 minutes to {{ or $labels.node (printf "%.0f nodes" $value) }}'
          command: '{{ if $labels.node }}taintd status {{ $labels.node }}{{ else }}taintd status{{ end }}'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdtaskstuck
      - alert: TaintdTurnOverdue
        expr: >-
          max without (trouble) (taintd:trouble:lasting{trouble="overdue"})
        for: 1m
        labels: {severity: warning, namespace: taintd}
        annotations:
          summary: 'Rule {{ $labels.rule }} has waited two weeks for its turn on {{ or $labels.node (printf "%.0f nodes" $value) }}'
          command: '{{ if $labels.node }}taintd report {{ $labels.node }} --rule {{ $labels.rule }}{{ else }}taintd status{{ end }}'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdturnoverdue
      - alert: TaintdNodeRetired
        expr: >-
          max without (trouble) (taintd:trouble:lasting{trouble="retired"})
        for: 1m
        labels: {severity: warning, namespace: taintd}
        annotations:
          summary: 'Rule {{ $labels.rule }} has retired {{ or $labels.node (printf "%.0f nodes" $value) }}'
          command: '{{ if $labels.node }}taintd history {{ $labels.node }}{{ else }}taintd status{{ end }}'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdnoderetired
      - alert: TaintdRebootStuck
        expr: >-
          max without (trouble) (taintd:trouble:lasting{trouble="reboot"})
        for: 1m
        labels: {severity: warning, namespace: taintd}
        annotations:
          summary: 'A reboot has not ended after 30 minutes on {{ or $labels.node (printf "%.0f nodes" $value) }}'
          command: '{{ if $labels.node }}taintd status {{ $labels.node }}{{ else }}taintd status{{ end }}'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdrebootstuck
      - alert: TaintdAgentNotReady
        expr: >-
          max without (trouble) (taintd:trouble:lasting{trouble="unready"})
        for: 1m
        labels: {severity: warning, namespace: taintd}
        annotations:
          summary: 'The taintd agent is not ready on {{ or $labels.node (printf "%.0f nodes" $value) }}'
          command: '{{ if $labels.node }}taintd status {{ $labels.node }}{{ else }}taintd status{{ end }}'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdagentnotready
      - alert: TaintdAgentMissing
        expr: >-
          max without (trouble) (taintd:trouble:lasting{trouble="missing"})
        for: 1m
        labels: {severity: warning, namespace: taintd}
        annotations:
          summary: >-
            No taintd agent answers on {{ if $labels.job }}any node{{ else if $labels.daemonset }}nodes that lack its pod
            {{- else }}{{ or $labels.node (printf "%.0f nodes" $value) }}{{ end }}
          command: '{{ if $labels.node }}taintd status {{ $labels.node }}{{ else }}taintd status{{ end }}'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdagentmissing
      - alert: TaintdPauseForgotten
        expr: >-
          max(taintd_rule_paused) == 1
        for: 24h
        labels: {severity: warning, namespace: taintd}
        annotations:
          summary: 'taintd has been paused for a day'
          command: 'taintd status'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdpauseforgotten
      - alert: TaintdRolloutStalled
        expr: >-
          count by (budget) (taintd_rule_info{kind="work", budget!=""} and on (node, rule)
            taintd_rule_waiting{reason=~"BudgetExhausted|ClaimFailed|GateClosed|PeersUnavailable|RebooterMissing|TaintDelayed|ControlPlaneBusy"})
          unless on (budget) (taintd_rule_info and on (node, rule) taintd_rule_step_timestamp_seconds > time() - 1800)
        for: 30m
        labels: {severity: warning, namespace: taintd}
        annotations:
          summary: 'Nothing has moved for an hour in budget {{ $labels.budget }}; nodes waiting: {{ $value }}'
          command: 'taintd status'
          runbook_url: https://github.com/taintd/taintd/blob/main/docs/runbook.md#taintdrolloutstalled
