//! The driver of the one issuer: it reads certificates, and swaps the served set.

use std::sync::Arc;

use bursar_decisions::{
    Cause, Fact, Failure, Id, Key, Name, Sealable, Sealed,
    issuers::{
        Certificate, Issuer,
        issuer::{Effect, Outcome, Swap},
    },
};
use bursar_issuers::{Provider, ServingCertificate};
use futures::{StreamExt, stream};

use super::{Issuers, domain::PrivateKeys};
use crate::shell::aside;
use crate::shell::{Driver, Lane, Task};

const CONCURRENT_READS: usize = 8;

/// What [`Certificate::sealed`] holds.
struct Certified(ServingCertificate);

impl Sealable for Certified {}

pub struct Singleton(pub Arc<Issuers>);

impl Driver for Singleton {
    type Machine = Issuer;

    fn prepare(self: &Arc<Self>, _: &Id, _: Option<&Fact>, effect: Effect) -> Task<Outcome> {
        let issuers = self.0.clone();
        match effect {
            // Done here and not in its turn, so that no status says Ready before it is true. It only moves pointers.
            Effect::Swap(swap) => {
                issuers.swap(swap);
                let listening = issuers.listener.as_ref().map(drop).map_err(Clone::clone);
                Task::new(Lane::Remote(0), async move || Outcome::Swapped(listening))
            }
            Effect::ReadCertificates(names) => Task::new(Lane::ApiRead, async move || {
                let read = async |name: Name| (name.clone(), issuers.read_certificate(name).await);
                let reads: Vec<_> = names.into_iter().map(read).collect();
                Outcome::CertificatesRead(stream::iter(reads).buffered(CONCURRENT_READS).collect().await)
            }),
        }
    }
}

impl Issuers {
    pub(super) fn own(&self, name: Name) -> Key {
        Key::new(self.context.settings.issuers.namespace.clone(), name)
    }

    fn swap(&self, Swap { domains, certificates }: Swap) {
        self.authority.swap(|set| {
            for (name, claim) in domains {
                let provider = claim.map(|claim| Provider {
                    domain: self.own(name.clone()),
                    keys: claim.keys.as_ref().and_then(Sealed::open::<PrivateKeys>).map(|keys| keys.0.clone()),
                    claim,
                });
                set.put_provider(name, provider);
            }
            for (hostname, sealed) in certificates {
                set.put_certificate(hostname, sealed.and_then(|sealed| Some(sealed.open::<Certified>()?.0.clone())));
            }
        });
        self.is_open.send_replace(true);
    }

    async fn read_certificate(&self, name: Name) -> Result<Certificate, Failure> {
        let data = self.read_secret(&self.own(name.clone())).await?.data;
        let fingerprint =
            self.context.keyring.begin().entries(data.iter().map(|(key, value)| (key, value.expose()))).finish();
        let (certified, certificate) = aside(move || ServingCertificate::parse(&data))
            .await?
            .map_err(|why| Failure::new(Cause::Content, format_args!("Secret {name:?} is unusable: {why}")))?;
        Ok(Certificate { sealed: Sealed::new(fingerprint, Certified(certified)), ..certificate })
    }
}
