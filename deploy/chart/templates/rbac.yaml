{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "bursar.account" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "bursar.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
{{- end }}

{{- if .Values.rbac.create }}
{{- $on := include "bursar.features" . | fromYaml }}
{{- /* The namespace is in these names so that releases of one name in two namespaces do not meet. */}}
{{- $name := printf "%s.%s" (include "bursar.name" .) .Release.Namespace }}
{{- $roles := list
  (dict "rules" "served" "namespace" .Values.settings.namespace)
  (dict "rules" "cluster")
  (dict "rules" "trust" "namespace" (get .Values.settings "trust-namespace"))
  (dict "rules" "own" "namespace" (get .Values.settings "operator-namespace" | default .Release.Namespace))
}}
{{- range $role := $roles }}
{{- $rules := include (print "bursar.rules." $role.rules) $ | trim }}
{{- if $rules }}
{{- $kind := ternary "ClusterRole" "Role" (empty $role.namespace) }}
{{- range $suffix := list "" "Binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}{{ $suffix }}
metadata:
  name: {{ $name }}.{{ $role.rules }}
  {{- with $role.namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "bursar.labels" $ | nindent 4 }}
{{- if $suffix }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}.{{ $role.rules }}
subjects:
  - kind: ServiceAccount
    name: {{ include "bursar.account" $ }}
    namespace: {{ $.Release.Namespace | quote }}
{{- else }}
rules:
  {{- $rules | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- if and .Values.rbac.aggregate $on.secrets $on.everywhere }}
{{- range $role, $verbs := dict "view" "get, list, watch" "edit" "create, update, patch, delete, deletecollection" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}.{{ $role }}
  labels:
    {{- include "bursar.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - {apiGroups: [external-secrets.io], resources: [externalsecrets, secretstores, pushsecrets], verbs: [{{ $verbs }}]}
  {{- /* Not GeneratorStates: they are the operator's own notes, and it acts on what they say. */}}
  - apiGroups: [generators.external-secrets.io]
    resources: [acraccesstokens, ecrauthorizationtokens, fakes, gcraccesstokens, githubaccesstokens, mfas, passwords,
      sshkeys, stssessiontokens, uuids, vaultdynamicsecrets, webhooks]
    verbs: [{{ $verbs }}]
{{- end }}
{{- end }}
{{- end }}
