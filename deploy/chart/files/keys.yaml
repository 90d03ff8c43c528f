# The keys of a configuration, so that a misspelt one fails before any pod starts. "*" is
# any name. A test holds this file to the agent's parser.
apiVersion:
kind:
dryRun:
startupTaint: &taint {key, value, effect}
controlPlane: {maxNodes}
rules:
  name:
  taint: *taint
  label:
  annotations:
  severity:
  for:
  clearAfter:
  interval:
  nodeSelector:
  budget:
  evictAfter:
  cordon:
  planned:
  dryRun:
  drain: {waitFor, honorDoNotDisrupt, deleteUnmanaged, ignoreTerminatingAfter, giveUpAfter, delay, waitAtMost}
  reboot: {maxAttempts, within}
  task: &pod {label, namespace, selector, timeout}
  verify: *pod
  systemd: {units, when, count, within}
  disk: {paths, minFree, clearFree, minFreeInodes, mounted}
  gpu: {when, expect, vendors, requireDriver, bootGrace, requireFullWidth}
  kernelLog: {presets, patterns, ignoreXids, fatalXids, count, within}
  file: &file {path, paths, when, matches, notMatches}
  http: &http {url, timeout}
  condition: &condition {type, status}
  prometheus: &prometheus {url, query, bearerTokenFile, headers}
  metric: &metric {url, name, labels, above, below, equals, preset}
  cloud: {provider, kinds, within, endpoint}
  link: {interfaces, infiniband, expect, minSpeed, flaps, within}
  retire: {rules, faults, within}
  manual: {}
budgets:
  "*":
    maxNodes:
    per:
    maxTotal:
    maxGroups:
    waves: {name, nodeSelector, maxNodes, soak}
    countUnavailable:
    settle:
    windows: {days, weeks, from, to, timeZone}
    blackouts: {from, to, timeZone}
    holdWhile: &gates {prometheus: *prometheus, metric: *metric, http: *http, file: *file, condition: *condition}
protect: {nodeSelector, beforeDrain: *gates, beforeReboot: *gates}
