//! Which claims are in each other's way. Every issuer that parses counts, valid or not.

use std::{collections::HashMap, sync::Arc};

use crate::{
    Name,
    issuers::{Claim, Verdict},
};

/// The maps are only looked into, so their order cannot sway a decision.
#[derive(Default)]
pub struct Conflicts<'a> {
    /// Domains by issuer.
    issuers: HashMap<&'a str, Witnesses<'a>>,
    /// Secrets by hostname.
    hosts: HashMap<&'a str, Witnesses<'a>>,
}

/// The first two different values, each with the domain that gave it: enough to name an opponent for anyone.
struct Witnesses<'a> {
    first: (&'a Name, &'a Name),
    second: Option<&'a Name>,
}

impl<'a> Conflicts<'a> {
    pub fn among(claims: impl Iterator<Item = (&'a Name, &'a Arc<Claim>)>) -> Self {
        let mut conflicts = Self::default();
        for (name, claim) in claims {
            let Some(address) = &claim.address else { continue };
            note(&mut conflicts.issuers, &address.key, name, name);
            if let Some(secret) = &claim.tls_secret {
                note(&mut conflicts.hosts, &address.hostname, secret, name);
            }
        }
        conflicts
    }

    /// It has yet to say whether the domain is served.
    pub fn verdict(&self, name: &Name, claim: &Claim) -> Verdict {
        let address = claim.address.as_ref();
        Verdict {
            revision: claim.revision,
            duplicate: address.and_then(|address| self.issuers.get(&*address.key)?.against(Some(name))),
            rival: address.and_then(|address| self.hosts.get(&*address.hostname)?.against(claim.tls_secret.as_ref())),
            serving: None,
        }
    }
}

fn note<'a>(all: &mut HashMap<&'a str, Witnesses<'a>>, key: &'a str, value: &'a Name, domain: &'a Name) {
    let witnesses = all.entry(key).or_insert(Witnesses { first: (value, domain), second: None });
    if witnesses.first.0 != value {
        witnesses.second.get_or_insert(domain);
    }
}

impl Witnesses<'_> {
    fn against(&self, value: Option<&Name>) -> Option<Name> {
        let second = self.second?;
        Some(if value == Some(self.first.0) { second } else { self.first.1 }.clone())
    }
}
