# Prometheus rules. An object's namespace is `exported_namespace` unless the scrape honours labels.
groups:
  - name: bursar
    rules:
      - alert: BursarAbsent
        expr: absent(bursar_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of bursar is being scraped.
      - alert: BursarHasNoLeader
        expr: max by (job, namespace) (bursar_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.job }} holds the Lease, so nothing is being synced.
      - alert: BursarNotReady
        expr: bursar_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot list something that it serves. Its /readyz says what."
      - alert: BursarQueueIsOld
        expr: bursar_queue_age_seconds > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Work on {{ $labels.instance }} has waited {{ humanizeDuration $value }} for a provider or the API server.
      - alert: BursarLogHasGaps
        expr: bursar_log_healthy == 0 or increase(bursar_log_gaps_total[15m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is syncing without recording it. Check the log's volume."
      - alert: SecretStoreNotReady
        expr: >-
          secretstore_status_condition{condition="Ready",status="False"} == 1
          or clustersecretstore_status_condition{condition="Ready",status="False"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The store {{ $labels.name }} is not Ready. `bursar explain` says why.
      - alert: ExternalSecretNotReady
        expr: externalsecret_status_condition{condition="Ready",status="False"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: ExternalSecret {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} is not Ready.
      - alert: ExternalSecretIsStale
        expr: >-
          time() - externalsecret_last_success_timestamp_seconds > 86400
          and ignoring (condition, status) externalsecret_status_condition{condition="Ready",status="False"} == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: >-
            ExternalSecret {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} is failing, and last
            synced {{ humanizeDuration $value }} ago.
      - alert: PushSecretNotReady
        expr: pushsecret_status_condition{condition="Ready",status="False"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: PushSecret {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} is not Ready.
      - alert: BundleNotSynced
        expr: bundle_status_condition{condition="Synced",status="False"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Bundle {{ $labels.name }} is not synced.
      - alert: IssuerNotReady
        expr: federationdomain_status_condition{condition="Ready",status="False"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: FederationDomain {{ $labels.name }} is not Ready.
      - alert: TrustAnchorExpiresSoon
        # Not those that have expired: a bundle of public CAs nearly always holds some.
        expr: bursar_trust_anchor_expiry_timestamp_seconds - time() > 0 < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subject }} in {{ $labels.kind }} {{ $labels.name }} expires in {{ humanizeDuration $value }}."
      - alert: ProviderCallsAreFailing
        expr: >-
          sum by (job, provider) (rate(externalsecret_provider_api_calls_count{status="error"}[10m]))
          / sum by (job, provider) (rate(externalsecret_provider_api_calls_count[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ humanizePercentage $value }} of the calls to {{ $labels.provider }} fail."
