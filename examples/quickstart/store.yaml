# The fake provider keeps its values in the manifest, so this runs with no backend.
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata:
  name: demo
  namespace: shop
  annotations:
    external-secrets.io/ignore-maintenance-checks: "true"
spec:
  provider:
    fake:
      data:
        - key: database
          value: '{"user": "shop", "password": "not-a-real-password", "host": "db.shop.svc"}'
        - key: payments/api-key
          value: not-a-real-key
