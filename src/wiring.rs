//! Builds an operator from the settings. Every command that runs one does it here.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use bursar_actors::{
    Operator, Options, Parts,
    issuers::{self, Issuers},
    secrets::{self, Secrets},
    shell::{Election, Limits},
    trust::TrustCache,
};
use bursar_providers::{Environment, Policy};
use bursar_templates::{Delimiters, Renderer};

use crate::settings::{Area, Settings};

/// How long a shutdown waits for work under way, and then for logins to be given up.
const PATIENCE: Duration = Duration::from_secs(5);

/// What the operator must know of the process that it runs in.
#[derive(Default)]
pub struct Surroundings {
    /// Where bursar keeps its own objects.
    pub operator_namespace: String,
    /// The addresses that this process listens on.
    pub listeners: Vec<SocketAddr>,
    /// With none, the operator writes from the start.
    pub election: Option<Election>,
    /// For the issuers to serve on, or why there is none.
    pub issuer_socket: Option<Result<std::net::TcpListener, bursar_decisions::Failure>>,
}

#[derive(Clone)]
pub struct Wired {
    pub operator: Operator,
    pub secrets: Arc<Secrets>,
    pub trust: Option<Arc<TrustCache>>,
    pub issuers: Option<Arc<Issuers>>,
}

pub fn start(settings: &Settings, parts: Parts, surroundings: Surroundings) -> anyhow::Result<Wired> {
    let flags = &settings.secrets;
    let policy = Policy {
        egress_allow: flags.egress_allow.clone(),
        ambient_identity_namespaces: flags.ambient_identity_namespaces.clone(),
        in_pod: std::env::var_os("KUBERNETES_SERVICE_HOST").is_some(),
        listeners: surroundings.listeners,
        // Shorter than the deadline of a read, so that the failure can say which request it was.
        request_timeout: Duration::from(flags.provider_timeout) * 2 / 3,
    };
    let secrets = secrets::Options {
        environment: Arc::new(Environment::new(parts.cluster.clone(), policy)),
        renderer: Renderer::new(Delimiters {
            left: flags.template_left_delimiter.clone(),
            right: flags.template_right_delimiter.clone(),
        }),
        deadline: flags.provider_timeout.into(),
        concurrency: flags.concurrent.get(),
    };
    let for_machines = settings.for_machines(&surroundings.operator_namespace);
    let trust_namespace = for_machines.trust.namespace.as_deref().map(Into::into);
    let options = Options {
        settings: for_machines,
        secrets_namespace: trust_namespace.filter(|_| !settings.serves(Area::Secrets)),
        namespace: settings.only_namespace(),
        limits: Limits { api: settings.api_concurrency.get(), per_store: flags.concurrent.get() },
    };
    tracing::debug!(namespace = surroundings.operator_namespace, "starting");
    let operator = Operator::new(parts, options);
    if let Some(election) = surroundings.election {
        operator.campaign(election);
    }
    let secrets = Secrets::new(&operator, secrets);
    let options = issuers::Options {
        socket: surroundings.issuer_socket,
        rate: settings.issuers.issuer_rate_limit.get(),
        connections: settings.issuers.issuer_max_connections.get(),
    };
    let issuers = settings.serves(Area::Issuers).then(|| Issuers::start(&operator, options)).transpose()?;
    issuers.iter().for_each(|issuers| secrets.clients.use_issuers(issuers.clone()));
    if settings.serves(Area::Secrets) {
        if flags.unsafe_allow_generic_targets {
            tracing::warn!("generic targets are on: values written to them are not protected as Secrets are");
        }
        secrets.start(&operator);
    }
    let serves_trust = settings.serves(Area::Trust) && settings.only_namespace().is_none();
    let trust = serves_trust.then(|| settings.trust.start(&operator)).transpose()?;
    Ok(Wired { operator, secrets, trust, issuers })
}

impl Wired {
    pub async fn stop(&self) {
        self.operator.wind_down(PATIENCE).await;
        if let Some(issuers) = &self.issuers {
            let _ = tokio::time::timeout(PATIENCE, issuers.close()).await; // a slow client is cut off
        }
        self.operator.context.leadership.resign().await;
        let _ = tokio::time::timeout(PATIENCE, self.secrets.clients.close()).await; // tokens expire by themselves
    }
}
