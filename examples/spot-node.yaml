# yaml-language-server: $schema=../deploy/config.schema.json
# Spot and on-demand nodes on AWS. For GCE or Azure, change each provider and leave
# out the last rule. Most clusters need the host's network for this:
#   helm upgrade --install taintd deploy/chart -n taintd \
#     --set hostNetwork=true --set-file config=examples/spot-node.yaml
apiVersion: taintd.io/v1
kind: Config
budgets:
  cloud-maintenance: {maxNodes: 10%}
rules:
  # No budget and no wait: the machine goes anyway, in two minutes or less.
  - name: leaving
    cloud: {provider: aws, kinds: [preemption, termination]}
    severity: info
    taint: taintd.io/leaving=true:NoSchedule
    label: node.kubernetes.io/exclude-from-external-load-balancers=true
    drain: {deleteUnmanaged: true}
    # The deadline, with time left for pods to end. On GCE and Azure use 5s: they give 30 s of notice.
    evictAfter: 60s # adds NoExecute, which bypasses disruption budgets

  # This is announced an hour or days ahead, and may be for a whole zone.
  - name: cloud-maintenance
    cloud: {provider: aws, kinds: [maintenance], within: 2h}
    severity: info
    taint: taintd.io/cloud-maintenance=true:NoSchedule
    drain: true
    budget: cloud-maintenance

  # Many of these end in no preemption, so it only reports.
  - name: rebalance
    cloud: {provider: aws, kinds: [rebalance]}
    severity: info
    interval: 30s
