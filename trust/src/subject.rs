//! A certificate's subject as Go prints it, which key store aliases contain.

use x509_parser::{
    asn1_rs::Tag,
    x509::{AttributeTypeAndValue, X509Name},
};

use crate::pkcs12::der;

/// In the order in which they are printed.
const KNOWN: [(&str, &str); 9] = [
    ("2.5.4.5", "SERIALNUMBER"),
    ("2.5.4.3", "CN"),
    ("2.5.4.11", "OU"),
    ("2.5.4.10", "O"),
    ("2.5.4.17", "POSTALCODE"),
    ("2.5.4.9", "STREET"),
    ("2.5.4.7", "L"),
    ("2.5.4.8", "ST"),
    ("2.5.4.6", "C"),
];

pub fn format(name: &X509Name<'_>) -> String {
    let attributes: Vec<_> = name.iter_attributes().map(|it| (it.attr_type().to_id_string(), text(it))).collect();
    let known = KNOWN.iter().map(|(oid, label)| {
        let values = attributes.iter().filter(|(other, _)| other == oid);
        let mut values: Vec<_> = values.map(|(_, value)| format!("{label}={}", escape(value))).collect();
        if matches!(*label, "SERIALNUMBER" | "CN") { values.pop().unwrap_or_default() } else { values.join("+") }
    });
    let others = attributes.iter().rev().filter(|(oid, _)| KNOWN.iter().all(|(known, _)| known != oid));
    let parts = known.chain(others.map(|(oid, value)| format!("{oid}=#{}", hex::encode(encoded(value)))));
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(",")
}

fn text(attribute: &AttributeTypeAndValue<'_>) -> String {
    let bytes = attribute.as_slice();
    match attribute.attr_value().tag() {
        Tag::BmpString => {
            let units = bytes.as_chunks().0.iter().copied().map(u16::from_be_bytes);
            String::from_utf16_lossy(&units.collect::<Vec<_>>())
        }
        Tag::T61String => bytes.iter().copied().map(char::from).collect(),
        _ => String::from_utf8_lossy(bytes).into(),
    }
}

/// Go encodes the value anew, as a PrintableString if it can be one and otherwise as a UTF8String.
fn encoded(value: &str) -> Vec<u8> {
    let is_printable = value.chars().all(|c| c.is_ascii_alphanumeric() || " '()+,-./:=?".contains(c));
    der(if is_printable { 0x13 } else { 0x0c }, value.as_bytes())
}

/// As RFC 2253 has it.
fn escape(value: &str) -> String {
    let escaped = value.char_indices().flat_map(|(at, c)| {
        let is_special = match c {
            ' ' => at == 0 || at + 1 == value.len(),
            '#' => at == 0,
            _ => ",+\"\\<>;".contains(c),
        };
        is_special.then_some('\\').into_iter().chain([c])
    });
    escaped.collect()
}
