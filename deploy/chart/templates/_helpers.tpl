{{/* The configuration file's text. */}}
{{- define "taintd.config" -}}
{{- if not .Values.config -}}
{{- .Files.Get "files/default.yaml" | trim -}}
{{- else if kindIs "string" .Values.config -}}
{{- .Values.config | trimPrefix "\ufeff" | replace "\r\n" "\n" | trim -}}
{{- else -}}
{{- merge (deepCopy .Values.config) (dict "apiVersion" "taintd.io/v1" "kind" "Config") | toYaml -}}
{{- end -}}
{{- end -}}

{{/* The certificates in extraCA, and nothing else, however they were saved or indented. */}}
{{- define "taintd.extraCA" -}}
{{- if contains "PRIVATE KEY" .Values.extraCA }}{{ fail "extraCA has a private key, which a ConfigMap must not hold; give the certificate alone" }}{{ end -}}
{{- $found := regexFindAll "-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\\s]+-----END CERTIFICATE-----" .Values.extraCA -1 -}}
{{- if not $found }}{{ fail "extraCA has no PEM certificate; give the file's text, as with --set-file extraCA=ca.crt" }}{{ end -}}
{{- regexReplaceAll "\\s*\n\\s*" (join "\n" $found) "\n" -}}
{{- end -}}

{{/* Fails for a key in value that known lacks, or that has no value and is no probe with defaults. known is a part of files/keys.yaml. */}}
{{- define "taintd.checkKeys" -}}
{{- if not (kindIs "map" .known) -}}
{{- else if kindIs "slice" .value -}}
  {{- range $i, $item := .value -}}
    {{- $name := add1 $i }}{{ if kindIs "map" $item }}{{ $name = get $item "name" | default $name }}{{ end -}}
    {{- include "taintd.checkKeys" (dict "value" $item "known" $.known "path" (printf "%s[%v]" $.path $name)) -}}
  {{- end -}}
{{- else if kindIs "map" .value -}}
  {{- range $key, $item := .value -}}
    {{- if not (or (hasKey $.known $key) (hasKey $.known "*")) -}}
      {{- fail (printf "%s: unknown key %q; use one of %s" $.path $key (keys $.known | sortAlpha | join ", ")) -}}
    {{- end -}}
    {{- if and (kindIs "invalid" $item) (not (and (hasKey $.known "manual") (has $key (list "disk" "gpu" "kernelLog" "manual")))) -}}
      {{- fail (printf "%s: %s has no value; give it one, or remove the key" $.path $key) -}}
    {{- end -}}
    {{- include "taintd.checkKeys" (dict "value" $item "known" (get $.known "*" | default (get $.known $key)) "path" (printf "%s.%s" $.path $key)) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* The key of a taint or label, in either of its forms. */}}
{{- define "taintd.key" -}}
{{- if kindIs "map" . }}{{ .key | toString | trim }}{{ else }}{{ regexFind "^[^=:]*" (toString .) | trim }}{{ end -}}
{{- end -}}

{{/* "true" for a field that is on, as a word or as an object. */}}
{{- define "taintd.on" -}}
{{- if or (kindIs "map" .) (has (toString . | trim | lower) (list "true" "yes" "on")) }}true{{ end -}}
{{- end -}}

{{/* Takes a configuration and a rule of it. One in a dry run gets no right, and no rebooter. */}}
{{- define "taintd.acts" -}}
{{- if not (or (include "taintd.on" (get (first .) "dryRun")) (include "taintd.on" (get (last .) "dryRun"))) }}true{{ end -}}
{{- end -}}

{{/*
What the rules need, as JSON. During an upgrade the installed rules count too:
their agents run until they are replaced, and may have left no receipts.
*/}}
{{- define "taintd.needs" -}}
{{- $new := include "taintd.config" . | replace "\u00a0" " " | fromYaml -}}
{{- if not $new.rules }}{{ fail (printf "config has no rules; check it with taintd validate. %s" ($new.Error | default "")) }}{{ end -}}
{{- include "taintd.checkKeys" (dict "value" $new "known" (.Files.Get "files/keys.yaml" | fromYaml) "path" "config") -}}
{{- $old := lookup "v1" "ConfigMap" .Release.Namespace "taintd" | dig "data" "config.yaml" "" | fromYaml -}}
{{- if and .Values.config .Values.builtinRules }}{{ fail "builtinRules is true, and config is set too; keep one, as with --set builtinRules=false or --set config=null" }}{{ end -}}
{{- if and $old.rules (not .Values.config) (not .Values.builtinRules) (not (deepEqual $old $new)) -}}
  {{- fail "the cluster has rules of your own, and this release has no config, so the built-in rules would replace them; pass your config again, or use --reuse-values. If you mean it, set builtinRules=true" -}}
{{- end -}}
{{- $taints := .Values.policy.extraTaintKeys | default list -}}
{{- $labels := .Values.policy.extraLabelKeys | default list -}}
{{- $annotations := .Values.policy.extraAnnotationKeys | default list -}}
{{- $needs := dict -}}
{{- range $config := list $new $old -}}
  {{- with $config.startupTaint }}{{ $taints = append $taints (include "taintd.key" .) }}{{ end -}}
  {{- range $rule := kindIs "map" $config.rules | ternary (list $config.rules) $config.rules -}}
    {{- with $rule.taint }}{{ $taints = append $taints (include "taintd.key" .) }}{{ end -}}
    {{- with $rule.label }}{{ $labels = append $labels (include "taintd.key" .) }}{{ end -}}
    {{- range $pod := list $rule.task $rule.verify -}}
      {{- if kindIs "map" $pod }}{{ with $pod.label }}{{ $labels = append $labels (include "taintd.key" .) }}{{ end }}{{ end -}}
    {{- end -}}
    {{- if kindIs "map" $rule.annotations }}{{ $annotations = concat $annotations (keys $rule.annotations) }}{{ end -}}
    {{- if include "taintd.acts" (list $config $rule) -}}
      {{- if include "taintd.on" (get $rule "reboot") }}{{ $_ := set $needs "reboots" true }}{{ end -}}
      {{- if and (include "taintd.on" (get $rule "drain")) (kindIs "invalid" $rule.cordon) }}{{ $_ := set $needs "cordon" true }}{{ end -}}
      {{- range list "drain" "cordon" "verify" -}}
        {{- if include "taintd.on" (get $rule .) }}{{ $_ := set $needs . true }}{{ end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range kindIs "map" $new.rules | ternary (list $new.rules) $new.rules -}}
  {{- if hasKey . "kernelLog" }}{{ $_ := set $needs "kernelLog" true }}{{ end -}}
  {{- if and (include "taintd.acts" (list $new .)) (include "taintd.on" (get . "reboot")) }}{{ $_ := set $needs "reboot" true }}{{ end -}}
{{- end -}}
{{- $keys := list "taintd.io/*" -}}
{{- range $taints }}{{ if not (hasPrefix "taintd.io/" .) }}{{ $keys = append $keys . }}{{ end }}{{ end -}}
{{- $_ := set $needs "taintKeys" ($keys | uniq | sortAlpha) -}}
{{- $_ := set $needs "ownTaints" ($taints | uniq | sortAlpha | default list) -}}
{{- $_ := set $needs "labelKeys" ($labels | uniq | sortAlpha) -}}
{{- $_ := set $needs "annotationKeys" ($annotations | uniq | sortAlpha | default list) -}}
{{- toJson $needs -}}
{{- end -}}

