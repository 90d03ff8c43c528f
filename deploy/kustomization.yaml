apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - daemonset.yaml
  # For rules with drain or cordon:
  # - drain.yaml
# For rules with kernelLog:
# patches:
#   - path: kernel-log.patch.yaml
images:
  - {name: localhost/taintd, newName: localhost/taintd, newTag: dev}
