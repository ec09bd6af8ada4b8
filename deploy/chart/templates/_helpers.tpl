{{/* Names, labels, and what the settings turn on. */}}

{{- define "bursar.name" -}}
{{- ternary .Release.Name (printf "%s-bursar" .Release.Name) (contains "bursar" .Release.Name) | trunc 55 | trimSuffix "-" -}}
{{- end }}

{{- define "bursar.account" -}}
{{- .Values.serviceAccount.name | default (include "bursar.name" .) -}}
{{- end }}

{{- define "bursar.selector" -}}
app.kubernetes.io/name: bursar
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "bursar.labels" -}}
{{ include "bursar.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of an object in the release's namespace. Takes the root and a suffix for the name. */}}
{{- define "bursar.metadata" -}}
{{- $root := first . -}}
name: {{ include "bursar.name" $root }}{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "bursar.labels" $root | nindent 2 }}
{{- end }}

{{/* The features that need permissions, as YAML. The defaults are those of the binary. */}}
{{- define "bursar.features" -}}
{{- $settings := .Values.settings -}}
{{- $off := dict -}}
{{- $on := dict -}}
{{- range $name, $value := $settings -}}
  {{- $_ := set $off $name (eq (toString $value) "false") -}}
  {{- $_ := set $on $name (eq (toString $value) "true") -}}
{{- end -}}
{{- $everywhere := empty $settings.namespace -}}
{{- $secrets := has "secrets" $settings.controllers -}}
{{- $trust := has "trust" $settings.controllers -}}
{{- $bundles := and $trust $everywhere (not (empty (get $settings "trust-namespace"))) -}}
{{- $classless := and $secrets $everywhere (not (get $on "require-controller-class")) -}}
secrets: {{ $secrets }}
clusterStores: {{ and $secrets $everywhere (not (get $off "enable-cluster-store-reconciler")) }}
clusterExternalSecrets: {{ and $classless (not (get $off "enable-cluster-external-secret-reconciler")) }}
pushSecrets: {{ and $secrets (not (get $off "enable-push-secret-reconciler")) }}
clusterPushSecrets: {{ and $classless (not (get $off "enable-cluster-push-secret-reconciler")) }}
genericTargets: {{ and $secrets (not (empty (get $on "unsafe-allow-generic-targets"))) }}
trust: {{ $trust }}
bundles: {{ $bundles }}
bundleSecrets: {{ and $bundles (not (empty (get $on "secret-targets-enabled"))) }}
issuers: {{ has "issuers" $settings.controllers }}
election: {{ not (get $off "enable-leader-election") }}
everywhere: {{ $everywhere }}
{{- end }}
