{{- if and (include "taintd.enabled" .) (dig "flowSchema" "enabled" true .Values.AsMap) -}}
# The API server treats all agents as one client. Without this, evictions that wait for a slow
# webhook can use up its share, and keep a taint or the pause from getting through.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
{{ include "taintd.metadata" (dict "root" $ "name" "taintd") }}
spec:
  # Other ServiceAccounts' calls, and the agents' evictions, have 9000 and workload-low.
  matchingPrecedence: 8000
  priorityLevelConfiguration: {name: workload-high}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects: [{kind: ServiceAccount, serviceAccount: {name: taintd, namespace: {{ .Release.Namespace }}}}]
      resourceRules:
        - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch], clusterScope: true}
        - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch], namespaces: ["*"]}
        - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, create, delete], namespaces: ["*"]}
{{- end }}
