# An issuer, in the operator's namespace. It needs a TLS Secret beside it; docs/issuers.md shows how to make one.
apiVersion: config.supervisor.pinniped.dev/v1alpha1
kind: FederationDomain
metadata:
  name: demo
  annotations:
    bursar.dev/token-grants: |
      - namespace: shop
        serviceAccount: web
        audiences: [vault]
spec:
  issuer: https://localhost:8443/demo
  tls:
    secretName: issuer-tls
