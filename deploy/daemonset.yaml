# A whole install of taintd: kubectl apply -f daemonset.yaml
# "make manifests" generates this file from deploy/chart. Your own copy is yours to edit.
---
apiVersion: v1
kind: Namespace
metadata:
  name: taintd
  labels:
    app.kubernetes.io/name: taintd
    # Pod Security admits a hostPath volume only at this level.
    pod-security.kubernetes.io/enforce: privileged
---
# The rules. Agents read them at start, so after a change run:
#   kubectl -n taintd rollout restart daemonset/taintd
# A new taint or label key also goes in the allow-list just below.
apiVersion: v1
kind: ConfigMap
metadata:
  name: taintd
  namespace: taintd
  labels:
    app.kubernetes.io/name: taintd
data:
  config.yaml: |
    apiVersion: taintd.io/v1
    kind: Config
    startupTaint: taintd.io/starting:NoSchedule
    budgets:
      disk: {maxNodes: 10%}
      gpu: {maxNodes: 10%}
    rules:
      - name: maintenance
        systemd: {units: [maintenance.target, rescue.target, emergency.target]}
        taint: maintenance=true:NoExecute
      - name: disk
        disk: {}
        taint: taintd.io/disk=unhealthy:NoSchedule
        for: 30s
        clearAfter: 2m
        budget: disk
      - name: gpu
        gpu: {}
        taint: taintd.io/gpu=unhealthy:NoSchedule
        for: 30s
        clearAfter: 2m
        budget: gpu
---
# RBAC cannot say "your own Node". These policies do.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taintd-node
  labels:
    app.kubernetes.io/name: taintd
