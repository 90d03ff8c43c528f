# A whole Alertmanager configuration, from which to copy either part or both:
# - for notices.yaml, the route to chat and that receiver;
# - for inhibitor.yaml, the route to nobody, that receiver and the inhibit rule.
route:
  receiver: on-call
  routes:
    - matchers: ['alertname =~ "TaintdNode(Drained|Rebooting|Back)"']
      receiver: chat
      # One message for each step of each node.
      group_by: [alertname, node, rule]
      group_wait: 1s
      repeat_interval: 20m
    - matchers: ['alertname = "TaintdRebootInhibitor"']
      receiver: nobody
inhibit_rules:
  # These are kube-prometheus' alerts for a node that is down, or has just started.
  - source_matchers: ['alertname = "TaintdRebootInhibitor"']
    target_matchers:
      - 'alertname =~ "KubeNode(NotReady|Unreachable|ReadinessFlapping)|Kubelet(InstanceUnreachable|PlegDurationHigh|PodStartUpLatencyHigh)"'
    equal: [cluster, node]
receivers:
  - name: on-call
  - name: nobody
  - name: chat
    # Mattermost and Rocket.Chat take the same form.
    slack_configs:
      - api_url: https://hooks.slack.com/services/YOUR/WEBHOOK
        title: taintd
        text: '{{ .CommonAnnotations.summary }}'
        color: good
        send_resolved: false
