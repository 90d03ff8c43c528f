# Lets kernelLog rules read the kernel's log. The agent stays UID 65534.
#   kubectl -n taintd patch daemonset taintd --patch-file deploy/kernel-log.patch.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: taintd, namespace: taintd}
spec:
  template:
    spec:
      containers:
        - name: taintd
          securityContext:
            capabilities: {add: [SYSLOG]}
