//! Token exchanges on a real API server, beside the two things that each must do: a TokenReview and a signature.

use std::{thread, time::Instant};

use anyhow::{Result, ensure};
use bursar_decisions::issuers::Algorithm;
use bursar_issuers::SigningKey;
use bursar_testbed::{ADMIN, Authority, ControlPlane, Options, block_on, eventually, free_port};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::issuer_set::{default_certificate, domain};
use crate::{
    Bench,
    contender::{Contender, cpu_seconds},
    report::Report,
    stage::{IN_FLIGHT, create},
};

pub fn run(bench: &Bench) -> Result<Report> {
    let mut report = Report::new(format!("Token exchange: {IN_FLIGHT} clients, on the same cores as the API server"));
    let (plane, ca, port) = (ControlPlane::start(Options::default()), Authority::new("issuer"), free_port());
    plane.apply_value(default_certificate(&ca));
    plane.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}");
    let (count, cores) = (bench.scaled(10_000), thread::available_parallelism()?.get());

    for algorithm in [Algorithm::RS256, Algorithm::ES256] {
        let (name, rate) = (algorithm.to_string().to_lowercase(), format!("{algorithm}: a second"));
        let (issuer, cpu) = (format!("https://127.0.0.1:{port}/{name}"), format!("{algorithm}: CPU for each, µs"));
        plane.apply_value(domain(&name, &issuer));
        let flags = [
            "--controllers=issuers".into(),
            "--issuer-rate-limit=1000000".into(),
            format!("--issuer-addr=127.0.0.1:{port}"),
            format!("--issuer-key-algorithm={algorithm}"),
        ];
        let daemon =
            Contender::Bursar.start(bench, &plane.kubeconfig_for(ADMIN), &flags.each_ref().map(String::as_str))?;

        let path = plane.path("v1", "ServiceAccount", "default", "web/token");
        let answer = plane.request("POST", &path, json!({"spec": {"audiences": [issuer]}})).expect("get a token");
        let subject = answer["status"]["token"].as_str().unwrap_or_default();
        let root = reqwest::Certificate::from_pem(ca.cert().as_bytes())?;
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([root]).build()?;
        let exchange = || exchange(&client, &issuer, subject);
        eventually("the issuer to serve", || block_on(exchange()));

        let key = SigningKey::generate(algorithm)?;
        let claims = json!({"iss": issuer, "sub": "system:serviceaccount:default:web", "aud": "vault"});
        let review = json!({"spec": {"token": subject, "audiences": [issuer]}});
        for _ in 0..bench.runs {
            let (start, before) = (Instant::now(), cpu_seconds(std::process::id())?);
            thread::scope(|scope| {
                for _ in 0..cores {
                    scope.spawn(|| (0..count).for_each(|_| drop(key.sign(&claims).expect("the key signs"))));
                }
            });
            let signed = (count * cores) as f64;
            report.add(&rate, "bare signing", signed / start.elapsed().as_secs_f64());
            report.add(&cpu, "bare signing", (cpu_seconds(std::process::id())? - before) * 1e6 / signed);

            let (cluster, start) = (plane.cluster(), Instant::now());
            block_on(create(
                &*cluster,
                &bursar_actors::issuers::TOKEN_REVIEW,
                std::iter::repeat_n(review.clone(), count),
            ))?;
            report.add(&rate, "bare TokenReviews", count as f64 / start.elapsed().as_secs_f64());

            let (start, before) = (Instant::now(), cpu_seconds(daemon.process.id())?);
            block_on(stream::iter(0..count).map(Ok).try_for_each_concurrent(IN_FLIGHT, |_| exchange()))?;
            report.add(&rate, "bursar's exchange", count as f64 / start.elapsed().as_secs_f64());
            report.add(&cpu, "bursar's exchange", (cpu_seconds(daemon.process.id())? - before) * 1e6 / count as f64);
        }
    }
    Ok(report)
}

async fn exchange(client: &reqwest::Client, issuer: &str, subject: &str) -> Result<()> {
    let form = [
        ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
        ("subject_token_type", "urn:ietf:params:oauth:token-type:jwt"),
        ("subject_token", subject),
        ("audience", "vault"),
    ];
    let answer: Value = client.post(format!("{issuer}/oauth2/token")).form(&form).send().await?.json().await?;
    ensure!(answer["access_token"].is_string(), "the exchange was refused: {answer}");
    Ok(())
}
