apiVersion: v1
kind: ServiceAccount
metadata:
  name: web
  namespace: shop
---
# Logs in to Vault's JWT auth with a token from the issuer, so there is no credential to store.
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata:
  name: vault
  namespace: shop
  annotations:
    bursar.dev/issuer: demo
spec:
  provider:
    vault:
      server: http://127.0.0.1:8200
      path: secret
      auth:
        jwt:
          path: jwt
          role: web
          kubernetesServiceAccountToken:
            serviceAccountRef:
              name: web
            audiences: [vault]
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: database
  namespace: shop
spec:
  secretStoreRef:
    name: vault
  dataFrom:
    - extract:
        key: shop/database
