//! What both clusters share about a request: which names it may hold, and how its failure reads.

use crate::{Address, Error, ErrorClass, Query, Resource, Result, Scope, Subresource, Write};

/// Why a request failed, in words that quote no value.
#[derive(Debug)]
pub struct Refusal {
    pub class: ErrorClass,
    pub cause: String,
}

pub type Outcome<T> = std::result::Result<T, Refusal>;

impl Refusal {
    pub fn new(class: ErrorClass, cause: impl Into<String>) -> Self {
        Self { class, cause: cause.into() }
    }

    pub fn invalid(cause: impl Into<String>) -> Self {
        Self::new(ErrorClass::Invalid, cause)
    }

    /// The usual words for a class.
    pub fn of(class: ErrorClass) -> Self {
        let cause = match class {
            ErrorClass::NotFound => "not found",
            ErrorClass::AlreadyExists => "it already exists",
            ErrorClass::Conflict => "it has changed since it was read",
            ErrorClass::Expired => "the position is no longer known",
            ErrorClass::Forbidden => "forbidden",
            ErrorClass::Invalid => "the request is not valid",
            ErrorClass::Unavailable => "the API server is unavailable",
        };
        Self::new(class, cause)
    }

    pub fn no_namespace(name: &str) -> Self {
        Self::new(ErrorClass::NotFound, format!("namespace {name:?} not found"))
    }

    pub fn namespace_terminating() -> Self {
        Self::new(ErrorClass::Forbidden, "the namespace is being deleted")
    }
}

/// A verb and what it acts on.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    verb: &'static str,
    pub resource: &'a Resource,
    /// `None` for a cluster-scoped kind, and for all namespaces.
    pub namespace: Option<&'a str>,
    /// `None` for a collection.
    pub name: Option<&'a str>,
    pub subresource: Option<Subresource>,
}

impl<'a> Request<'a> {
    pub fn object(verb: &'static str, Address { resource, namespace, name, subresource }: Address<'a>) -> Self {
        let namespace = (resource.scope == Scope::Namespaced).then_some(namespace);
        Self { verb, resource, namespace, name: Some(name), subresource }
    }

    pub fn write(address: Address<'a>, write: &Write) -> Self {
        match write {
            Write::Create(_) if address.subresource.is_none() => Self { name: None, ..Self::object("create", address) },
            Write::Create(_) => Self::object("create", address),
            Write::Replace(_) => Self::object("update", address),
            Write::Merge(_) | Write::Apply(_) => Self::object("patch", address),
        }
    }

    pub fn collection(verb: &'static str, query: &'a Query) -> Self {
        let namespace = query.namespace.as_deref().filter(|_| query.resource.scope == Scope::Namespaced);
        Self { verb, resource: &query.resource, namespace, name: None, subresource: None }
    }

    /// Refuses names that would make the request mean something else, as an empty one would the whole collection.
    pub fn check(&self) -> Result<()> {
        let is_valid = is_api_version(&self.resource.api_version)
            && [Some(&*self.resource.plural), self.namespace, self.name].into_iter().flatten().all(is_segment);
        if is_valid { Ok(()) } else { Err(self.fail(Refusal::invalid("that is not a valid name"))) }
    }

    pub fn fail(&self, Refusal { class, cause }: Refusal) -> Error {
        let subresource = self.subresource.map(|subresource| format!("/{}", subresource.segment()));
        let name = self.name.map(|name| format!(" {name:?}"));
        let namespace = self.namespace.map(|namespace| format!(" in namespace {namespace:?}"));
        let place: String = [subresource, name, namespace].into_iter().flatten().collect();
        Error { class, message: format!("cannot {} {}{place}: {cause}", self.verb, self.resource.plural) }
    }
}

impl Subresource {
    pub(crate) fn segment(self) -> &'static str {
        match self {
            Self::Status => "status",
            Self::Token => "token",
        }
    }
}

/// An invalid selector could be read as a different, valid one once it is text.
pub fn check_selector(query: &Query) -> Outcome<()> {
    query.labels.validate().map_err(|error| Refusal::invalid(error.to_string()))
}

pub fn is_segment(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '%'])
}

pub fn is_api_version(text: &str) -> bool {
    text.splitn(2, '/').all(is_segment)
}
