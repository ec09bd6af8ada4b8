//! Reads and writes PKCS#12 archives.

use std::rc::Rc;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use p12_keystore::{Certificate, KeyStore, KeyStoreEntry, Pkcs12Archive, Pkcs12Limits, PrivateKeyChain};

use super::{
    chain::{self, Link},
    key::{self, PrivateKey},
    pem,
};
use crate::{
    error::{Because, Result},
    functions::{Call, encoding::base64},
    run::Run,
    value::{Text, Value},
};

const STEPS: usize = 5_000;
/// The archive says how long its password takes to check. This admits the 600,000 rounds that OWASP advises.
const MOST_ROUNDS: u64 = 4_000_000;
/// What OpenSSL and ESO write.
const ROUNDS: u32 = 2048;

pub struct OpenArchive {
    bytes: Text,
    password: Text,
    content: Pkcs12Archive,
}

fn open(run: &Run, bytes: &[u8], password: &str) -> Result<Rc<OpenArchive>> {
    if let Some(last) =
        run.archive.borrow().as_ref().filter(|last| *last.bytes == *bytes && *last.password == *password.as_bytes())
    {
        run.spend(super::KEY_STEPS)?;
        return Ok(last.clone());
    }
    run.spend(STEPS)?;
    let limits = Pkcs12Limits::default().max_kdf_cost(MOST_ROUNDS).allow_scrypt(false);
    let archive = Pkcs12Archive::from_pkcs12_with_limits(bytes, password, &limits)
        .because("wrong password, or not a binary PKCS#12 archive")?;
    if archive.keys.len() != 1 || archive.certs.is_empty() {
        return Err("the archive must hold one private key and its certificate".into());
    }
    let opened = Rc::new(OpenArchive { bytes: run.bytes(bytes)?, password: run.bytes(password)?, content: archive });
    run.archive.replace(Some(opened.clone()));
    Ok(opened)
}

pub fn key(run: &Run, bytes: &[u8], password: &str) -> Result<Vec<u8>> {
    Ok(pem::encode(
        "PRIVATE KEY",
        PrivateKey::from_der(open(run, bytes, password)?.content.keys[0].key.as_der())?.pkcs8()?,
    ))
}

/// From leaf to root if they form one chain, else as stored.
pub fn certificates(run: &Run, bytes: &[u8], password: &str) -> Result<Vec<u8>> {
    let archive = open(run, bytes, password)?;
    let links = archive.content.certs.iter().map(|bag| Link::new(bag.cert.as_der())).collect::<Result<Vec<_>>>()?;
    Ok(chain::encode(&chain::order(run, &links).or_else(|fault| fault.tolerate(links))?))
}

fn read_certificates(text: &[u8], most: usize) -> Result<Vec<Certificate>> {
    let read = |block: pem::Block| Certificate::from_der(&block.der).because("a block is not a valid certificate");
    let certificates = pem::blocks(text).take(most).map(read).collect::<Result<Vec<_>>>()?;
    if certificates.is_empty() && !text.is_empty() { Err("no PEM block found".into()) } else { Ok(certificates) }
}

/// The key and the first `most` certificates.
pub fn key_store(c: &Call, most: usize, password: &str) -> Result<Value> {
    let certificates = read_certificates(c.str(0), most)?;
    let id = digest(&SHA1_FOR_LEGACY_USE_ONLY, certificates.first().ok_or("no certificate given")?.as_der());
    let key = p12_keystore::PrivateKey::from_der(&PrivateKey::from_pem(c.str(1))?.pkcs8()?).because(key::INVALID)?;
    let mut store = KeyStore::new();
    // ESO names no entry, which Java then calls "1".
    store.add_entry("1", KeyStoreEntry::PrivateKeyChain(PrivateKeyChain::new(id.as_ref().to_vec(), key, certificates)));
    write(c, &store, password)
}

pub fn trust_store(c: &Call, password: &str) -> Result<Value> {
    let mut store = KeyStore::new();
    for (index, certificate) in read_certificates(c.str(0), usize::MAX)?.into_iter().enumerate() {
        // Java keeps one entry for each alias, and a renewed CA has its predecessor's subject.
        let mut alias = certificate.subject().replace(|c| c > '\u{ffff}', "?");
        if store.entry(&alias).is_some() {
            alias = format!("{alias} ({index})");
        }
        store.add_entry(&alias, KeyStoreEntry::Certificate(certificate));
    }
    write(c, &store, password)
}

fn write(c: &Call, store: &KeyStore, password: &str) -> Result<Value> {
    c.run.spend(STEPS)?;
    c.run.mark_random();
    let written = store.writer(password).encryption_iterations(ROUNDS).mac_iterations(ROUNDS).write();
    c.text(base64(written.because("could not write the archive")?))
}
