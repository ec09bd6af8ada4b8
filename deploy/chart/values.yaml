# Any setting of config.toml, passed as a flag. The account's permissions follow from these: see docs/operations.md.
settings:
  # Add "issuers" to serve FederationDomains.
  controllers: [secrets, trust]
  log-format: json
  # Serve one namespace, with Roles in place of ClusterRoles.
  # namespace: shop
  # Serve Bundles, with their sources in this namespace.
  # trust-namespace: cert-manager

image:
  # Build it from the Dockerfile, push it, and name it here.
  repository: bursar
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# One leads and the others stand by. All of them serve issuers.
replicas: 2
strategy: {}

crds:
  # Installs those that the cluster lacks, and upgrades those that this release installed. None is ever deleted.
  # `helm template` cannot see the cluster, so it prints all of them.
  install: true

serviceAccount:
  create: true
  # Empty: the release's full name.
  name: ""
  annotations: {}

rbac:
  create: true
  # Ask for tokens of the ServiceAccounts that stores name. Kubernetes, JWT and workload-identity logins need it.
  serviceAccountTokens: true
  # Roll the workloads that bursar.dev/restart names.
  restarts: true
  # What ExternalSecrets may write under unsafe-allow-generic-targets.
  genericTargets:
    - apiGroups: [""]
      resources: [configmaps]
  # Let the built-in view, edit and admin roles cover the namespaced secrets kinds.
  aggregate: true

# Where each replica keeps its event log. Leave room above the log-retention setting.
logVolume:
  # Any volume source. Empty: an emptyDir of sizeLimit, which outlasts the container but not the pod.
  source: {}
  sizeLimit: 512Mi

resources:
  requests:
    cpu: 50m
    memory: 96Mi
  limits:
    memory: 512Mi

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# Made when there is more than one replica.
disruptionBudget:
  enabled: true
  maxUnavailable: 1

# Made when the controllers include "issuers".
issuerService:
  enabled: true
  type: ClusterIP
  port: 443
  annotations: {}

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # For all three, so that Prometheus selects them.
  labels: {}
  interval: 30s
  # Off, as in ESO's chart, an object's namespace arrives as exported_namespace.
  honorLabels: false

podAnnotations: {}
podLabels: {}
env: []
extraVolumes: []
extraVolumeMounts: []
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
