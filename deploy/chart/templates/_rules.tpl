{{/* Every permission of the account, by where it applies. The end-to-end tests run with these and no others. */}}

{{/* In the served namespaces: all of them, or the one in settings.namespace. */}}
{{- define "bursar.rules.served" -}}
{{- $on := include "bursar.features" . | fromYaml -}}
{{- if $on.secrets }}
- {apiGroups: [external-secrets.io], resources: [externalsecrets, secretstores], verbs: [get, list, watch, patch]}
- {apiGroups: [external-secrets.io], resources: [externalsecrets/status, secretstores/status], verbs: [patch]}
{{- /* Some clusters ask for `finalizers` of whoever makes an owner reference that blocks deletion. */}}
- {apiGroups: [external-secrets.io], resources: [externalsecrets/finalizers], verbs: [update]}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [""], resources: [configmaps, serviceaccounts], verbs: [get, list, watch]}
- {apiGroups: [generators.external-secrets.io], resources: ["*"], verbs: [get, list, watch]}
- {apiGroups: [generators.external-secrets.io], resources: [generatorstates], verbs: [create, patch, delete]}
{{- if .Values.rbac.serviceAccountTokens }}
- {apiGroups: [""], resources: [serviceaccounts/token], verbs: [create]}
{{- end }}
{{- if .Values.rbac.restarts }}
- {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, patch]}
{{- end }}
{{- end }}
{{- if $on.pushSecrets }}
- {apiGroups: [external-secrets.io], resources: [pushsecrets], verbs: [get, list, watch, patch]}
- {apiGroups: [external-secrets.io], resources: [pushsecrets/status], verbs: [update]}
- {apiGroups: [external-secrets.io], resources: [pushsecrets/finalizers], verbs: [update]}
{{- end }}
{{- if $on.genericTargets }}
{{- range .Values.rbac.genericTargets }}
- {{ merge (dict "verbs" (list "get" "list" "watch" "create" "update" "delete")) . | toJson }}
{{- end }}
{{- end }}
{{- if or $on.secrets $on.bundles }}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}
{{- end }}

{{/* Across the cluster. */}}
{{- define "bursar.rules.cluster" -}}
{{- $on := include "bursar.features" . | fromYaml -}}
{{- if or (and $on.secrets $on.everywhere) $on.bundles }}
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
{{- end }}
{{- if $on.clusterStores }}
- {apiGroups: [external-secrets.io], resources: [clustersecretstores], verbs: [get, list, watch, patch]}
- {apiGroups: [external-secrets.io], resources: [clustersecretstores/status], verbs: [patch]}
{{- end }}
{{- range $kind, $served := dict "externalsecrets" $on.clusterExternalSecrets "pushsecrets" $on.clusterPushSecrets }}
{{- if $served }}
- {apiGroups: [external-secrets.io], resources: [cluster{{ $kind }}], verbs: [get, list, watch, patch]}
- {apiGroups: [external-secrets.io], resources: [cluster{{ $kind }}/status], verbs: [patch]}
- {apiGroups: [external-secrets.io], resources: [cluster{{ $kind }}/finalizers], verbs: [update]}
- {apiGroups: [external-secrets.io], resources: [{{ $kind }}], verbs: [get, list, watch, create, update, patch, delete]}
{{- end }}
{{- end }}
{{- if $on.clusterExternalSecrets }}
{{- /* To take off the finalizers that ESO left on them. */}}
- {apiGroups: [""], resources: [namespaces], verbs: [patch]}
{{- end }}
{{- if and $on.trust $on.everywhere }}
- {apiGroups: [certificates.k8s.io], resources: [clustertrustbundles], verbs: [get, list, watch]}
{{- end }}
{{- if $on.bundles }}
- {apiGroups: [trust.cert-manager.io], resources: [bundles], verbs: [get, list, watch]}
- {apiGroups: [trust.cert-manager.io], resources: [bundles/status], verbs: [patch]}
- {apiGroups: [trust.cert-manager.io], resources: [bundles/finalizers], verbs: [update]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, patch, delete]}
{{- end }}
{{- if $on.bundleSecrets }}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, patch, delete]}
{{- end }}
{{- if $on.issuers }}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
{{- end }}
{{- end }}

{{/* In the trust namespace, unless other rules cover it. */}}
{{- define "bursar.rules.trust" -}}
{{- $on := include "bursar.features" . | fromYaml }}
{{- if and $on.bundles (not $on.secrets) (not $on.bundleSecrets) }}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}
{{- end }}
{{- end }}

{{/* In the operator's own namespace. */}}
{{- define "bursar.rules.own" -}}
{{- $on := include "bursar.features" . | fromYaml }}
{{- /* RBAC cannot limit `create` to a name. */}}
- {apiGroups: [""], resources: [secrets], resourceNames: [bursar-fingerprint-key], verbs: [get]}
- {apiGroups: [""], resources: [secrets], verbs: [create]}
{{- if $on.election }}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, patch]}
{{- end }}
{{- if $on.issuers }}
- {apiGroups: [config.supervisor.pinniped.dev], resources: [federationdomains], verbs: [get, list, watch]}
- {apiGroups: [config.supervisor.pinniped.dev], resources: [federationdomains/status], verbs: [patch]}
- {apiGroups: [config.supervisor.pinniped.dev], resources: [federationdomains/finalizers], verbs: [update]}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, patch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}
{{- end }}
