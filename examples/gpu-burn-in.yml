# The DaemonSet that verifies the nodes of gpu-repair.yaml, not a taintd configuration.
# Set the number of GPUs to that of your nodes.
apiVersion: v1
kind: Namespace
metadata:
  name: burn-in
  # Whoever may create a pod here can pass or fail a node.
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: gpu-burn, namespace: burn-in}
spec:
  selector:
    matchLabels: {app: gpu-burn}
  template:
    metadata:
      labels: {app: gpu-burn}
    spec:
      nodeSelector: {example.com/burn-in: "true"}
      tolerations: [{operator: Exists}]
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 5
      # The test is an init container, so the pod is Ready only once it has passed.
      initContainers:
        - name: diag
          image: &dcgm nvidia/dcgm:4.4.2-1-ubuntu22.04
          command:
            - sh
            - -ec
            - |
              nv-hostengine
              # Without that parameter, a sound GPU fails wherever persistence mode is off.
              dcgmi diag --run 2 -p software.require_persistence_mode=false >/tmp/report 2>&1 && status=0 || status=$?
              cat /tmp/report
              grep -iE 'fail|error' /tmp/report | tr -s ' |' ' ' >/dev/termination-log
              exit $status
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext: {capabilities: {add: [SYS_ADMIN]}}
          resources: {limits: {nvidia.com/gpu: 8}}
      containers:
        - name: passed
          image: *dcgm
          command: [sh, -c, "trap exit TERM; while :; do sleep 3600 & wait; done"]
