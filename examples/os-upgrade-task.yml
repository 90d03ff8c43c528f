# The DaemonSet that upgrades the nodes of os-upgrade.yaml, not a taintd configuration.
# It upgrades every package that apt knows of. So hold the kubelet first: apt-mark hold kubelet.
apiVersion: v1
kind: Namespace
metadata:
  name: upgrade
  # Whoever may create a pod here is root on every node.
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: os-upgrade, namespace: upgrade}
spec:
  selector:
    matchLabels: {app: os-upgrade}
  # An edit of this file must not end a pod in the middle of an upgrade.
  updateStrategy: {type: OnDelete}
  template:
    metadata:
      labels: {app: os-upgrade}
    spec:
      nodeSelector: {example.com/upgrade: "true"}
      tolerations: [{operator: Exists}]
      automountServiceAccountToken: false
      hostNetwork: true
      terminationGracePeriodSeconds: 5
      # The work is an init container, so the pod is Ready only once that has ended well.
      # The kubelet may start it again after a failure, so it is safe to run twice.
      initContainers:
        - name: upgrade
          image: &image busybox:1.37
          env:
            - {name: FROM, value: bookworm}
            - {name: TO, value: trixie}
          command:
            - chroot
            - /host
            - sh
            - -ec
            - |
              export DEBIAN_FRONTEND=noninteractive PATH=/usr/sbin:/usr/bin:/sbin:/bin
              dpkg --force-confold --configure -a
              find /etc/apt -type f \( -name '*.list' -o -name '*.sources' \) -exec sed -i "s/\b$FROM\b/$TO/g" {} +
              apt-get update --error-on=any
              apt-get --yes -o DPkg::Lock::Timeout=600 -o Dpkg::Options::=--force-confold dist-upgrade
              grep -x "VERSION_CODENAME=$TO" /usr/lib/os-release
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext: {privileged: true}
          volumeMounts: [{name: host, mountPath: /host}]
      containers:
        - name: done
          image: *image
          command: [sh, -c, "trap exit TERM; while :; do sleep 3600 & wait; done"]
      volumes: [{name: host, hostPath: {path: /}}]
