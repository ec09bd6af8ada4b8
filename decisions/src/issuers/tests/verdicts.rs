//! Who is served, with which certificate, and what statuses say.

use super::*;

const SAME_SECRET: &str = "SameIssuerHostMustUseSameSecret";

#[test]
fn verdicts_come_in_order_and_only_successes_are_served() {
    let domains = [
        ("good", "https://a.com/good", None, "Success"),
        ("twin", "https://b.com/x", Some("one"), "Duplicate"),
        ("twin-invalid", "https://B.com:443/%78?q", Some("two"), "Duplicate"),
        ("rival", "https://b.com:8443/y", Some("one"), SAME_SECRET),
        ("bystander", "https://b.com/z", None, SAME_SECRET),
        ("rival-invalid", "https://b.com/", Some("one"), SAME_SECRET),
        ("plain", "http://a.com/good", None, "Invalid"),
        ("unparsed", "https://a.com:p", None, "Invalid"),
        ("unparsed-too", "https://a.com:p", None, "Invalid"),
        ("v6", "https://[::1]/x", Some("one"), "Success"),
        ("v6-other", "https://[::2]/x", Some("two"), "Success"),
    ];
    let mut world = World::new();
    domains.iter().for_each(|(name, issuer, secret, _)| world.add(name, issuer, *secret));
    world.settle();
    for (name, _, _, verdict) in domains {
        assert_eq!(&*world.status(name).summary.as_ref().unwrap().status, verdict, "{name}");
        assert_eq!(world.served().contains_key(name), verdict == "Success", "{name}");
        assert_eq!(&*world.status(name).phase, if verdict == "Success" { "Ready" } else { "Error" }, "{name}");
    }
    for (name, message) in [
        ("good", "Provider successfully created"),
        ("twin", "Duplicate issuer: https://b.com/x"),
        (
            "rival",
            "Issuers with the same DNS hostname (address not including port) must use the same secretName: b.com",
        ),
        ("plain", r#"Invalid: issuer must have "https" scheme"#),
    ] {
        assert_eq!(&*world.status(name).summary.as_ref().unwrap().message, message);
    }
    assert_eq!(world.says("unparsed", "IssuerIsUnique").0, None);
    for (name, reason, other) in [
        ("twin", "DuplicateIssuer", "\"twin-invalid\""),
        ("twin-invalid", "DuplicateIssuer", "\"twin\""),
        ("rival", "DifferentSecretRefsFound", "\"twin-invalid\""),
    ] {
        let is_it =
            |(on, event): &&(Name, Event)| &**on == name && &*event.reason == reason && event.message.contains(other);
        assert_eq!(world.events.iter().filter(is_it).count(), 1, "{name}");
    }
}

#[test]
fn a_change_swaps_and_writes_only_what_it_affects_down_to_the_empty_set() {
    let mut world = World::new();
    (0..20).for_each(|n| world.add(&format!("d{n}"), &format!("https://a.com/{n}"), None));
    world.settle();
    assert_eq!(std::mem::take(&mut world.status_writes).len(), 20);

    let swaps = world.swaps.len();
    world.add("twin", "https://a.com/7", None);
    world.settle();
    assert_eq!(world.swaps[swaps..], [Swap { domains: vec![("d7".into(), None)], certificates: vec![] }]);
    assert_eq!(world.status_writes, ["d7", "twin"]);

    world.put(id("d7"), None);
    world.settle();
    assert_eq!(world.says("twin", "Ready").0, Some(true));
    world.board.retain(|id, _| id.source != Source::FederationDomain);
    world.settle();
    assert!(world.served().is_empty() && world.shown("").is_some());
}

#[test]
fn a_restart_serves_everything_in_its_first_swap_and_writes_nothing_under_any_crd() {
    for crd in [Crd::Both, Crd::OnlySummary, Crd::OnlyConditions] {
        let mut world = World { crd, ..World::new() };
        world.add("a", "https://a.com/a", None);
        world.add("twin", "https://a.com/x", None);
        world.add("twin-too", "https://a.com/x", None);
        world.settle();
        world.wait(DAY);
        assert_eq!(world.status_writes.len(), 3);

        world.restart();
        assert_eq!((world.swaps.len(), world.status_writes.len()), (1, 0));
        assert!(world.served().keys().eq(&["a"]) && world.served()["a"].keys.is_some() && world.shown("").is_some());
    }
}

#[test]
fn a_failing_status_write_is_retried_and_unserves_nothing() {
    let mut world = World { status_failure: Some(Failure::new(Cause::Forbidden, "no")), ..World::new() };
    world.add("a", "https://a.com", None);
    world.settle();
    assert!(world.served()["a"].keys.is_some() && world.status("a").conditions.is_empty());
    world.status_failure = None;
    world.wait(Span::SECOND);
    assert_eq!(world.says("a", "Ready").0, Some(true));
}

#[test]
fn ready_needs_a_certificate_that_is_in_date_and_for_the_host() {
    let mut world = World::new();
    world.remove_secret("bursar-default-tls-certificate");
    world.certificate("wild", "*.b.com");
    let domains = [
        ("named", "https://x.b.com/1", Some("wild"), true, r#"the certificate in Secret "wild" is shown"#),
        ("neighbour", "https://x.b.com/2", None, true, r#"the certificate in Secret "wild" is shown"#),
        ("deep", "https://y.x.b.com", Some("wild"), false, r#"is for ["*.b.com"], not for y.x.b.com"#),
        ("absent", "https://c.com", Some("typo"), false, r#"Secret "typo" does not exist"#),
        ("ip", "https://10.0.0.1", Some("wild"), false, r#"Secret "bursar-default-tls-certificate" does not exist"#),
    ];
    domains.iter().for_each(|(name, issuer, secret, ..)| world.add(name, issuer, *secret));
    world.settle();
    for (name, _, _, ready, ending) in domains {
        let (holds, message) = world.says(name, "TLSCertificateValid");
        assert!(holds == Some(ready) && message.ends_with(ending), "{name}: {message}");
        assert_eq!(world.says(name, "Ready").0, Some(ready));
    }
    world.wait(Span(DAY.0 * 365));
    assert!(world.says("named", "TLSCertificateValid").1.contains("expired at"));
}

#[test]
fn a_host_keeps_its_certificate_until_there_is_a_usable_new_one() {
    let mut world = World::new();
    world.certificate("tls", "b.com");
    world.add("b", "https://b.com", Some("tls"));
    world.settle();
    let first = world.shown("b.com");

    world.certificate("tls", "b.com");
    world.settle();
    let renewed = world.shown("b.com");
    assert!(renewed.is_some() && renewed != first && world.status_writes.len() == 1);

    world.touch_secret("tls");
    world.certificates.insert("tls".into(), Err(Failure::new(Cause::Content, "damaged")));
    world.settle();
    let kept = "damaged; the certificate that was last read is shown meanwhile";
    assert_eq!(world.says("b", "TLSCertificateValid"), (Some(false), kept));
    world.remove_secret("tls");
    world.settle();
    assert_eq!(world.shown("b.com"), renewed);

    world.add("b", "https://b.com", None);
    world.settle();
    assert_eq!(world.shown("b.com"), None);
}
