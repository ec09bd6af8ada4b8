//! Flags of ESO and trust-manager that bursar does not have, each with what to do in its place.

const NO_WEBHOOK: &str = "there is no admission webhook; remove it";

/// Each entry's names are separated by spaces.
const RETIRED: [(&str, &str); 13] = [
    ("client-qps client-burst", "requests are limited by how many are in flight; use --api-concurrency"),
    (
        "enable-secrets-caching enable-configmaps-caching enable-managed-secrets-caching \
         enable-secret-api-read-on-cache-mismatch",
        "no cache holds Secret values, so there is nothing to choose; remove it",
    ),
    (
        "enable-vault-token-cache experimental-enable-vault-token-cache vault-token-cache-size \
         experimental-vault-token-cache-size experimental-enable-aws-session-cache",
        "a login is always kept until its store or credentials change; remove it",
    ),
    (
        "metrics-secure metrics-auth metrics-cert-dir metrics-cert-name metrics-key-name enable-http2",
        "metrics are plain HTTP; limit who reaches them with a NetworkPolicy, or put a proxy in front",
    ),
    ("enable-extended-metric-labels", "series carry no labels of their object; join with kube-state-metrics"),
    ("enable-secret-store-reconciler", "SecretStores are always validated; remove it"),
    ("zap-time-encoding", "times are always RFC 3339; remove it"),
    ("log-level", "use --loglevel"),
    ("leader-elect", "use --enable-leader-election"),
    ("metrics-port", "use --metrics-addr"),
    ("readiness-probe-port readiness-probe-path healthz-addr", "use --live-addr, which serves /healthz and /readyz"),
    ("webhook-host webhook-port webhook-certificate-dir", NO_WEBHOOK),
    ("cert-dir dns-name lookahead-interval check-interval", NO_WEBHOOK),
];

/// `name` is written as a flag is, without the dashes in front.
pub fn explain(name: &str) -> Option<String> {
    let (_, advice) = RETIRED.iter().find(|(names, _)| names.split(' ').any(|known| known == name))?;
    Some(format!("{name} is an upstream setting that does not apply to bursar: {advice}"))
}
