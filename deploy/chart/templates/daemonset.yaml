{{- if include "taintd.enabled" . -}}
{{- $needs := include "taintd.needs" . | fromJson -}}
{{- $rebooter := or $needs.reboot (.Values.reboot).enabled -}}
apiVersion: apps/v1
kind: DaemonSet
{{ include "taintd.metadata" (dict "root" $ "name" "taintd" "namespace" .Release.Namespace) }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: taintd}
  {{- with .Values.minReadySeconds }}
  minReadySeconds: {{ . }}
  {{- end }}
  updateStrategy:
    type: RollingUpdate
    # One agent to a node, and a change that is not ready goes no further.
    rollingUpdate: {maxSurge: 0, maxUnavailable: {{ include "taintd.maxUnavailable" . }}}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: taintd
        {{- with include "taintd.moreLabels" (list .Values.podLabels .Values.commonLabels) | fromYaml }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9850"
        taintd.io/config-checksum: {{ include "taintd.config" . | sha256sum | trunc 16 | quote }}
        {{- if .Values.extraCA }}
        taintd.io/ca-checksum: {{ include "taintd.extraCA" . | sha256sum | trunc 16 | quote }}
        {{- end }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: taintd
      {{- with include "taintd.priorityClass" . }}
      priorityClassName: {{ . }}
      {{- end }}
      # The agent must outlast every taint, its own above all.
      tolerations: [{operator: Exists}]
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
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
        seLinuxOptions: {type: {{ .Values.seLinuxType | default "spc_t" }}}
      containers:
        - name: taintd
          image: {{ include "taintd.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --config=/etc/taintd/config.yaml
            - --host-root=/host
            - --log-level={{ .Values.logLevel }}
            - --log-format={{ .Values.logFormat }}
            {{- with .Values.extraArgs }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: NODE_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            # Otherwise Go sizes its caches for every core of the host.
            - {name: GOMAXPROCS, value: "1"}
            {{- if .Values.extraCA }}
            # The image's own roots are in a folder, which is read as well.
            - {name: SSL_CERT_FILE, value: /etc/taintd/ca.crt}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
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
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]{{ if $needs.kernelLog }}, add: [SYSLOG]{{ end }}}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/taintd, readOnly: true}
            # Propagation shows disks that are mounted after the agent starts.
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            {{- if $rebooter }}
            - {name: rebooter, mountPath: /run/taintd, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        {{- if $rebooter }}
        # It does one thing: it reboots the host when the agent asks.
        - name: rebooter
          image: {{ include "taintd.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [rebooter, --host-root=/host, --log-format={{ .Values.logFormat }}]
          {{- with (.Values.reboot).resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            runAsUser: 0
            runAsNonRoot: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: rebooter, mountPath: /run/taintd}
            - {name: system-bus, mountPath: /host/run/dbus, readOnly: true}
            # A container that has a mount here gets no token.
            - {name: no-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
        {{- end }}
      volumes:
        - {name: config, configMap: {name: taintd}}
        - {name: host, hostPath: {path: /, type: Directory}}
        {{- if $rebooter }}
        - {name: rebooter, emptyDir: {medium: Memory}}
        - {name: system-bus, hostPath: {path: /run/dbus, type: DirectoryOrCreate}}
        - {name: no-token, emptyDir: {}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