spec:
  variables:
    # The allow-list: the keys that an agent may add or remove. "example.com/*"
    # stands for a whole prefix.
    - name: taintKeys
      expression: >-
        ["maintenance","taintd.io/*"]
    - name: labelKeys
      expression: >-
        []
    - name: annotationKeys
      expression: >-
        []
    # Nothing below needs editing.
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][0].orValue('')
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    - name: oldAnnotations
      expression: oldObject.metadata.?annotations.orValue({})
    # A receipt shows that an agent added something. It lets the agent remove
    # that after the key has left the list, or the right to cordon has gone.
    - name: oldReceipts
      expression: variables.oldAnnotations[?'taintd.io/receipts'].orValue('').split(' ')
    - name: newReceipts
      expression: variables.annotations[?'taintd.io/receipts'].orValue('').split(' ').filter(r, r != '' && !(r in variables.oldReceipts))
    - name: otherTaints # those outside the allow-list, before and after
      expression: >-
        [oldObject, object].map(o, o.spec.?taints.orValue([]).filter(t, !(t.key in variables.taintKeys) &&
          !(t.key.contains('/') && t.key.split('/')[0] + '/*' in variables.taintKeys)))
    - name: keptTaints # those of them that have to be there afterwards
      expression: >-
        variables.otherTaints[0].filter(t, t in variables.otherTaints[1] || !('taint:' + t.key + (t.?value.orValue('') == '' ? '' : '=' + t.value) + ':' + t.effect in variables.oldReceipts))
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: oldLabels
      expression: oldObject.metadata.?labels.orValue({})
    - name: otherLabels # the changed keys outside the allow-list
      expression: >-
        (variables.labels.filter(k, !(k in variables.oldLabels) || variables.oldLabels[k] != variables.labels[k]) +
          variables.oldLabels.filter(k, !(k in variables.labels) && !('label:' + k + '=' + variables.oldLabels[k] in variables.oldReceipts))
        ).filter(k, k != 'taintd.io/budgeted' && !(k in dyn(variables.labelKeys)) &&
          !(k.contains('/') && k.split('/')[0] + '/*' in dyn(variables.labelKeys)))
    - name: otherAnnotations # likewise. No prefix opens those under taintd.io/ that people write
      expression: >-
        (variables.annotations.filter(k, !(k in variables.oldAnnotations) || variables.oldAnnotations[k] != variables.annotations[k]) +
          variables.oldAnnotations.filter(k, !(k in variables.annotations) &&
            !('annotation:' + k + '=' + variables.oldAnnotations[k] in variables.oldReceipts))
        ).filter(k, !(k in ['taintd.io/state', 'taintd.io/receipts']) && (k.startsWith('taintd.io/') ||
          !(k in dyn(variables.annotationKeys)) && !(k.contains('/') && k.split('/')[0] + '/*' in dyn(variables.annotationKeys))))
  failurePolicy: Fail
  matchConditions:
    - name: agent
      expression: request.userInfo.username.startsWith('system:serviceaccount:') && request.userInfo.username.endsWith(':taintd')
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status], scope: "*"}
  # The server works out every messageExpression at every write, so each starts
  # with a cheap way out.
  validations:
    - expression: object.metadata.name == variables.node
      message: an agent may change only the Node that its pod runs on
    - expression: variables.otherTaints[0] == variables.otherTaints[1] || variables.keptTaints == variables.otherTaints[1]
      message: taints outside the allow-list must stay as they are; it is taintKeys in this policy
      messageExpression: >-
        variables.otherTaints[0] == variables.otherTaints[1] ? '' :
        'taint key ' + (variables.otherTaints[1].filter(t, !(t in variables.keptTaints)) +
          variables.keptTaints.filter(t, !(t in variables.otherTaints[1])))[0].key +
          ' is not in the allow-list; add it to taintKeys in this policy, below the rules in daemonset.yaml (Helm: policy.extraTaintKeys)'
    - expression: variables.labels == variables.oldLabels || size(variables.otherLabels) == 0
      messageExpression: >-
        variables.labels == variables.oldLabels ? '' :
        'label key ' + variables.otherLabels[0] +
          ' is not in the allow-list; add it to labelKeys in this policy, below the rules in daemonset.yaml (Helm: policy.extraLabelKeys)'
    - expression: size(variables.otherAnnotations) == 0
      messageExpression: >-
        size(variables.otherAnnotations) == 0 ? '' :
        variables.otherAnnotations[0].startsWith('taintd.io/') ?
          'the only annotations under taintd.io/ that an agent may change are taintd.io/state and taintd.io/receipts' :
        'annotation key ' + variables.otherAnnotations[0] +
          ' is not in the allow-list; add it to annotationKeys in this policy, below the rules in daemonset.yaml (Helm: policy.extraAnnotationKeys)'
    - expression: >-
        variables.newReceipts.all(r, [oldObject, object].map(o,
          r == 'cordon' ? o.spec.?unschedulable.orValue(false) :
          r.startsWith('taint:') ? o.spec.?taints.orValue([]).exists(t, 'taint:' + t.key + (t.?value.orValue('') == '' ? '' : '=' + t.value) + ':' + t.effect == r) :
          r.startsWith('annotation:') ? o.metadata.?annotations.orValue({}).exists(k, r.startsWith('annotation:' + k + '=') &&
            !k.startsWith('taintd.io/') && 'annotation:' + k + '=' + o.metadata.annotations[k] == r) :
          o.metadata.?labels.orValue({}).exists(k, 'label:' + k + '=' + o.metadata.labels[k] == r)) == [false, true])
      message: a receipt may come only with the write that adds its taint, label, annotation or cordon
    - expression: >-
        object.spec.?unschedulable.orValue(false) == oldObject.spec.?unschedulable.orValue(false) ||
        !object.spec.?unschedulable.orValue(false) && 'cordon' in variables.oldReceipts ||
        authorizer.group('taintd.io').resource('cordons').check('use').allowed()
      message: an agent may change unschedulable only with the rights in drain.yaml
    - expression: >-
        [object, oldObject].all(o, dyn(o.spec).all(k, k in ['taints', 'unschedulable'] ||
          k in dyn(object.spec) && k in dyn(oldObject.spec) && dyn(object.spec)[k] == dyn(oldObject.spec)[k])) &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers
      message: an agent may not change a Node's owners, its finalizers or the rest of its spec
    # A write to the Node itself cannot change the status, and is spared this check.
    - expression: >-
        request.?subResource.orValue('') == '' ||
        object.status.?conditions.orValue([]).filter(c, !c.type.startsWith('taintd.io/')) ==
          oldObject.status.?conditions.orValue([]).filter(c, !c.type.startsWith('taintd.io/')) &&
        [object, oldObject].all(o, dyn(o.status).all(k, k == 'conditions' ||
          k in dyn(object.status) && k in dyn(oldObject.status) && dyn(object.status)[k] == dyn(oldObject.status)[k]))
      message: the only status that an agent may change is the conditions under taintd.io/
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taintd-lease
  labels:
    app.kubernetes.io/name: taintd
