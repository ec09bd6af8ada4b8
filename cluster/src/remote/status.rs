//! Turns failures into causes that are safe to show.
//!
//! The API server's messages, and those of its admission webhooks, can quote the object that was sent. So no message
//! is passed on: only field paths, reasons, names and phrases that are known to hold no value.

use std::{error::Error as _, iter};

use serde::Deserialize;

use crate::{ErrorClass, request::Refusal};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    kind: String,
    code: u16,
    reason: String,
    message: String,
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    name: String,
    kind: String,
    causes: Vec<Cause>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cause {
    reason: String,
    message: String,
    field: String,
}

const MAX_CAUSES: usize = 8;

/// What the router answers, in plain text, for a group or version that is not served.
const NO_ROUTE: &[u8] = b"404 page not found";

/// `http_code` counts only when the body has no code of its own.
pub fn refusal(http_code: u16, body: &[u8]) -> Refusal {
    let status: Status = serde_json::from_slice(body).unwrap_or_default();
    let code = if status.code == 0 { http_code } else { status.code };
    let has_cause = |reason: &str| status.details.causes.iter().any(|cause| cause.reason == reason);
    let class = match code {
        // A proxy's own 404 is no proof that an object is absent.
        404 if status.kind == "Status" || body.starts_with(NO_ROUTE) => ErrorClass::NotFound,
        409 if status.reason == "AlreadyExists" => ErrorClass::AlreadyExists,
        409 => ErrorClass::Conflict,
        410 => ErrorClass::Expired,
        // The position is ahead of the server, as after a restore from a backup.
        _ if has_cause("ResourceVersionTooLarge") => ErrorClass::Expired,
        401 | 403 => ErrorClass::Forbidden,
        400 | 405 | 406 | 413 | 415 | 422 => ErrorClass::Invalid,
        _ => ErrorClass::Unavailable,
    };
    if let Some(gate) = admission_gate(&status.message) {
        return Refusal::new(class, gate);
    }
    match class {
        ErrorClass::NotFound if status.details.kind == "namespaces" => Refusal::no_namespace(&status.details.name),
        ErrorClass::Forbidden if has_cause("NamespaceTerminating") => Refusal::namespace_terminating(),
        ErrorClass::Forbidden if code == 401 => Refusal::new(class, "the API server does not accept the credentials"),
        ErrorClass::Forbidden => match quoted_after(&status.message, "is forbidden: User \"", '"') {
            Some(user) => Refusal::new(class, format!("forbidden for user {user:?}")),
            None if status.message.contains("exceeded quota") => Refusal::new(class, "a resource quota is exceeded"),
            None => Refusal::of(class),
        },
        ErrorClass::Invalid if code == 413 => Refusal::invalid("the object is too large"),
        ErrorClass::Invalid if !status.details.causes.is_empty() => {
            let causes: Vec<_> = status.details.causes.iter().take(MAX_CAUSES).map(Cause::describe).collect();
            Refusal::invalid(causes.join("; "))
        }
        ErrorClass::Invalid | ErrorClass::Unavailable => Refusal::new(class, format!("the API server answered {code}")),
        _ => Refusal::of(class),
    }
}

fn admission_gate(message: &str) -> Option<String> {
    let named = |marker, quote, what: &str, verdict: &str| {
        let name = quoted_after(message, marker, quote).filter(|name| crate::memory::is_subdomain(name))?;
        Some(format!("{what} {name:?} {verdict}"))
    };
    named("admission webhook \"", '"', "admission webhook", "denied the request")
        .or_else(|| named("failed calling webhook \"", '"', "admission webhook", "did not answer"))
        .or_else(|| named("ValidatingAdmissionPolicy '", '\'', "admission policy", "denied the request"))
}

fn quoted_after<'a>(message: &'a str, marker: &str, quote: char) -> Option<&'a str> {
    Some(message.split_once(marker)?.1.split_once(quote)?.0)
}

impl Cause {
    fn describe(&self) -> String {
        let verdict = match self.reason.as_str() {
            _ if self.message.contains("field is immutable") => "field is immutable",
            "FieldValueRequired" => "required value",
            "FieldValueDuplicate" => "duplicate value",
            "FieldValueNotSupported" => "unsupported value",
            "FieldValueForbidden" => "forbidden",
            "FieldValueTooLong" => "too long",
            "FieldValueTooMany" => "too many",
            "FieldValueTypeInvalid" => "wrong type",
            _ => "invalid value",
        };
        format!("{}: {verdict}", self.field.escape_debug())
    }
}

pub fn transport(error: kube::Error) -> Refusal {
    let chain = || iter::successors(error.source(), |cause| (*cause).source());
    // What a credential plugin printed is part of its error.
    let cause = if chain().any(|cause| cause.is::<kube::client::AuthError>()) {
        "the kubeconfig's credentials cannot be obtained".into()
    } else {
        chain().last().map_or_else(|| error.to_string(), ToString::to_string)
    };
    Refusal::new(ErrorClass::Unavailable, cause)
}

pub fn unreadable() -> Refusal {
    Refusal::new(ErrorClass::Unavailable, "the API server's answer cannot be read")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn causes_keep_names_and_reasons_and_never_the_message() {
        let field = json!({"causes": [{"field": "data[a]", "reason": "FieldValueInvalid", "message": "\"CANARY\""}]});
        for (code, message, details, class, cause) in [
            (422, "Invalid value: \"CANARY\"", field, ErrorClass::Invalid, "data[a]: invalid value"),
            (400, "cannot decode CANARY", json!({}), ErrorClass::Invalid, "the API server answered 400"),
            (500, "expected string, got CANARY", json!({}), ErrorClass::Unavailable, "the API server answered 500"),
            (403, "x is forbidden: CANARY is weak", json!({}), ErrorClass::Forbidden, "forbidden"),
            (
                403,
                "admission webhook \"policy.example\" denied the request: CANARY",
                json!({}),
                ErrorClass::Forbidden,
                "admission webhook \"policy.example\" denied the request",
            ),
        ] {
            let body = json!({"kind": "Status", "code": code, "message": message, "details": details}).to_string();
            let refusal = refusal(code, body.as_bytes());
            assert_eq!((refusal.class, refusal.cause.as_str()), (class, cause));
        }
    }

    #[test]
    fn a_proxys_404_is_not_a_certain_not_found() {
        assert_eq!(refusal(404, b"<html>no such backend</html>").class, ErrorClass::Unavailable);
    }
}
