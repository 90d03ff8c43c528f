# yaml-language-server: $schema=../deploy/config.schema.json
# NVIDIA nodes that mend themselves: a fault is drained, rebooted and burnt in. A node that
# keeps failing is retired. docs/gpu-fleets.md goes through it.
#
# First label the GPU nodes example.com/gpu=true, so that each percentage is of those. Apply
# gpu-burn-in.yml, and give the GPU Operator the values in gpu-operator-values.yml.
apiVersion: taintd.io/v1
kind: Config
budgets:
  gpu: {maxNodes: 10%}
  # Its own, so that nodes that wait for parts leave the slots above to others.
  retired: {maxNodes: 5%}
rules:
  - name: xid
    kernelLog: {presets: [xid]}
    <<: &repair
      nodeSelector: &gpu-nodes example.com/gpu=true
      taint: taintd.io/gpu=unhealthy:NoSchedule
      drain: true
      reboot: true
      budget: gpu
      annotations: &keep {karpenter.sh/do-not-disrupt: "true", cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"}
      verify: &burn-in {label: example.com/burn-in=true, namespace: burn-in, selector: app=gpu-burn, timeout: 30m}
  - name: gpu
    gpu: {vendors: [nvidia]}
    for: 30s
    <<: *repair

  - name: lemon
    retire: {rules: [xid, gpu], faults: 3, within: 30d}
    nodeSelector: *gpu-nodes
    taint: taintd.io/retired=true:NoSchedule
    label: example.com/rma=true
    drain: true
    budget: retired
    annotations: *keep
    verify: *burn-in # after taintd reset

  # taintd maintenance start NODE --rule parked --reason "waits for a riser"
  - name: parked
    manual: {}
    nodeSelector: *gpu-nodes
    taint: taintd.io/parked=true:NoSchedule
    drain: true
    annotations: *keep
    verify: *burn-in
