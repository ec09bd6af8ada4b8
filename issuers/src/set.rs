//! Everything that is served at one moment.

use std::{collections::HashMap, sync::Arc};

use bursar_decisions::{
    Key, Name,
    issuers::{Address, Claim},
};

use crate::{KeySet, ServingCertificate};

pub struct Provider {
    /// The FederationDomain.
    pub domain: Key,
    pub claim: Arc<Claim>,
    pub keys: Option<KeySet>,
}

#[derive(Clone, Default)]
pub struct Set {
    by_name: HashMap<Name, Arc<Provider>>,
    by_address: HashMap<Name, Arc<Provider>>,
    certificates: HashMap<Name, ServingCertificate>,
}

impl Set {
    pub fn put_provider(&mut self, name: Name, provider: Option<Provider>) {
        if let Some(old) = self.by_name.remove(&name)
            && let Some(address) = &old.claim.address
            // Another domain may have taken its address in the same swap.
            && self.by_address.get(&address.key).is_some_and(|holder| Arc::ptr_eq(holder, &old))
        {
            self.by_address.remove(&address.key);
        }
        if let Some(provider) = provider.map(Arc::new) {
            self.by_address
                .extend(provider.claim.address.iter().map(|address| (address.key.clone(), provider.clone())));
            self.by_name.insert(name, provider);
        }
    }

    /// The empty hostname's is the default certificate.
    pub fn put_certificate(&mut self, hostname: Name, certificate: Option<ServingCertificate>) {
        match certificate {
            Some(certificate) => self.certificates.insert(hostname, certificate),
            None => self.certificates.remove(&hostname),
        };
    }

    pub(crate) fn len(&self) -> usize {
        self.by_name.len()
    }

    pub(crate) fn named(&self, domain: &str) -> Option<&Arc<Provider>> {
        self.by_name.get(domain)
    }

    pub(crate) fn at(&self, address: &Address) -> Option<&Arc<Provider>> {
        self.by_address.get(&address.key)
    }

    /// rustls gives the name in lower case.
    pub(crate) fn certificate(&self, server_name: Option<&str>) -> Option<&ServingCertificate> {
        server_name.and_then(|name| self.certificates.get(name.trim_end_matches('.'))).or(self.certificates.get(""))
    }
}
