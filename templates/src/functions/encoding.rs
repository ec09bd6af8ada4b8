//! Base64, base32, hex, JSON and YAML.

use base64::{Engine, prelude::BASE64_STANDARD};
use bstr::ByteSlice;
use data_encoding::{BASE32, HEXLOWER_PERMISSIVE};

use super::{Call, Definition, Param::*, fixed};
use crate::{
    error::{Because, Result},
    json::{self, Style},
    value::{Entries, MapKind, Value},
    yaml,
};

pub const FUNCTIONS: &[Definition] = &[
    fixed("b64enc", &[Str], |c| c.text(base64(c.str(0)))),
    fixed("b64dec", &[Str], |c| c.text(bursar_gocompat::base64::decode_std(c.str(0))?)),
    fixed("b32enc", &[Str], |c| c.text(BASE32.encode(c.str(0)))),
    fixed("b32dec", &[Str], |c| {
        let mut lenient = BASE32.specification();
        lenient.check_trailing_bits = false;
        let text = c.str(0).replace("\n", "").replace("\r", "");
        c.text(lenient.encoding().ok().and_then(|encoding| encoding.decode(&text).ok()).ok_or("invalid base32")?)
    }),
    fixed("hexdec", &[Str], |c| c.text(HEXLOWER_PERMISSIVE.decode(c.str(0)).because("invalid hex")?)),
    fixed("fromJson", &[Str], |c| {
        json::decode(c.run, c.str(0)).map(|decoded| decoded.value).or_else(|fault| fault.tolerate(Value::Nil))
    }),
    fixed("mustFromJson", &[Str], |c| match json::decode(c.run, c.str(0))? {
        json::Decoded { overflowed: true, .. } => Err("a number is too large".into()),
        decoded => Ok(decoded.value),
    }),
    fixed("toJson", &[Any], |c| or_empty(c, json::encode(c.run, &c.args[0], Style::Compact))),
    fixed("toPrettyJson", &[Any], |c| or_empty(c, json::encode(c.run, &c.args[0], Style::Pretty))),
    fixed("mustToJson", &[Any], |c| c.text(json::encode(c.run, &c.args[0], Style::Compact)?)),
    fixed("mustToPrettyJson", &[Any], |c| c.text(json::encode(c.run, &c.args[0], Style::Pretty)?)),
    fixed("toRawJson mustToRawJson", &[Any], |c| c.text(json::encode(c.run, &c.args[0], Style::Raw)?)),
    fixed("toYaml", &[Any], |c| or_empty(c, yaml::encode(c.run, &c.args[0]))),
    fixed("fromYaml", &[Str], |c| {
        let fault = match yaml::decode(c.run, c.str(0)) {
            Ok(Value::Nil) => return c.run.map(MapKind::Any, Entries::new()),
            Ok(map @ Value::Map(_)) => return Ok(map),
            Ok(other) => other.is_not("a YAML map"),
            Err(fault) => fault,
        };
        let entry = (c.run.bytes("Error")?, c.text(fault.to_string())?);
        fault.tolerate(c.run.map(MapKind::Any, [entry].into())?)
    }),
];

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

fn or_empty(c: &Call, encoded: Result<Vec<u8>>) -> Result<Value> {
    c.text(encoded.or_else(|fault| fault.tolerate(Vec::new()))?)
}
