# For use as a subchart: false renders nothing.
enabled: true

image:
  repository: localhost/taintd
  tag: dev
  # Such as sha256:0123…. It takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A whole configuration, as values or as text (--set-file config=taintd.yaml).
# Without one, the built-in rules in files/default.yaml apply. The allow-list,
# the rights for drain and cordon, the capability for kernelLog and the rebooter
# all follow from it.
config: null
# An upgrade with no config fails if it would replace rules of your own. Set this if you mean that.
builtinRules: false

# Before an upgrade, a Job has the new image validate the new rules.
validation:
  enabled: true
  # It tolerates your rules' taints, a cordon and the control plane's. Add those that all your nodes have.
  tolerations: []

policy:
  # Confine each agent's token to its own Node, keys and Leases.
  enabled: true
  # Keys to allow beside those of the rules, such as a retired one that nodes
  # carry without a receipt. "example.com/*" allows a whole prefix.
  extraTaintKeys: []
  extraLabelKeys: []
  extraAnnotationKeys: []

reboot:
  # Run the rebooter even if no rule has reboot, for "taintd maintenance start --reboot".
  enabled: false
  resources:
    requests: {cpu: 1m, memory: 8Mi}
    limits: {memory: 32Mi}

# Most clouds keep their metadata service from pods, so cloud rules need this.
# Port 9850 is then the host's.
hostNetwork: false

# Certificates that https probes trust beside the public roots, as PEM text
# (--set-file extraCA=ca.crt).
extraCA: ""

# More for the agent's container, such as the Secret with a bearerTokenFile.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# A quota for critical pods, without which GKE starts no agent. It limits nothing.
resourceQuota:
  enabled: true

# A FlowSchema, so that taints and the pause do not queue behind the agents' evictions.
flowSchema:
  enabled: true

# Render the Namespace too. For "helm template"; "helm install" needs it to exist.
createNamespace: false

# The SELinux type that may reach the system bus. Bottlerocket wants super_t.
seLinuxType: spc_t

logLevel: info
logFormat: text

# There is no CPU limit: throttling would delay the one write that matters.
resources:
  requests: {cpu: 5m, memory: 24Mi}
  limits: {memory: 64Mi}

nodeSelector:
  kubernetes.io/os: linux
affinity: {}
# With a lower class, a full node may evict its agent or never start one.
priorityClassName: system-node-critical
# How many agents are replaced at once, and how long a new one must be ready before the next.
# It is rounded up. A dead node uses up one for good, so helm upgrade adds one for each.
maxUnavailable: 5%
minReadySeconds: 0
# Labels for every object and the pods. They are never part of a selector.
commonLabels: {}
podAnnotations: {}
podLabels: {}

# These two need the Prometheus Operator.
podMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # Where your copy of docs/runbook.md is. Each alert adds its own anchor.
  runbookURL: https://github.com/taintd/taintd/blob/main/docs/runbook.md
  # Add the alerts "drained", "rebooting" and "back". Route them to chat first.
  notices: false
  # Add the alert that keeps a node's own alerts quiet while it reboots. Give Alertmanager its route and inhibit rule first.
  inhibitor: false
# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
