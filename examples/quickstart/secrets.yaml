# One value under a key of our choosing.
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: payments
  namespace: shop
spec:
  secretStoreRef:
    name: demo
  data:
    - secretKey: API_KEY
      remoteRef:
        key: payments/api-key
---
# Every member of a JSON document, and a template over them.
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: database
  namespace: shop
spec:
  refreshInterval: 1m
  secretStoreRef:
    name: demo
  dataFrom:
    - extract:
        key: database
  target:
    template:
      mergePolicy: Merge
      data:
        url: "postgres://{{ .user }}:{{ .password | urlquery }}@{{ .host }}/shop"
