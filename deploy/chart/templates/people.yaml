{{- if include "taintd.enabled" . -}}
# Roles for people. They are bound to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "taintd.metadata" (dict "root" $ "name" "taintd-viewer") }}
rules:
  {{- include "taintd.viewerRules" . | nindent 2 }}
{{- if .Values.policy.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "taintd.metadata" (dict "root" $ "name" "taintd-operator") }}
rules:
  {{- include "taintd.viewerRules" . | nindent 2 }}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [taintd-pause], verbs: [create, patch, update, delete]}
  # It has no patch, which kubectl uses. So the policy below can tell who has that from another role.
  - {apiGroups: [""], resources: [nodes], verbs: [update]}
  # There is no such resource; it tells the policy who has this role.
  - {apiGroups: [taintd.io], resources: [requests], verbs: [use]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "taintd.metadata" (dict "root" $ "name" "taintd-operator") }}
spec:
  failurePolicy: Fail
  matchConditions:
    - name: operator
      expression: >-
        !request.userInfo.username.startsWith('system:node:') &&
        authorizer.group('taintd.io').resource('requests').check('use').allowed() && !authorizer.requestResource.check('patch').allowed()
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes], scope: "*"}
  variables:
    - name: keys
      expression: >-
        ['taintd.io/ignore', 'taintd.io/ignore-notes', 'taintd.io/reset', 'taintd.io/reset-notes', 'taintd.io/request', 'taintd.io/scheduled', 'taintd.io/stopped']
  validations:
    - expression: >-
        object.spec == oldObject.spec && object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences && object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        [object, oldObject].all(o, o.metadata.?annotations.orValue({}).all(k,
          k in variables.keys || object.metadata.?annotations[?k] == oldObject.metadata.?annotations[?k]))
      message: the role taintd-operator may change nothing on a Node but taintd's requests, overrides and resets
---
{{ include "taintd.policyBinding" (dict "root" $ "name" "taintd-operator") }}
{{- end }}
{{- end }}
