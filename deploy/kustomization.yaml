apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - daemonset.yaml
  # For rules with drain or cordon:
  # - drain.yaml
# patches:
#   - path: kernel-log.patch.yaml # for rules with kernelLog
#   - path: reboot.patch.yaml # for reboots
#   - path: host-network.patch.yaml # for rules with cloud
configurations: [flow.kustomizeconfig.yaml]
images:
  - {name: localhost/taintd, newName: localhost/taintd, newTag: dev}
