//! The functions whose output is random, which the recorded cases cannot cover.

use bursar_templates::Engine;
use p12_keystore::Pkcs12Archive;
use x509_parser::{pem::Pem, prelude::X509Certificate};

use crate::support::{data, text, unbase64};

fn run(template: &str) -> String {
    text(Engine::Go, template, &data(&[])).unwrap()
}

fn blocks(text: &str) -> Vec<Pem> {
    Pem::iter_from_buffer(text.as_bytes()).map(Result::unwrap).collect()
}

#[test]
fn a_generated_authority_signs_a_leaf_with_its_names_and_lifetime() {
    let output = run(r#"{{ $ca := genCA "ca" 30 }}
        {{- $leaf := genSignedCertWithKey "leaf" (list "192.0.2.1") (list "a.test") 7 $ca (genPrivateKey "ecdsa") }}
        {{- print $ca.Cert $leaf.Cert | filterCertChain "leaf" }}{{ $ca.Cert }}{{ $ca.Key }}{{ $leaf.Key }}{{ certSANs $leaf.Cert }}"#);
    let blocks = blocks(&output);
    let [leaf, authority]: [X509Certificate; 2] = [0, 1].map(|index| blocks[index].parse_x509().unwrap());
    let key = &authority.public_key().subject_public_key.data;
    aws_lc_rs::signature::UnparsedPublicKey::new(&aws_lc_rs::signature::RSA_PKCS1_2048_8192_SHA256, key)
        .verify(leaf.tbs_certificate.as_ref(), &leaf.signature_value.data)
        .unwrap();
    assert_eq!((leaf.is_ca(), authority.is_ca()), (false, true));
    assert_eq!((leaf.subject().to_string(), leaf.issuer().to_string()), ("CN=leaf".into(), "CN=ca".into()));
    assert_eq!(leaf.validity().not_after.timestamp() - leaf.validity().not_before.timestamp(), 7 * 86_400);
    assert_eq!([&blocks[2].label, &blocks[3].label], ["RSA PRIVATE KEY", "EC PRIVATE KEY"]);
    assert!(output.ends_with("[a.test 192.0.2.1]"));
}

#[test]
fn every_kind_of_key_survives_a_trip_through_pkcs12() {
    for call in [
        r#"genSelfSignedCert "a" nil nil 1"#,
        r#"genSelfSignedCertWithKey "a" nil (list) 1 (genPrivateKey "ed25519")"#,
        r#"genCAWithKey "a" 1 (genPrivateKey "ecdsa")"#,
    ] {
        let check = r#"{{ $p := pemToPkcs12Pass $c.Cert $c.Key "pw" | b64dec }}
            {{- eq (pkcs12certPass "pw" $p) $c.Cert }} {{ eq (genCAWithKey "b" 1 (pkcs12keyPass "pw" $p)).Key $c.Key }}"#;
        assert_eq!(run(&format!("{{{{ $c := {call} }}}}{check}")), "true true");
    }
}

#[test]
fn an_archive_that_was_just_opened_still_needs_its_password() {
    let template = r#"{{ $c := genCAWithKey "a" 1 (genPrivateKey "ecdsa") }}
        {{- $p := pemToPkcs12Pass $c.Cert $c.Key "pw" | b64dec }}{{ pkcs12certPass "pw" $p }}{{ pkcs12key $p }}"#;
    assert!(text(Engine::Go, template, &data(&[])).unwrap_err().contains("pkcs12key: wrong password"));
}

#[test]
fn a_trust_store_keeps_two_certificates_with_one_subject() {
    let authority = r#"(genCAWithKey "same" 1 (genPrivateKey "ecdsa")).Cert"#;
    let store = run(&format!(r#"{{{{ pemTruststoreToPKCS12Pass (print {authority} {authority} "\n") "pw" }}}}"#));
    let archive = Pkcs12Archive::from_pkcs12(&unbase64(&store), "pw").unwrap();
    assert_eq!(archive.certs.iter().filter(|bag| bag.trusted).count(), 2);
    assert_ne!(archive.certs[0].friendly_name, archive.certs[1].friendly_name);
}

#[test]
fn htpasswd_makes_a_hash_that_bcrypt_accepts() {
    let line = run(r#"{{ htpasswd "ann" "pw" "bcrypt" }}"#);
    assert!(bcrypt::verify("pw", line.strip_prefix("ann:").unwrap()).unwrap());
}
