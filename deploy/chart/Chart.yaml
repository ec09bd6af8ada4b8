apiVersion: v2
name: bursar
description: One operator for secrets, trust bundles and OIDC issuers, which records every decision
type: application
version: 0.1.0
appVersion: 0.1.0
