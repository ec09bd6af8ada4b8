//! A record of the log: a [`Header`], then whatever its [`Entry`] says follows, all in bincode.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Actor, Key, Time};

/// A length in a damaged record must not be able to exhaust memory.
const LONGEST: usize = 256 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub time: Time,
    pub entry: Entry,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    /// A process started; no object has a state yet. `settings` is [`Settings`](crate::Settings) as JSON.
    Epoch {
        build: String,
        settings: String,
    },
    /// Followed by the `Vec<Input>` and the `Vec<Action>` of one step. `first` says that the state was new.
    Step {
        actor: Actor,
        key: Key,
        first: bool,
    },
    /// A [`Entry::Checkpoint`] follows for every object, in between steps.
    CheckpointBegin {
        settings: String,
    },
    /// Followed by the `Vec<Input>` that rebuilds one object's state.
    Checkpoint {
        actor: Actor,
        key: Key,
    },
    CheckpointEnd,
    /// A token was granted or refused.
    Token(Box<crate::issuers::TokenRecord>),
}

#[derive(Debug, thiserror::Error)]
#[error("the record does not decode: {0}")]
pub struct DecodeError(#[from] bincode::error::DecodeError);

/// Appends `value` to `record`.
pub fn encode(value: &impl Serialize, record: &mut Vec<u8>) {
    bincode::serde::encode_into_std_write(value, record, bincode::config::standard())
        .expect("stored types always encode, and a Vec always takes more");
}

/// Returns the value at the start of `record`, and what follows it.
pub fn decode<T: DeserializeOwned>(record: &[u8]) -> Result<(T, &[u8]), DecodeError> {
    let (value, used) = bincode::serde::decode_from_slice(record, bincode::config::standard().with_limit::<LONGEST>())?;
    Ok((value, &record[used..]))
}

/// A short stand-in for a stored value, equal in every build. It is not keyed: never give it anything secret.
pub fn digest(value: &impl Serialize) -> u64 {
    let mut bytes = Vec::with_capacity(128);
    encode(value, &mut bytes);
    // FNV-1a
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3))
}
