apiVersion: v2
name: taintd
description: Keeps each node's taints true to the state of its host
type: application
version: 0.4.0
appVersion: 0.4.0
# The admission policies need ValidatingAdmissionPolicy v1, and tokens that name their node.
kubeVersion: ">=1.30.0-0"
home: https://github.com/taintd/taintd
sources: [https://github.com/taintd/taintd]
keywords: [node, taint, drain, reboot, maintenance, gpu]
annotations:
  artifacthub.io/category: monitoring-logging
  artifacthub.io/license: Apache-2.0
  artifacthub.io/operator: "false"
  artifacthub.io/links: |
    - {name: manual, url: "https://github.com/taintd/taintd#the-manual"}
    - {name: upgrade steps, url: "https://github.com/taintd/taintd/blob/main/CHANGELOG.md"}
    - {name: support, url: "https://github.com/taintd/taintd/issues"}
