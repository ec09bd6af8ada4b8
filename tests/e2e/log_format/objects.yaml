# With the examples, these give every actor something to decide. Nothing listens at `$CLOSED`.
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {metadata: {}}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
---
apiVersion: external-secrets.io/v1
kind: ClusterSecretStore
metadata: {name: shared}
spec:
  conditions: [{namespaceRegexes: ["^(default|shop)$"]}]
  provider: {fake: {data: [{key: password, value: $PASSWORD}]}}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: restarting, annotations: {bursar.dev/restart: "[{kind: Deployment, name: web}]"}}
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: shared}
  target: {deletionPolicy: Delete}
  data: [{secretKey: password, remoteRef: {key: password}}]
---
{apiVersion: generators.external-secrets.io/v1alpha1, kind: Password, metadata: {name: new}, spec: {}}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: generated}
spec: {dataFrom: [{sourceRef: {generatorRef: {kind: Password, name: new}}}]}
---
apiVersion: generators.external-secrets.io/v1alpha1
kind: GeneratorState
metadata: {name: foreign}
spec: {resource: {kind: Grafana}, state: {}}
---
apiVersion: external-secrets.io/v1alpha1
kind: PushSecret
metadata: {name: pushed}
spec:
  deletionPolicy: Delete
  secretStoreRefs: [{kind: ClusterSecretStore, name: shared}]
  selector: {secret: {name: generated}}
  data: [{match: {secretKey: password, remoteRef: {remoteKey: pushed}}}]
---
apiVersion: external-secrets.io/v1
kind: ClusterExternalSecret
metadata: {name: everywhere}
spec:
  namespaceSelectors: [{matchLabels: {trust: company}}]
  externalSecretSpec:
    secretStoreRef: {kind: ClusterSecretStore, name: shared}
    data: [{secretKey: password, remoteRef: {key: password}}]
---
apiVersion: external-secrets.io/v1alpha1
kind: ClusterPushSecret
metadata: {name: collected}
spec:
  namespaceSelectors: [{matchLabels: {kubernetes.io/metadata.name: shop}}]
  pushSecretSpec:
    secretStoreRefs: [{kind: ClusterSecretStore, name: shared}]
    selector: {secret: {name: everywhere}}
    data: [{match: {secretKey: password, remoteRef: {remoteKey: collected}}}]
---
apiVersion: config.supervisor.pinniped.dev/v1alpha1
kind: FederationDomain
metadata:
  name: main
  annotations: {bursar.dev/token-grants: "[{namespace: default, serviceAccount: web, audiences: [vault]}]"}
spec: {issuer: "https://localhost/main", tls: {secretName: tls}}
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: issued, annotations: {bursar.dev/issuer: main}}
spec:
  provider:
    vault:
      server: http://$CLOSED
      auth: {jwt: {path: jwt, role: web, kubernetesServiceAccountToken: {serviceAccountRef: {name: web}}}}
