{{- /* files/crds.yaml is the output of `bursar crds`. Deleting a CRD would delete its objects and the Secrets they own. */}}
{{- if .Values.crds.install }}
{{- $on := include "bursar.features" . | fromYaml }}
{{- $wanted := dict
  "external-secrets.io" $on.secrets
  "generators.external-secrets.io" $on.secrets
  "trust.cert-manager.io" $on.bundles
  "config.supervisor.pinniped.dev" $on.issuers
}}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- range $text := regexSplit "(?m)^---$" (.Files.Get "files/crds.yaml") -1 | compact }}
{{- $crd := fromYaml $text }}
{{- if get $wanted $crd.spec.group }}
{{- $live := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $owner := dig "metadata" "annotations" dict $live }}
{{- $release := list (get $owner "meta.helm.sh/release-name") (get $owner "meta.helm.sh/release-namespace") }}
{{- $chart := dig "metadata" "labels" "app.kubernetes.io/name" "" $live }}
{{- if or (empty $live) (and (eq $chart "bursar") (deepEqual $release (list $.Release.Name $.Release.Namespace))) }}
{{- $_ := set $crd.metadata "annotations" $keep }}
{{- $_ := set $crd.metadata "labels" (include "bursar.labels" $ | fromYaml) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