spec:
  failurePolicy: Fail
  matchConditions:
    - name: agent
      expression: request.userInfo.username.startsWith('system:serviceaccount:') && request.userInfo.username.endsWith(':taintd')
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: ["coordination.k8s.io"], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [leases], scope: "*"}
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][0].orValue('')
    - name: lease
      expression: "request.operation == 'DELETE' ? oldObject : object"
    # The count of a node's reboots has to outlast its Node. It is no slot.
    - name: owners
      expression: "variables.lease.metadata.?labels.orValue({}).map(k, k) == ['taintd.io/reboots'] ? [] : [['Node', variables.node]]"
  validations:
    - expression: >-
        request.operation != 'UPDATE' &&
        variables.lease.spec.?holderIdentity.orValue('-') == variables.node &&
        variables.lease.metadata.?ownerReferences.orValue([]).map(r, [r.kind, r.name]) == variables.owners &&
        (request.operation == 'DELETE' || size(variables.lease.metadata.?finalizers.orValue([])) == 0)
      message: an agent may create and delete only Leases that its own Node holds and owns
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taintd-event
  labels:
    app.kubernetes.io/name: taintd
spec:
  failurePolicy: Fail
  matchConditions:
    - name: agent
      expression: request.userInfo.username.startsWith('system:serviceaccount:') && request.userInfo.username.endsWith(':taintd')
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [events], scope: "*"}
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][0].orValue('')
  validations:
    - expression: request.namespace == 'default' && object.involvedObject.kind == 'Node' && object.involvedObject.name == variables.node
      message: an agent may record Events only about its own Node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taintd-node
  labels:
    app.kubernetes.io/name: taintd
