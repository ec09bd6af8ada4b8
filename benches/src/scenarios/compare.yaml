# What the compare scenario gives both operators. VAULT_URL is filled in. Values of a Secret whose name starts with
# `random` differ on every sync; an object whose name starts with `failing` cannot become Ready.
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: apps}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: blog, labels: {tier: apps}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: vault-token}, stringData: {token: root}}
---
{apiVersion: v1, kind: Secret, metadata: {name: merged, labels: {theirs: "yes"}}, stringData: {theirs: kept}}
---
{apiVersion: v1, kind: Secret, metadata: {name: to-push}, stringData: {user: pushed, password: also-pushed}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: templates}
data:
  app.ini: "[db]\nuser = {{ .user }}\nport = {{ .port }}\n"
  pairs: "{{ range $key, $value := . }}{{ $key | upper }}: {{ $value | quote }}\n{{ end }}"
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: vault}
spec:
  provider:
    vault: {server: VAULT_URL, path: secret, version: v2, auth: {tokenSecretRef: {name: vault-token, key: token}}}
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: failing-login}
spec:
  provider:
    vault: {server: VAULT_URL, path: secret, version: v2, auth: {tokenSecretRef: {name: absent, key: token}}}
---
apiVersion: external-secrets.io/v1
kind: ClusterSecretStore
metadata: {name: fake}
spec:
  conditions: [{namespaceSelector: {matchLabels: {tier: apps}}}]
  provider:
    fake:
      data:
        - {key: text, value: "  two\nlines é "}
        - {key: text, value: older, version: v1}
        - {key: encoded, value: AP8QgA==}
        - {key: json, value: '{"a": {"b": [1, 2.5, true, null]}, "c.d": "dotted", "e f": "spaced"}'}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: properties
  labels: {team: shop}
  annotations: {note: copied, argocd.argoproj.io/tracking-id: app}
spec:
  secretStoreRef: {name: vault}
  data:
    - {secretKey: user, remoteRef: {key: db, property: user}}
    - {secretKey: port, remoteRef: {key: db, property: port}}
    - {secretKey: first, remoteRef: {key: db, property: password, version: "1"}}
    - {secretKey: deep, remoteRef: {key: nested, property: tls.hosts.1}}
    - {secretKey: whole, remoteRef: {key: nested}}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: extracted}
spec:
  secretStoreRef: {name: vault}
  dataFrom: [{extract: {key: db}}, {extract: {key: nested}}]
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: found}
spec:
  secretStoreRef: {name: vault}
  dataFrom:
    - find: {path: apps, name: {regexp: ".*"}}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: rewritten}
spec:
  secretStoreRef: {name: vault}
  dataFrom:
    - extract: {key: db}
      rewrite: [{regexp: {source: "(.*)", target: "db_$1"}}, {transform: {template: "{{ .value | upper }}"}}]
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: decoded}
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: fake}
  data:
    - {secretKey: text, remoteRef: {key: text}}
    - {secretKey: versioned, remoteRef: {key: text, version: v1}}
    - {secretKey: binary, remoteRef: {key: encoded, decodingStrategy: Base64}}
    - {secretKey: auto, remoteRef: {key: encoded, decodingStrategy: Auto}}
    - {secretKey: array, remoteRef: {key: json, property: a.b}}
    - {secretKey: elsewhere, remoteRef: {key: db, property: user}, sourceRef: {storeRef: {name: vault}}}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: converted}
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: fake}
  dataFrom: [{extract: {key: json, conversionStrategy: Unicode}}]
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: templated
  labels: {team: shop}
spec:
  secretStoreRef: {name: vault}
  dataFrom: [{extract: {key: db}}]
  target:
    name: renamed
    template:
      type: kubernetes.io/basic-auth
      metadata: {labels: {user: "{{ .user }}"}, annotations: {port: "{{ .port }}"}, finalizers: [example.com/hold]}
      data:
        username: "{{ .user }}"
        password: "{{ .password | b64enc }}"
        config: '{{ dict "port" (atoi .port) "url" (.password | urlquery) | toJson }}'
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: templates-from}
spec:
  secretStoreRef: {name: vault}
  dataFrom: [{extract: {key: db}}]
  target:
    template:
      mergePolicy: Merge
      templateFrom:
        - configMap: {name: templates, items: [{key: app.ini}, {key: pairs, templateAs: KeysAndValues}]}
        - {target: Annotations, literal: "owner: {{ .user }}"}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: metadata-only}