{{/* Merges some sets of labels; the first wins. The name is the selector, and stays. */}}
{{- define "taintd.moreLabels" -}}
{{- $all := dict -}}
{{- range . }}{{ $all = merge $all (. | default dict) }}{{ end -}}
{{- omit $all "app.kubernetes.io/name" | toYaml -}}
{{- end -}}

{{/* An upgrade with --reuse-values lacks the values that are newer than its release. */}}
{{- define "taintd.enabled" }}{{ if ne (toString .Values.enabled) "false" }}true{{ end }}{{ end -}}
{{- define "taintd.priorityClass" }}{{ dig "priorityClassName" "system-node-critical" .Values.AsMap }}{{ end -}}

{{/*
The value, and one more for each node that is down. Its agent counts as unavailable for good, and in a
small fleet would stop the rollout. Only helm upgrade can see that, and only then does it read the Nodes.
*/}}
{{- define "taintd.maxUnavailable" -}}
{{- $status := lookup "apps/v1" "DaemonSet" .Release.Namespace "taintd" | dig "status" dict -}}
{{- $down := 0 -}}
{{- if $status.numberUnavailable -}}
  {{- range (lookup "v1" "Node" "" "").items -}}
    {{- range dig "status" "conditions" list . }}{{ if and (eq .type "Ready") (ne .status "True") }}{{ $down = add1 $down }}{{ end }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- $limit := toString .Values.maxUnavailable -}}
{{- if not $down -}}
  {{- $limit -}}
{{- else -}}
  {{- if hasSuffix "%" $limit }}{{ $limit = div (add (mul (trimSuffix "%" $limit) $status.desiredNumberScheduled) 99) 100 }}{{ end -}}
  {{- add $limit (min $down $status.numberUnavailable) -}}
{{- end -}}
{{- end -}}

{{- define "taintd.image" -}}
{{ .Values.image.repository }}{{ with .Values.image.digest }}@{{ . }}{{ else }}:{{ .Values.image.tag }}{{ end }}
{{- end -}}

{{- define "taintd.metadata" -}}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ . }}
  {{- end }}
  labels:
    app.kubernetes.io/name: taintd
    {{- with include "taintd.moreLabels" (list .labels .root.Values.commonLabels) | fromYaml }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end -}}

{{/* Binds the role of this name and kind to the agents. */}}
{{- define "taintd.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
{{ include "taintd.metadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ .name }}}
subjects: [{kind: ServiceAccount, name: taintd, namespace: {{ .agents }}}]
{{- end -}}

{{/*
Applies a policy to the agents' requests for some resources. It names no namespace, since Kustomize
moves the agents and cannot rewrite an expression. The API server's defaults are spelled out, so
that a GitOps tool sees no difference.
*/}}
{{- define "taintd.agentsOnly" -}}
failurePolicy: Fail
matchConditions:
  - name: agent
    expression: request.userInfo.username.startsWith('system:serviceaccount:') && request.userInfo.username.endsWith(':taintd')
matchConstraints:
  matchPolicy: Equivalent
  namespaceSelector: {}
  objectSelector: {}
  resourceRules:
    - {apiGroups: [{{ .group | quote }}], apiVersions: [v1], operations: [{{ .operations }}], resources: [{{ .resources }}], scope: "*"}
{{- end -}}

{{- define "taintd.nodeVariable" -}}
- name: node
  expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][0].orValue('')
{{- end -}}

{{/* The receipt for the taint t, in CEL. */}}
{{- define "taintd.taintReceipt" -}}
'taint:' + t.key + (t.?value.orValue('') == '' ? '' : '=' + t.value) + ':' + t.effect
{{- end -}}

{{- define "taintd.policyBinding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "taintd.metadata" . }}
spec: {policyName: {{ .name }}, validationActions: [Deny]}
{{- end -}}

{{/* What the commands that only look need. */}}
{{- define "taintd.viewerRules" -}}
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
{{- end -}}
