# Two generations of one signer's CA, and a partner's. The private keys were discarded.
# Kubernetes 1.33 to 1.36 serve this kind as certificates.k8s.io/v1beta1.
apiVersion: certificates.k8s.io/v1
kind: ClusterTrustBundle
metadata:
  name: example.com:internal:g1
  labels: {state: live}
spec:
  signerName: example.com/internal
  trustBundle: |
    -----BEGIN CERTIFICATE-----
    MIIBsjCCAVegAwIBAgIUa5X5G4d45ffmWgMIdp/MxnJwEPYwCgYIKoZIzj0EAwIw
    LTEQMA4GA1UECgwHRXhhbXBsZTEZMBcGA1UEAwwQSW50ZXJuYWwgUm9vdCBHMTAg
    Fw0yNzAxMDIxMjQ5MDhaGA8yMDU2MTIyNTEyNDkwOFowLTEQMA4GA1UECgwHRXhh
    bXBsZTEZMBcGA1UEAwwQSW50ZXJuYWwgUm9vdCBHMTBZMBMGByqGSM49AgEGCCqG
    SM49AwEHA0IABMOwNrG/Vz/azvpFpHN6LOsta1QatEP6rUYIDqtrqVQXJMBsVsdN
    P3iDnasMZVIBlsSD0HFLpfCA/5+In0bwOpOjUzBRMB0GA1UdDgQWBBSiy1nAkeL3
    86pjEb4rkXdNKsI8NzAfBgNVHSMEGDAWgBSiy1nAkeL386pjEb4rkXdNKsI8NzAP
    BgNVHRMBAf8EBTADAQH/MAoGCCqGSM49BAMCA0kAMEYCIQCF1FMpMp0cjhCPHpva
    L4IHHKfHr7KaKM9b8RXyRplu6wIhANhFTniWpN2oXgvtwaIdwjQRC2zRqL/Hrs7y
    gFXhn72g
    -----END CERTIFICATE-----
---
apiVersion: certificates.k8s.io/v1
kind: ClusterTrustBundle
metadata:
  name: example.com:internal:g2
  labels: {state: live}
spec:
  signerName: example.com/internal
  trustBundle: |
    -----BEGIN CERTIFICATE-----
    MIIBsTCCAVegAwIBAgIUGJafoenFyVQ53LqfEnqNURxo9RUwCgYIKoZIzj0EAwIw
    LTEQMA4GA1UECgwHRXhhbXBsZTEZMBcGA1UEAwwQSW50ZXJuYWwgUm9vdCBHMjAg
    Fw0yNzAxMDIxMjQ5MDhaGA8yMDU2MTIyNTEyNDkwOFowLTEQMA4GA1UECgwHRXhh
    bXBsZTEZMBcGA1UEAwwQSW50ZXJuYWwgUm9vdCBHMjBZMBMGByqGSM49AgEGCCqG
    SM49AwEHA0IABP0KGp+I+993mKoWxSFDkUIIGu/v+pLU1yQBEXCy0iYXryF1/tND
    c9heDAO8V6LyAgdXBZGLXZx2kQ6BDO8FbyujUzBRMB0GA1UdDgQWBBQoWVPqqOGe
    BQeI2gu4JdtXz8jbTjAfBgNVHSMEGDAWgBQoWVPqqOGeBQeI2gu4JdtXz8jbTjAP
    BgNVHRMBAf8EBTADAQH/MAoGCCqGSM49BAMCA0gAMEUCIQC3/e+O5Wto1K5xvly1
    hKtJFGZMkJurANQGw/pDaCIMAQIgfdtZntiTGyKLVuqtDDpx6ZoJkIwRpSszLjyF
    wyaJEsg=
    -----END CERTIFICATE-----
---
apiVersion: v1
kind: ConfigMap
metadata: {name: partner-ca, namespace: cert-manager}
data:
  ca.crt: |
    -----BEGIN CERTIFICATE-----
    MIIBqTCCAU+gAwIBAgIUXjTJZIf8//b8rwYzJThKuAwGoLowCgYIKoZIzj0EAwIw
    KTEQMA4GA1UECgwHRXhhbXBsZTEVMBMGA1UEAwwMUGFydG5lciBSb290MCAXDTI3
    MDEwMjEyNDkwOFoYDzIwNTYxMjI1MTI0OTA4WjApMRAwDgYDVQQKDAdFeGFtcGxl
    MRUwEwYDVQQDDAxQYXJ0bmVyIFJvb3QwWTATBgcqhkjOPQIBBggqhkjOPQMBBwNC
    AAS0F/Jloe97H+KAf+Zppeh570ct9yD5JYztll7GltugY4FGwnpMSagcKLMidJtA
    uPQrVw2zAQ55e55KxCXQH/BEo1MwUTAdBgNVHQ4EFgQUryuDh9FFbSPGWcAtquKM
    Fu8JkkIwHwYDVR0jBBgwFoAUryuDh9FFbSPGWcAtquKMFu8JkkIwDwYDVR0TAQH/
    BAUwAwEB/zAKBggqhkjOPQQDAgNIADBFAiEAxgOeoFiEay4YKUcHB02cy6RFPeb+
    MEYUw7PZV20hSP0CIAg9AXeyG2eQS1a6oUY92321lB4s8XsfpR4eMIY0L+yr
    -----END CERTIFICATE-----
