{{- if and (include "taintd.enabled" .) .Release.IsUpgrade (dig "validation" "enabled" true .Values.AsMap) -}}
{{- $needs := include "taintd.needs" . | fromJson -}}
{{- $object := dict "root" $ "name" "taintd-validate" "namespace" .Release.Namespace -}}
{{- $owner := lookup "v1" "ConfigMap" .Release.Namespace "taintd" | dig "metadata" "uid" "" -}}
# The new image judges the new rules before anything changes. Otherwise each agent that restarts would crash on them.
apiVersion: v1
kind: ConfigMap
{{ include "taintd.metadata" $object }}
  {{- with $owner }}
  # Helm keeps a hook that has failed, even through an uninstall. So it goes with the rules.
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: taintd, uid: {{ . }}}]
  {{- end }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  rules.yaml: |
    {{- include "taintd.config" . | nindent 4 }}
---
apiVersion: batch/v1
kind: Job
{{ include "taintd.metadata" $object }}
  {{- with $owner }}
  # Helm keeps a hook that has failed, even through an uninstall. So it goes with the rules.
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: taintd, uid: {{ . }}}]
  {{- end }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 240
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels:
        # With the agents' name, it would pass for one of them.
        app.kubernetes.io/name: taintd-validate
        {{- with include "taintd.moreLabels" (list .Values.podLabels .Values.commonLabels) | fromYaml }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- with include "taintd.priorityClass" . }}
      priorityClassName: {{ . }}
      {{- end }}
      # It must run where bad rules have taken every node, and must not land on a dead one.
      tolerations:
        {{- range concat $needs.ownTaints (list "node.kubernetes.io/unschedulable" "node-role.kubernetes.io/control-plane") }}
        {{- if not (hasSuffix "/*" .) }}
        - {key: {{ . | quote }}, operator: Exists}
        {{- end }}
        {{- end }}
        {{- with dig "validation" "tolerations" list .Values.AsMap }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      securityContext:
        # The image names a user. OpenShift gives the pod one of its own, and refuses any that is set here.
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: validate
          image: {{ include "taintd.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [validate, --config=/etc/taintd/rules.yaml]
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts: [{name: rules, mountPath: /etc/taintd, readOnly: true}]
      volumes: [{name: rules, configMap: {name: taintd-validate}}]
{{- end }}
