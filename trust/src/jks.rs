//! Java's own key store format. The same anchors and password always give the same bytes.

use aws_lc_rs::digest;

use crate::Anchors;

const MAGIC: u32 = 0xFEED_FEED;
const VERSION: u32 = 2;
const TRUSTED_CERTIFICATE: u32 = 2;
/// Part of the format: Java hashes it between the password and the entries.
const WHITENER: &[u8] = b"Mighty Aphrodite";

pub fn encode(anchors: &Anchors, password: &str) -> Vec<u8> {
    let mut store = [MAGIC, VERSION, anchors.iter().len() as u32].map(u32::to_be_bytes).concat();
    // An alias starts with the digest, so the aliases come out sorted too.
    for anchor in anchors.iter() {
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        put_text(&mut store, &anchor.alias().to_lowercase());
        store.extend((anchor.not_before * 1000).to_be_bytes());
        put_text(&mut store, "X509");
        store.extend((anchor.der.len() as u32).to_be_bytes());
        store.extend(&anchor.der);
    }
    let password: Vec<_> = password.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let seal = digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, &[&password, WHITENER, &store].concat());
    store.extend(seal.as_ref());
    store
}

fn put_text(store: &mut Vec<u8>, text: &str) {
    store.extend((text.len() as u16).to_be_bytes());
    store.extend(text.as_bytes());
}
