//! Generators: a spec, checked and ready to make values. The list of kinds is here.

#[cfg(feature = "azure")]
mod acr;
#[cfg(feature = "aws")]
mod aws;
#[cfg(feature = "gcp")]
mod gcr;
mod github;
mod mfa;
mod password;
mod simple;
mod ssh;
mod vault;
mod webhook;

use std::sync::Arc;

use async_trait::async_trait;
use bursar_api::{
    SecretData, SecretValue,
    external_secret::StoreKind,
    generators::{CLUSTER_GENERATOR, ClusterGeneratorSpec, FakeSpec, KINDS, PasswordSpec, SshKeySpec},
};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::vault::Lease;
use crate::{
    Context, Error, Reference, Result,
    access::Access,
    net::Retry,
    settings::{self, Checker, Owner},
};

/// Has no `Debug`: a spec can hold values.
#[derive(Clone)]
pub struct Generator {
    kind: &'static str,
    spec: Value,
    recipe: Arc<dyn Recipe>,
    owner: Owner,
    references: Vec<Reference>,
}

pub struct Generated {
    pub data: SecretData,
    pub lease: Option<Lease>,
}

/// What running a generator does beyond making values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Local,
    /// It has a server mint a credential.
    Remote,
    /// The same, and the credential may come with a [`Lease`].
    Leasing,
}

/// One kind's spec.
#[async_trait]
trait Recipe: Send + Sync {
    fn reach(&self) -> Reach;

    /// Makes every check that needs no I/O, and shows `checker` each object that a run will read.
    fn check(&self, _checker: &mut Checker) -> Result<()> {
        Ok(())
    }

    async fn generate(&self, access: Access) -> Result<Generated>;

    async fn revoke(&self, _access: Access, _lease: &Lease) -> Result<()> {
        Err(Error::unsupported("this generator has nothing to revoke"))
    }
}

fn recipe(kind: &str, field: &str, spec: &Value) -> Result<Arc<dyn Recipe>> {
    fn decode<R: Recipe + DeserializeOwned + 'static>(field: &str, spec: &Value) -> Result<Arc<dyn Recipe>> {
        Ok(Arc::new(settings::decode::<R>(field, &spec.to_string())?))
    }
    match kind {
        #[cfg(feature = "azure")]
        "ACRAccessToken" => decode::<acr::Spec>(field, spec),
        #[cfg(feature = "aws")]
        "ECRAuthorizationToken" => decode::<aws::Ecr>(field, spec),
        #[cfg(feature = "aws")]
        "STSSessionToken" => decode::<aws::SessionToken>(field, spec),
        #[cfg(feature = "gcp")]
        "GCRAccessToken" => decode::<gcr::Spec>(field, spec),
        "Fake" => decode::<FakeSpec>(field, spec),
        "GithubAccessToken" => decode::<github::Spec>(field, spec),
        "MFA" => decode::<mfa::Spec>(field, spec),
        "Password" => decode::<PasswordSpec>(field, spec),
        "SSHKey" => decode::<SshKeySpec>(field, spec),
        "UUID" => decode::<simple::Uuid>(field, spec),
        "VaultDynamicSecret" => decode::<vault::Spec>(field, spec),
        "Webhook" => decode::<webhook::Spec>(field, spec),
        _ => Err(Error::unsupported(format!("generator {kind:?} was left out of this build"))),
    }
}

impl Generator {
    /// Makes every check that needs no I/O. `namespace` is the consumer's, to which all references are confined, even
    /// those of a ClusterGenerator.
    pub fn parse(kind: &str, namespace: &str, name: &str, spec: &str) -> Result<Self> {
        let known = |kind: &str| {
            let found = KINDS.into_iter().find(|(known, _)| *known == kind);
            found.ok_or_else(|| Error::unsupported(format!("generator {kind:?} is not supported")))
        };
        let (kind, field, spec) = if kind == CLUSTER_GENERATOR {
            let mut wrapper: ClusterGeneratorSpec = settings::decode("spec", spec)?;
            let (kind, inner) = known(&wrapper.kind)?;
            let field = format!("spec.generator.{inner}");
            let missing = || Error::misconfigured(format!("kind {kind} needs {field}"));
            (kind, field.clone(), wrapper.generator.remove(inner).ok_or_else(missing)?)
        } else {
            (known(kind)?.0, "spec".into(), settings::decode("spec", spec)?)
        };
        let recipe = recipe(kind, &field, &spec)?;
        let owner = Owner { kind: StoreKind::SecretStore, namespace: namespace.into(), name: name.into() };
        let mut checker = Checker::new(owner);
        recipe.check(&mut checker).map_err(|error| error.during(field))?;
        Ok(Self { kind, spec, recipe, owner: checker.owner, references: checker.references })
    }

    /// For a ClusterGenerator, the kind inside it.
    pub fn kind(&self) -> &'static str {
        self.kind
    }

    pub fn reach(&self) -> Reach {
        self.recipe.reach()
    }

    /// Every object that a run reads.
    pub fn references(&self) -> &[Reference] {
        &self.references
    }

    /// A spec of [`Self::kind`] that is enough for [`Self::revoke`]. It lacks the request's parameters, which can hold
    /// values.
    pub fn spec_for_revoking(&self) -> Value {
        let kept = ["provider", "path", "retrySettings"].into_iter();
        kept.filter_map(|field| Some((field, self.spec.get(field)?.clone()))).collect()
    }

    /// Its errors are never `NotFound`, which could delete a target.
    pub async fn generate(&self, context: Context) -> Result<Generated> {
        self.recipe.generate(self.access(context)).await.map_err(Error::not_deleting)
    }

    /// Succeeds also when the lease has already ended.
    pub async fn revoke(&self, context: Context, lease: &Lease) -> Result<()> {
        self.recipe.revoke(self.access(context), lease).await
    }

    fn access(&self, context: Context) -> Access {
        Access { owner: self.owner.clone(), context, retry: Retry::default() }
    }
}

impl Generated {
    fn of<K: Into<String>, V: Into<Vec<u8>>>(entries: impl IntoIterator<Item = (K, V)>) -> Self {
        let data = entries.into_iter().map(|(key, value)| (key.into(), SecretValue::new(value)));
        Self { data: data.collect(), lease: None }
    }
}