spec: {policyName: taintd-node, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taintd-lease
  labels:
    app.kubernetes.io/name: taintd
spec: {policyName: taintd-lease, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taintd-event
  labels:
    app.kubernetes.io/name: taintd
spec: {policyName: taintd-event, validationActions: [Deny]}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: taintd
  namespace: taintd
  labels:
    app.kubernetes.io/name: taintd
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: taintd
  labels:
    app.kubernetes.io/name: taintd
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  # Kubernetes keeps the Events of Nodes in the default namespace, from which Kustomize would
  # move a Role. The policy taintd-event confines this to that namespace.
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: taintd
  labels:
    app.kubernetes.io/name: taintd
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: taintd}
subjects: [{kind: ServiceAccount, name: taintd, namespace: taintd}]
---
# A budget's slots are Leases. The pause is a ConfigMap that only people write.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: taintd
  namespace: taintd
  labels:
    app.kubernetes.io/name: taintd
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, create, delete]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [taintd-pause], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: taintd
  namespace: taintd
  labels:
    app.kubernetes.io/name: taintd
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: taintd}
subjects: [{kind: ServiceAccount, name: taintd, namespace: taintd}]
---
# Roles for people. They are bound to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: taintd-viewer
  labels:
    app.kubernetes.io/name: taintd
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [taintd, taintd-pause], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list]}
  # For doctor.
  - {apiGroups: [""], resources: [namespaces, services], verbs: [get]}
  - {apiGroups: [""], resources: [resourcequotas, limitranges], verbs: [list]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingadmissionpolicies, validatingadmissionpolicybindings], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: taintd-operator
  labels:
    app.kubernetes.io/name: taintd
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [taintd, taintd-pause], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list]}
  # For doctor.
  - {apiGroups: [""], resources: [namespaces, services], verbs: [get]}
  - {apiGroups: [""], resources: [resourcequotas, limitranges], verbs: [list]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingadmissionpolicies, validatingadmissionpolicybindings], verbs: [list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [taintd-pause], verbs: [create, patch, update, delete]}
  # It has no patch, which kubectl uses. So the policy below can tell who has that from another role.
  - {apiGroups: [""], resources: [nodes], verbs: [update]}
  # There is no such resource; it tells the policy who has this role.
  - {apiGroups: [taintd.io], resources: [requests], verbs: [use]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taintd-operator
  labels:
    app.kubernetes.io/name: taintd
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taintd-operator
  labels:
    app.kubernetes.io/name: taintd
spec: {policyName: taintd-operator, validationActions: [Deny]}
---
# GKE admits a critical pod only where a quota covers its class. The number is
# no limit: it is beyond any cluster's size.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: taintd
  namespace: taintd
  labels:
    app.kubernetes.io/name: taintd
spec:
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions: [{scopeName: PriorityClass, operator: In, values: [system-node-critical]}]
---
# The API server treats all agents as one client. Without this, evictions that wait for a slow
# webhook can use up its share, and keep a taint or the pause from getting through.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: taintd
  labels:
    app.kubernetes.io/name: taintd
spec:
  # Other ServiceAccounts' calls, and the agents' evictions, have 9000 and workload-low.
  matchingPrecedence: 8000
  priorityLevelConfiguration: {name: workload-high}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects: [{kind: ServiceAccount, serviceAccount: {name: taintd, namespace: taintd}}]
      resourceRules:
        - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch], clusterScope: true}
        - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch], namespaces: ["*"]}
        - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, create, delete], namespaces: ["*"]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: taintd
  namespace: taintd
  labels:
    app.kubernetes.io/name: taintd
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: taintd}
  updateStrategy:
    type: RollingUpdate
    # One agent to a node, and a change that is not ready goes no further.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 5%}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: taintd
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9850"
        taintd.io/config-checksum: "64f1dea594669b39"
    spec:
      serviceAccountName: taintd
      priorityClassName: system-node-critical
      # The agent must outlast every taint, its own above all.
      tolerations: [{operator: Exists}]
      nodeSelector:
        kubernetes.io/os: linux
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      securityContext:
        # The system bus drops a user that the host does not know, such as 65532.
        runAsUser: 65534
        runAsGroup: 65534
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        # The default AppArmor and SELinux profiles deny the system bus.
        appArmorProfile: {type: Unconfined}
        seLinuxOptions: {type: spc_t}
      containers:
        - name: taintd
          image: localhost/taintd:dev
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --config=/etc/taintd/config.yaml
            - --host-root=/host
            - --log-level=info
            - --log-format=text
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: NODE_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            # Otherwise Go sizes its caches for every core of the host.
            - {name: GOMAXPROCS, value: "1"}
          ports: [{name: metrics, containerPort: 9850}]
          # Readiness is probed as soon as this passes, which keeps a rollout brisk.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            initialDelaySeconds: 1
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            limits:
              memory: 64Mi
            requests:
              cpu: 5m
              memory: 24Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/taintd, readOnly: true}
            # Propagation shows disks that are mounted after the agent starts.
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
      volumes:
        - {name: config, configMap: {name: taintd}}
        - {name: host, hostPath: {path: /, type: Directory}}
