# Helm values for NVIDIA's GPU Operator, not a taintd configuration. They let its
# pods reach a node that taintd has tainted. A list replaces the chart's own, so
# add whatever else your nodes need.
daemonsets:
  tolerations: &tolerations
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
    - {key: taintd.io/gpu, operator: Exists}
    - {key: taintd.io/starting, operator: Exists}
node-feature-discovery:
  worker:
    tolerations: *tolerations