spec:
  secretStoreRef: {name: vault}
  dataFrom: [{extract: {key: db}}]
  target: {template: {metadata: {labels: {kind: db}}}}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: merged}
spec:
  secretStoreRef: {name: vault}
  dataFrom: [{extract: {key: db}}]
  target: {creationPolicy: Merge, deletionPolicy: Merge}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: orphan}
spec:
  secretStoreRef: {name: vault}
  dataFrom: [{extract: {key: db}}]
  target: {creationPolicy: Orphan}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: no-target}
spec:
  secretStoreRef: {name: vault}
  dataFrom: [{extract: {key: db}}]
  target: {creationPolicy: None}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: merge-into-nothing}
spec:
  secretStoreRef: {name: vault}
  dataFrom: [{extract: {key: db}}]
  target: {creationPolicy: Merge}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: immutable}
spec:
  secretStoreRef: {name: vault}
  dataFrom: [{extract: {key: db}}]
  target: {immutable: true}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: deleted-with-its-key}
spec:
  secretStoreRef: {name: vault}
  dataFrom: [{extract: {key: absent}}]
  target: {deletionPolicy: Delete}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: once}
spec:
  secretStoreRef: {name: vault}
  refreshPolicy: CreatedOnce
  dataFrom: [{extract: {key: db}}]
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: on-change}
spec:
  secretStoreRef: {name: vault}
  refreshPolicy: OnChange
  dataFrom: [{extract: {key: db}}]
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: never}
spec:
  secretStoreRef: {name: vault}
  refreshInterval: 0s
  dataFrom: [{extract: {key: db}}]
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: a-name-long-enough-to-be-hashed-in-the-name-of-its-field-manager}
spec:
  secretStoreRef: {name: vault}
  dataFrom: [{extract: {key: db}}]
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: config-map}
spec:
  secretStoreRef: {name: vault}
  dataFrom: [{extract: {key: db}}]
  target: {manifest: {apiVersion: v1, kind: ConfigMap}}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: random-template}
spec:
  secretStoreRef: {name: vault}
  dataFrom: [{extract: {key: db}}]
  target: {template: {data: {token: "{{ randAlphaNum 24 }}"}}}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: failing-key}
spec:
  secretStoreRef: {name: vault}
  data: [{secretKey: a, remoteRef: {key: absent}}]
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: failing-property}
spec:
  secretStoreRef: {name: vault}
  data: [{secretKey: a, remoteRef: {key: db, property: absent}}]
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: failing-template}
spec:
  secretStoreRef: {name: vault}
  dataFrom: [{extract: {key: db}}]
  target: {template: {data: {a: "{{ .absent }}"}}}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: failing-no-store}
spec:
  secretStoreRef: {name: absent}
  dataFrom: [{extract: {key: db}}]
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: failing-store}
spec:
  secretStoreRef: {name: failing-login}
  dataFrom: [{extract: {key: db}}]
---
apiVersion: generators.external-secrets.io/v1alpha1
kind: Password
metadata: {name: password}
spec: {length: 20, digits: 4, symbols: 2, noUpper: false, allowRepeat: true}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: random-password}
spec:
  dataFrom: [{sourceRef: {generatorRef: {kind: Password, name: password}}}]
---
apiVersion: generators.external-secrets.io/v1alpha1
kind: UUID
metadata: {name: uuid}
spec: {}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: random-uuid}
spec:
  dataFrom: [{sourceRef: {generatorRef: {kind: UUID, name: uuid}}}]
---
apiVersion: generators.external-secrets.io/v1alpha1
kind: Fake
metadata: {name: fixed}
spec: {data: {a: b}}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: generated-fixed}
spec:
  dataFrom: [{sourceRef: {generatorRef: {kind: Fake, name: fixed}}}]
---
apiVersion: external-secrets.io/v1
kind: ClusterExternalSecret
metadata: {name: everywhere}
spec:
  namespaceSelectors: [{matchLabels: {tier: apps}}]
  externalSecretMetadata: {labels: {from: cluster}}
  externalSecretSpec:
    secretStoreRef: {kind: ClusterSecretStore, name: fake}
    data: [{secretKey: text, remoteRef: {key: text}}]
---
apiVersion: external-secrets.io/v1alpha1
kind: PushSecret
metadata: {name: pushed}
spec:
  deletionPolicy: Delete
  secretStoreRefs: [{name: vault}]
  selector: {secret: {name: to-push}}
  data:
    - match: {secretKey: user, remoteRef: {remoteKey: pushed/one, property: user}}
    - match: {remoteRef: {remoteKey: pushed/whole}}
