//! Orders certificates from leaf to root by their key identifiers. No signature is checked.

use std::net::IpAddr;

use x509_parser::prelude::{FromDer, GeneralName, ParsedExtension, X509Certificate};

use super::pem;
use crate::{
    error::{Because, Result},
    run::Run,
};

const INVALID: &str = "a block is not a valid certificate";

pub fn parse(der: &[u8]) -> Result<X509Certificate<'_>> {
    match X509Certificate::from_der(der) {
        Ok(([], certificate)) => Ok(certificate),
        _ => Err(INVALID.into()),
    }
}

#[derive(Clone, Copy)]
pub struct Link<'a> {
    der: &'a [u8],
    /// Empty when absent, as is `issuer`.
    subject: &'a [u8],
    issuer: &'a [u8],
}

impl<'a> Link<'a> {
    pub fn new(der: &'a [u8]) -> Result<Self> {
        let mut link = Self { der, subject: &[], issuer: &[] };
        for extension in parse(der)?.extensions() {
            match extension.parsed_extension() {
                ParsedExtension::SubjectKeyIdentifier(id) => link.subject = id.0,
                ParsedExtension::AuthorityKeyIdentifier(id) => {
                    link.issuer = id.key_identifier.as_ref().map_or(&[], |id| id.0)
                }
                _ => {}
            }
        }
        Ok(link)
    }

    fn is_root(&self) -> bool {
        self.issuer.is_empty() || self.issuer == self.subject
    }
}

pub fn encode(links: &[Link]) -> Vec<u8> {
    links.iter().map(|link| pem::encode("CERTIFICATE", link.der)).collect::<Vec<_>>().concat()
}

pub fn order<'a>(run: &Run, links: &[Link<'a>]) -> Result<Vec<Link<'a>>> {
    run.spend(links.len() * (links.len() / 16 + 50))?;
    let all = 0..links.len();
    let parent =
        |child: usize| all.clone().find(|&other| other != child && links[other].subject == links[child].issuer);
    let parents: Vec<_> = all.clone().map(parent).collect();
    let mut leaves = all.clone().filter(|&index| !parents.contains(&Some(index)));
    let leaf = leaves.next().ok_or("found no leaf certificate")?;
    if leaves.next().is_some() {
        return Err("the certificates do not form one chain".into());
    }
    let chain = std::iter::successors(Some(leaf), |&child| parents[child]).take(links.len() + 1);
    let chain: Vec<_> = chain.map(|index| links[index]).collect();
    if chain.len() > links.len() { Err("the certificates form a cycle".into()) } else { Ok(chain) }
}

pub fn filter(run: &Run, role: &[u8], text: &[u8]) -> Result<Vec<u8>> {
    let blocks: Vec<_> = pem::blocks(text).collect();
    let chain = order(run, &blocks.iter().map(|block| Link::new(&block.der)).collect::<Result<Vec<_>>>()?)?;
    let (first, last) = (&chain[..1], &chain[chain.len() - 1..]);
    Ok(encode(match role {
        b"leaf" if !first[0].is_root() => first,
        b"intermediate" => chain[1..].split(Link::is_root).next().unwrap_or_default(),
        b"root" if last[0].is_root() => last,
        _ => &[],
    }))
}

/// DNS names, then IP addresses, e-mail addresses and URIs.
pub fn alternative_names(der: &[u8]) -> Result<Vec<String>> {
    let certificate = parse(der)?;
    let extension = certificate.subject_alternative_name().because(INVALID)?;
    let address = |bytes: &[u8]| {
        let address = <[u8; 4]>::try_from(bytes).map(IpAddr::from).or(<[u8; 16]>::try_from(bytes).map(IpAddr::from));
        address.ok().map(|address| address.to_canonical().to_string())
    };
    let mut names: Vec<_> = (extension.iter().flat_map(|extension| &extension.value.general_names))
        .filter_map(|name| match *name {
            GeneralName::DNSName(name) => Some((0, name.into())),
            GeneralName::IPAddress(bytes) => Some((1, address(bytes)?)),
            GeneralName::RFC822Name(name) => Some((2, name.into())),
            GeneralName::URI(name) => Some((3, name.into())),
            _ => None,
        })
        .collect();
    names.sort_by_key(|&(rank, _)| rank);
    Ok(names.into_iter().map(|(_, name)| name).collect())
}
