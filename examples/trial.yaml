# yaml-language-server: $schema=../deploy/config.schema.json
# A first trial. No rule has a taint, so the agents only report: in conditions,
# Events, metrics and taintd status.
apiVersion: taintd.io/v1
kind: Config
rules:
  - name: maintenance
    systemd: {units: [maintenance.target, rescue.target, emergency.target]}
  - name: disk
    disk: {}
    for: 30s
    clearAfter: 2m
  - name: gpu
    gpu: {}
    for: 30s
    clearAfter: 2m
