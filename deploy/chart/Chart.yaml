apiVersion: v2
name: taintd
description: Keeps each node's taints true to the state of its host
type: application
version: 0.4.0
appVersion: 0.4.0
# The admission policies need ValidatingAdmissionPolicy v1, and tokens that name their node.
kubeVersion: ">=1.30.0-0"
