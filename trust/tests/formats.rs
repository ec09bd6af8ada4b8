//! OpenSSL and Java's keytool read every format.

use std::process::Command;

use bursar_api::bundle::Pkcs12Profile;
use bursar_testbed::{Scratch, common_tool};
use bursar_trust::{Anchors, jks, pkcs12};

use crate::named;

fn anchors() -> Anchors {
    let pem = ["Plain Root", "Plain Root", "Főtanúsítvány", "Lock \u{1f512}\0"].map(named).concat();
    Anchors::from_pem(pem.as_bytes()).expect("the certificates are sound")
}

/// What `program` prints on both streams, with `store` as its last argument.
fn run(program: &str, arguments: &str, store: &[u8]) -> String {
    let scratch = Scratch::new();
    let mut command = Command::new(common_tool(program));
    command.args(arguments.split(' ')).arg(scratch.write("store", store)).env("LC_ALL", "C.UTF-8");
    let output = command.output().expect("the program starts");
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{program} {arguments}: {printed}");
    printed
}

fn assert_holds(printed: &str, anchors: &Anchors) {
    assert_eq!(Anchors::from_pem(printed.as_bytes()).as_ref(), Ok(anchors), "{printed}");
}

fn assert_java_trusts(options: &str, store: &[u8], anchors: &Anchors) {
    let printed = run("keytool", &format!("-list -rfc {options} -keystore"), store);
    assert_holds(&printed, anchors);
    assert_eq!(printed.matches("trustedCertEntry").count(), anchors.iter().len(), "{printed}");
    assert_eq!(printed.matches("|cn=plain root").count(), 2, "{printed}");
}

#[test]
fn both_tools_read_pem() {
    let anchors = anchors();
    for pem in [anchors.to_sorted_pem(), anchors.to_shuffled_pem()] {
        assert_holds(&run("openssl", "storeutl -certs", pem.as_bytes()), &anchors);
        assert_holds(&run("keytool", "-printcert -rfc -file", pem.as_bytes()), &anchors);
    }
}

#[test]
fn keytool_reads_jks() {
    let anchors = anchors();
    for password in ["changeit", "pässwörd"] {
        assert_java_trusts(
            &format!("-storetype JKS -storepass {password}"),
            &jks::encode(&anchors, password),
            &anchors,
        );
    }
}

#[test]
fn both_tools_read_pkcs12_in_every_profile() {
    let anchors = anchors();
    for (profile, password, protection) in [
        (Pkcs12Profile::LegacyRC2, "changeit", "pbeWithSHA1And40BitRC2-CBC, Iteration 2048"),
        (Pkcs12Profile::LegacyDES, "changeit", "pbeWithSHA1And3-KeyTripleDES-CBC, Iteration 2048"),
        (Pkcs12Profile::Modern2023, "changeit", "PBES2, PBKDF2, AES-256-CBC, Iteration 2048"),
        (Pkcs12Profile::Modern2023, "", "PKCS7 Data\nCertificate bag"),
    ] {
        let store = pkcs12::encode(&anchors, password, profile).unwrap();
        let printed = run("openssl", &format!("pkcs12 -legacy -info -nokeys -passin pass:{password} -in"), &store);
        assert_holds(&printed, &anchors);
        assert!(printed.contains(protection), "{printed}");
        assert_java_trusts(&format!("-storetype PKCS12 -storepass {password}"), &store, &anchors);
    }
}
