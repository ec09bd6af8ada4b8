# Every place that a value can come from. `$HOSTILE` answers with values where none belong, and `$VAULT` is real.
# The names of the ExternalSecrets and PushSecrets say how they are to end.
apiVersion: v1
kind: Secret
metadata:
  name: credentials
  labels: {external-secrets.io/type: webhook}
  annotations: {note: canary-in-an-annotation-of-a-secret}
stringData:
  token: canary-token-of-a-store
  password: canary-password-of-a-login
  seed: MNQW4YLSPEWXGZLFMQWW6ZRNMEWWG33EMU
  template: "canary-text-of-a-template {{ .password }}"
  broken: "canary-text-of-a-broken-template {{ canary_function"
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata:
  name: fake
  annotations: {kubectl.kubernetes.io/last-applied-configuration: canary-last-applied}
spec:
  provider: {fake: {data: [{key: db, value: '{"password": "canary-value-of-fake"}'}]}}
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: login}
spec:
  provider:
    vault:
      server: $VAULT
      path: secret
      headers: {x-note: canary-header-of-vault}
      auth: {userPass: {path: leaks, username: app, secretRef: {name: credentials, key: password}}}
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: issued, annotations: {bursar.dev/issuer: main}}
spec:
  provider:
    vault:
      server: $HOSTILE
      path: secret
      auth: {jwt: {path: jwt, role: web, kubernetesServiceAccountToken: {serviceAccountRef: {name: web}}}}
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: account}
spec:
  provider:
    vault: {server: $HOSTILE, path: secret, auth: {kubernetes: {mountPath: k8s, role: web, serviceAccountRef: {name: web}}}}
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: hostile-vault}
spec:
  provider: {vault: {server: $HOSTILE, path: secret, auth: {tokenSecretRef: {name: credentials, key: token}}}}
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: hostile-openbao}
spec:
  provider: {openBao: {server: $HOSTILE, path: secret, auth: {tokenSecretRef: {name: credentials, key: token}}}}
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: hostile-kubernetes}
spec:
  provider: {kubernetes: {server: {url: $HOSTILE}, auth: {token: {bearerToken: {name: credentials, key: token}}}}}
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: hostile-aws}
spec:
  provider:
    aws:
      service: SecretsManager
      region: eu-west-1
      auth: $AWS_KEYS
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: hostile-ssm}
spec:
  provider:
    aws: {service: ParameterStore, region: eu-west-1, role: "arn:aws:iam::123456789012:role/app", auth: $AWS_KEYS}
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: hostile-gcp}
spec:
  provider:
    gcpsm: {projectID: shop, auth: {secretRef: {secretAccessKeySecretRef: {name: tls, key: account}}}}
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: hostile-azure}
spec:
  provider:
    azurekv:
      vaultUrl: $HOSTILE
      tenantId: shop
      authSecretRef: {clientId: {name: credentials, key: token}, clientSecret: {name: credentials, key: password}}
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: granted}
spec:
  provider:
    vault:
      server: $HOSTILE
      path: secret
      auth: {appRole: {path: granting, roleId: app, secretRef: {name: credentials, key: password}}}
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: ntlm}
spec:
  provider:
    webhook:
      url: $HOSTILE/400
      result: {}
      auth: {ntlm: {usernameSecret: {name: credentials, key: token}, passwordSecret: {name: credentials, key: password}}}
---
apiVersion: external-secrets.io/v1
kind: ClusterSecretStore
metadata: {name: failed-everywhere}
spec:
  provider:
    vault: {server: $HOSTILE, auth: {tokenSecretRef: {namespace: leaks, name: credentials, key: token}}}
---
apiVersion: external-secrets.io/v1
kind: ClusterExternalSecret
metadata: {name: fanned}
spec:
  namespaces: [leaks]
  externalSecretSpec:
    secretStoreRef: {name: fake}
    dataFrom: [{extract: {key: db}}]
    target: {template: {data: {out: "canary-text-of-a-fan-out {{ .password }}"}}}
