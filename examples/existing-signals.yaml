# yaml-language-server: $schema=../deploy/config.schema.json
# Signals that a cluster may have already, turned into one taint.
apiVersion: taintd.io/v1
kind: Config
budgets:
  health: {maxNodes: 5%}
rules:
  # A condition from node-problem-detector.
  - name: deadlock
    condition: {type: KernelDeadlock}
    <<: &unhealthy
      taint: taintd.io/health=bad:NoSchedule
      budget: health
      clearAfter: 2m
  # A script on the host, run by a systemd timer.
  - name: raid
    systemd: {units: [check-raid.service], when: failed}
    <<: *unhealthy
  # A daemon's health endpoint, on the node's own address.
  - name: node-daemon
    http: {url: "http://$(NODE_IP):9400/health"}
    for: 1m
    <<: *unhealthy
