//! Finding the API server and the credentials for it.

use std::{io, path::Path};

use http::{HeaderValue, header};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::{KubeCluster, status};

/// Its text never quotes a kubeconfig, which holds credentials.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("found no cluster: there is no kubeconfig ({kubeconfig}) and no service account ({in_cluster})")]
    NoCluster { kubeconfig: String, in_cluster: String },
    #[error("cannot use the kubeconfig: {0}")]
    Kubeconfig(String),
    #[error("cannot set up a client for the API server: {0}")]
    Client(String),
}

impl From<KubeconfigError> for ConnectError {
    fn from(error: KubeconfigError) -> Self {
        Self::Kubeconfig(match error {
            KubeconfigError::Parse(error) => match error.location() {
                Some(location) => format!("line {} is not valid", location.line()),
                None => "it is not valid".into(),
            },
            other => other.to_string(),
        })
    }
}

impl KubeCluster {
    /// Uses `KUBECONFIG` or `~/.kube/config`, and the pod's service account only when there is no such file.
    pub async fn infer() -> Result<Self, ConnectError> {
        let absent = match Kubeconfig::read() {
            Err(KubeconfigError::ReadConfig(error, path)) if error.kind() == io::ErrorKind::NotFound => {
                format!("{} does not exist", path.display())
            }
            Err(KubeconfigError::FindPath) => "KUBECONFIG and HOME are not set".into(),
            read => return Self::from_parsed(read?).await,
        };
        let config = kube::Config::incluster();
        Self::new(
            config.map_err(|error| ConnectError::NoCluster { kubeconfig: absent, in_cluster: error.to_string() })?,
        )
    }

    pub async fn from_kubeconfig(path: impl AsRef<Path>) -> Result<Self, ConnectError> {
        Self::from_parsed(Kubeconfig::read_from(path)?).await
    }

    async fn from_parsed(kubeconfig: Kubeconfig) -> Result<Self, ConnectError> {
        Self::new(kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?)
    }

    /// Must be called on a tokio runtime, which then has to outlive the cluster.
    pub fn new(mut config: kube::Config) -> Result<Self, ConnectError> {
        let server_url = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let agent = HeaderValue::from_static(concat!("bursar/", env!("CARGO_PKG_VERSION")));
        config.headers.push((header::USER_AGENT, agent));
        let client = config.try_into().map_err(|error| ConnectError::Client(status::transport(error).cause))?;
        Ok(Self { client, server_url, watch_timeout: super::watch::DEFAULT_TIMEOUT })
    }
}
