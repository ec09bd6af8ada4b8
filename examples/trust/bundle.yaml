# Delivers the signer's live CAs and the partner's to every namespace that asks, as PEM and as a Java trust store.
apiVersion: trust.cert-manager.io/v1alpha1
kind: Bundle
metadata:
  name: company-cas
  annotations:
    bursar.dev/cluster-trust-bundles: |
      - signerName: example.com/internal
        labelSelector: {matchLabels: {state: live}}
spec:
  sources:
    - configMap: {name: partner-ca, key: ca.crt}
  target:
    configMap: {key: ca.crt}
    additionalFormats:
      pkcs12: {key: truststore.p12}
    namespaceSelector: {matchLabels: {trust: company}}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {trust: company}}
---
apiVersion: v1
kind: Namespace
metadata: {name: billing, labels: {trust: company}}
