//! When each trust anchor expires.

use bursar_actors::shell::Board;
use bursar_decisions::{Fact, Source};

use super::text::{Text, Type};

const EXPIRY: &str = "bursar_trust_anchor_expiry_timestamp_seconds";

pub fn expiries(board: &Board) -> String {
    let mut text = Text::default();
    text.heading(EXPIRY, Type::Gauge, "The notAfter of each certificate in a ClusterTrustBundle or a Bundle.");
    for (key, fact) in [Source::ClusterTrustBundle, Source::BundleContent].iter().flat_map(|source| board.all(source)) {
        let (kind, certificates) = match &fact {
            Fact::ClusterTrustBundle(view) => ("ClusterTrustBundle", &view.certificates),
            Fact::BundleContent(content) => ("Bundle", &content.certificates),
            _ => continue,
        };
        for it in certificates {
            let labels = [("kind", kind), ("name", &key.name), ("sha256", &it.digest), ("subject", &it.subject)];
            text.sample(EXPIRY, &labels, it.not_after.seconds());
        }
    }
    text.0
}