---
apiVersion: external-secrets.io/v1alpha1
kind: ClusterPushSecret
metadata: {name: fanned}
spec:
  namespaceSelectors: [{matchLabels: {kubernetes.io/metadata.name: leaks}}]
  pushSecretSpec:
    secretStoreRefs: [{name: failed-everywhere, kind: ClusterSecretStore}]
    selector: {secret: {name: credentials}}
    template: {data: {pushed: "canary-text-of-a-pushed-fan-out {{ .token }}"}}
    data: [{match: {remoteRef: {remoteKey: secret/400}}}]
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: hostile-webhook}
spec:
  provider:
    webhook:
      url: "$HOSTILE/canary-path-of-a-webhook/{{ .remoteRef.key }}?token={{ .auth.token }}"
      body: canary-body-of-a-webhook
      headers: {x-note: "canary-header-of-a-webhook {{ .auth.password }}"}
      result: {jsonPath: $.absent}
      secrets: [{name: auth, secretRef: {name: credentials}}]
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: closed-webhook}
spec:
  provider: {webhook: {url: "http://user:canary-password-in-a-url@$CLOSED/canary-path-of-a-webhook", result: {}}}
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: malformed}
spec:
  provider: {webhook: {url: "canary-url-with-no-scheme", result: {}}}
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: kubeconfig}
spec:
  provider: {kubernetes: {authRef: {name: credentials, key: template}}}
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: not-a-ca}
spec:
  provider: {vault: {server: $VAULT, caProvider: {type: Secret, name: credentials, key: password}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
---
apiVersion: config.supervisor.pinniped.dev/v1alpha1
kind: FederationDomain
metadata:
  name: main
  annotations: {bursar.dev/token-grants: "[{namespace: leaks, serviceAccount: web, audiences: [vault]}]"}
spec: {issuer: "https://localhost/main", tls: {secretName: tls}}
---
apiVersion: trust.cert-manager.io/v1alpha1
kind: Bundle
metadata: {name: synced-keystores}
spec:
  sources: [{secret: {name: tls, key: tls.crt}}]
  target:
    configMap: {key: ca.crt}
    additionalFormats:
      jks: {key: store.jks, password: canary-password-of-a-jks}
      pkcs12: {key: store.p12, password: canary-password-of-a-p12}
---
apiVersion: trust.cert-manager.io/v1alpha1
kind: Bundle
metadata: {name: failed-private-key}
spec: {sources: [{secret: {name: tls, key: tls.key}}], target: {configMap: {key: ca.crt}}}
---
{apiVersion: $GENERATORS, kind: Password, metadata: {name: it}, spec: {}}
---
{apiVersion: $GENERATORS, kind: UUID, metadata: {name: it}, spec: {}}
---
{apiVersion: $GENERATORS, kind: SSHKey, metadata: {name: it}, spec: {keyType: ed25519}}
---
{apiVersion: $GENERATORS, kind: Fake, metadata: {name: it}, spec: {data: {made: canary-value-of-a-generator}}}
---
{apiVersion: $GENERATORS, kind: MFA, metadata: {name: it}, spec: {secret: {name: credentials, key: seed}}}
---
{apiVersion: $GENERATORS, kind: MFA, metadata: {name: bad}, spec: {secret: {name: credentials, key: password}}}
---
apiVersion: $GENERATORS
kind: VaultDynamicSecret
metadata: {name: it}
spec:
  path: auth/token/create
  method: POST
  resultType: Auth
  parameters: {ttl: 1h, policies: [default], display_name: canary-parameter-of-a-generator}
  provider: {server: $VAULT, auth: {tokenSecretRef: {name: vault-token, key: token}}}
---
apiVersion: $GENERATORS
kind: Webhook
metadata: {name: bad}
spec: {url: $HOSTILE/canary-path-of-a-webhook/500, result: {}}
---
apiVersion: $GENERATORS
kind: GithubAccessToken
metadata: {name: bad}
spec: {url: $HOSTILE, appID: "1", installID: "1", auth: {privateKey: {secretRef: {name: tls, key: rsa}}}}
---
{apiVersion: $GENERATORS, kind: STSSessionToken, metadata: {name: it}, spec: {region: eu-west-1, auth: $AWS_KEYS}}
---
{apiVersion: $GENERATORS, kind: ECRAuthorizationToken, metadata: {name: bad}, spec: {region: eu-west-1, auth: $AWS_KEYS}}
---
apiVersion: $GENERATORS
kind: GCRAccessToken
metadata: {name: it}
spec: {projectID: shop, auth: {secretRef: {secretAccessKeySecretRef: {name: tls, key: account}}}}
---
apiVersion: external-secrets.io/v1alpha1
kind: PushSecret
metadata: {name: synced-push}
spec:
  secretStoreRefs: [{name: vault}]
  selector: {secret: {name: credentials}}
  template: {data: {pushed: "canary-text-of-a-push {{ .token }}"}}
  data: [{match: {secretKey: pushed, remoteRef: {remoteKey: leaks/pushed, property: value}}}]
---
apiVersion: external-secrets.io/v1alpha1
kind: PushSecret
metadata: {name: failed-push-of-no-json}
spec:
  secretStoreRefs: [{name: vault}]
  selector: {secret: {name: credentials}}
  data: [{match: {secretKey: password, remoteRef: {remoteKey: leaks/whole}}}]
---
apiVersion: external-secrets.io/v1alpha1
kind: PushSecret
metadata: {name: failed-push-that-is-echoed}
spec:
  secretStoreRefs: [{name: hostile-webhook}]
  selector: {secret: {name: credentials}}
  data: [{match: {secretKey: password, remoteRef: {remoteKey: "400"}}}]
