# yaml-language-server: $schema=../deploy/config.schema.json
# Nodes with NVIDIA GPUs and InfiniBand, labelled example.com/training=true. One
# slow GPU or port slows a whole job, so such a node takes no new pod. Jobs that
# run are left to finish. The kernelLog rules need deploy/kernel-log.patch.yaml,
# which the Helm chart adds by itself.
#
# Give the GPU Operator the values in gpu-operator-values.yml first. Its pods
# must tolerate these taints, and each node must be sent to its own exporter.
apiVersion: taintd.io/v1
kind: Config
startupTaint: taintd.io/starting:NoSchedule
budgets:
  gpu: {maxNodes: 5%}
  # Its own, since one dead switch makes many nodes fire at once.
  fabric: {maxNodes: 5%}
rules:
  - name: gpu
    gpu: {vendors: [nvidia], expect: 8}
    for: 30s
    <<: &gpu
      nodeSelector: example.com/training=true
      taint: taintd.io/gpu=unhealthy:NoSchedule
      clearAfter: 2m
      budget: gpu
  - name: xid
    kernelLog: {presets: [xid]}
    <<: *gpu
  # With this label, another node's page makes the rule unknown, and taints nothing.
  - name: dcgm
    metric:
      url: http://nvidia-dcgm-exporter.gpu-operator:9400/metrics
      preset: dcgm
      labels: {Hostname: $(NODE_NAME)}
    interval: 30s
    <<: *gpu

  # Eight rails. Slower ports beside them are not judged.
  - name: fabric
    link: {infiniband: ["mlx5_*"], expect: 8, minSpeed: 400G, flaps: 3, within: 1h}
    for: 30s
    <<: &fabric
      nodeSelector: example.com/training=true
      taint: taintd.io/fabric=degraded:NoSchedule
      clearAfter: 5m
      budget: fabric
  # A card whose firmware hangs may keep its link up. Its driver may then log one
  # timeout, and lock up a CPU.
  - name: nic
    kernelLog: {presets: [nic, lockup], count: 3, within: 1h}
    <<: *fabric

  # These two only report.
  - name: gpu-hot
    metric:
      url: http://nvidia-dcgm-exporter.gpu-operator:9400/metrics
      name: DCGM_FI_DEV_GPU_TEMP
      labels: {Hostname: $(NODE_NAME)}
      above: 87
    nodeSelector: example.com/training=true
    interval: 1m
    for: 5m
  - name: hang
    kernelLog: {presets: [hang], count: 1, within: 1h}
