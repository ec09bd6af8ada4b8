//! PEM as people paste it, and as they damage it.

use base64::prelude::*;
use bursar_trust::{Anchors, Fault, Package, PemError};
use proptest::prelude::*;
use rcgen::{DnType, KeyPair};

use crate::{authority, named};

fn read(text: &str) -> Anchors {
    Anchors::from_pem(text.as_bytes()).unwrap_or_else(|error| panic!("{error} in {text:?}"))
}

#[test]
fn pasted_pem_gives_the_same_anchors_as_clean_pem() {
    let (a, b, retired) = (named("a"), named("b"), named("retired"));
    let clean = format!("{a}{b}");
    let prefixed =
        |text: &str, prefix: &str| text.lines().map(|line| [prefix, line, "\n"].concat()).collect::<String>();
    assert_eq!(read(&clean).iter().len(), 2);
    for pasted in [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', " \t\n\n"),
        clean.replace('\n', " "),
        clean.trim_end().into(),
        prefixed(&clean, "    "),
        prefixed(&clean, "\u{a0}\u{a0}"),
        format!("\u{feff}{a}\u{feff}{b}"),
        format!("# Zürich\n{a}\nsubject=CN = b\n======\n{b}the end"),
        format!("{}{b}", a.trim_end()),
        format!("{b}{a}{b}"),
        format!("{a}{}{b}", prefixed(&retired, "# ")),
        format!("{a}# {}\n{b}", retired.replace('\n', " ")),
        format!("# from -----BEGIN CERTIFICATE----- to -----END CERTIFICATE-----\n{clean}"),
    ] {
        assert_eq!(read(&pasted), read(&clean), "{pasted:?}");
    }
}

#[test]
fn tidied_pem_has_each_marker_on_a_line_of_its_own() {
    let (a, b) = (named("a"), named("b"));
    let clean = format!("{a}{b}");
    for saved in [
        format!("\u{feff}{a}\u{feff}{b}").replace('\n', "\r\n"),
        format!("{}{b}", a.trim_end()),
        format!("{}\u{feff}{b}", a.trim_end()),
        clean.replace('\n', "\r    "),
    ] {
        assert_eq!(String::from_utf8(bursar_trust::tidy(saved.as_bytes())).unwrap(), clean.trim_end());
    }
}

#[test]
fn damage_is_refused_with_its_position() {
    let (good, other) = (named("good"), named("other"));
    let lines: Vec<_> = other.lines().collect();
    let without = |index: usize| [&lines[..index], &lines[index + 1..]].concat().join("\n");
    let key = KeyPair::generate().unwrap().serialize_pem();
    for (damaged, fault) in [
        (key.clone(), Fault::PrivateKey),
        (key.replace("PRIVATE KEY", "CERTIFICATE"), Fault::NotX509),
        (other.replace("CERTIFICATE", "X509 CRL"), Fault::OtherType("X509 CRL".into())),
        (without(lines.len() - 1), Fault::NoEnd),
        (without(2), Fault::NotX509),
        (other.replace("-----", "—–"), Fault::NoBeginning),
        (other.replace('\n', "\\n"), Fault::Base64),
        (format!("# Root\n{other}").replace('\n', " "), Fault::InComment),
        (format!("# {good}{other}").replace('\n', " "), Fault::InComment),
        (other.chars().flat_map(|c| [c, '\0']).collect(), Fault::Utf16),
        (format!("ca.crt: {other}"), Fault::NoBeginning),
        (other.replacen('\n', "\nProc-Type: 4,ENCRYPTED\n\n", 1), Fault::Headers),
    ] {
        let text = format!("{good}# next\n{damaged}\n{good}").replace('\n', "\r\n");
        let expected = PemError { block: 2, line: good.lines().count() + 2, fault };
        assert_eq!(Anchors::from_pem(text.as_bytes()), Err(expected));
    }
    let headless = Anchors::from_pem(without(0).as_bytes()).unwrap_err();
    assert_eq!((headless.line, headless.fault), (lines.len() - 1, Fault::NoBeginning));
}

#[test]
fn negative_serial_number_is_refused() {
    let mut der = read(&named("a")).iter().next().unwrap().der.clone();
    let version = der.windows(6).position(|bytes| bytes == b"\xa0\x03\x02\x01\x02\x02").unwrap();
    der[version + 7] = 0x91;
    let text = format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----", BASE64_STANDARD.encode(der));
    assert_eq!(Anchors::from_pem(text.as_bytes()).unwrap_err().fault, Fault::NegativeSerial);
}

#[test]
fn output_is_normalised_and_its_order_ignores_the_input() {
    let certificates: Vec<_> = (0..20).map(|index| named(&index.to_string())).collect();
    assert_eq!(read(&certificates[0].replace('\n', " ")).to_shuffled_pem(), certificates[0]);
    assert_eq!(read(&certificates[0]).to_sorted_pem(), certificates[0].trim_end());

    let (forward, backward) = (read(&certificates.concat()), read(&certificates.into_iter().rev().collect::<String>()));
    assert_eq!(forward.to_shuffled_pem(), backward.to_shuffled_pem());
    assert_ne!(forward.to_shuffled_pem().trim_end(), forward.to_sorted_pem());
    assert!(forward.iter().map(|anchor| anchor.digest).is_sorted());
}

#[test]
fn subject_reads_as_in_go() {
    let parts = [(DnType::CommonName, "#1 Root "), (DnType::CountryName, "CH"), (DnType::OrganizationName, "A, B+C")];
    assert_eq!(read(&authority(&parts)).iter().next().unwrap().subject, r"CN=\#1 Root\ ,O=A\, B\+C,C=CH");
    let other = [(DnType::CustomDnType(vec![2, 5, 4, 97]), "A-1"), (DnType::CommonName, "a")];
    assert_eq!(read(&authority(&other)).iter().next().unwrap().subject, "CN=a,2.5.4.97=#1303412d31");
}

#[test]
fn package_needs_a_name_a_version_and_sound_certificates() {
    let package = |name: &str, bundle: &str| {
        Package::parse(&format!("\u{feff}{}", serde_json::json!({"name": name, "version": "1", "bundle": bundle})))
    };
    let pem = named("a");
    let digest = hex::encode(bursar_trust::sha256(pem.as_bytes()));
    assert_eq!(package("debian", &pem).unwrap().version, format!("debian-1-{}", &digest[..16]));
    assert_eq!(package("", &pem).unwrap_err().to_string(), "its \"name\" is empty");
    assert!(package("debian", &pem[..100]).unwrap_err().to_string().contains("block 1, at line 1"));
}

proptest! {
    #[test]
    fn cut_never_loses_a_certificate_silently(start in 0..1200usize, length in 1..200usize) {
        let mut text = format!("{}{}", named("a"), named("b"));
        text.replace_range(start.min(text.len())..(start + length).min(text.len()), "");
        prop_assert!(Anchors::from_pem(text.as_bytes()).ok().is_none_or(|anchors| anchors.iter().len() == 2));
    }
}
