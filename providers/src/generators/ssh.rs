//! `SSHKey`: a key pair in OpenSSH's formats (`PROTOCOL.key`, and RFC 4251's encoding).

use async_trait::async_trait;
use aws_lc_rs::{
    encoding::{AsBigEndian, AsDer},
    rsa::{self, KeySize},
    signature::{self, EcdsaKeyPair, EcdsaSigningAlgorithm, Ed25519KeyPair, KeyPair},
};
use bursar_api::generators::{KeyType, SshKeySpec};
use data_encoding::BASE64;

use super::{Generated, Reach, Recipe};
use crate::{Error, Result, access::Access, settings::Checker};

enum Algorithm {
    Rsa(KeySize),
    Ecdsa(u32, &'static EcdsaSigningAlgorithm),
    Ed25519,
}

/// The fields of each half, which follow the key type's name.
struct Pair {
    name: String,
    public: Vec<Vec<u8>>,
    private: Vec<Vec<u8>>,
}

impl Algorithm {
    fn of(spec: &SshKeySpec) -> Result<Self> {
        Ok(match (spec.key_type, spec.key_size) {
            (KeyType::Ed25519, _) => Self::Ed25519,
            (KeyType::Rsa, None | Some(2048)) => Self::Rsa(KeySize::Rsa2048),
            (KeyType::Rsa, Some(3072)) => Self::Rsa(KeySize::Rsa3072),
            (KeyType::Rsa, Some(4096)) => Self::Rsa(KeySize::Rsa4096),
            (KeyType::Rsa, Some(8192)) => Self::Rsa(KeySize::Rsa8192),
            (KeyType::Rsa, _) => return Err(Error::unsupported("keySize must be 2048, 3072, 4096 or 8192 for rsa")),
            (KeyType::Ecdsa, None | Some(256)) => Self::Ecdsa(256, &signature::ECDSA_P256_SHA256_ASN1_SIGNING),
            (KeyType::Ecdsa, Some(384)) => Self::Ecdsa(384, &signature::ECDSA_P384_SHA384_ASN1_SIGNING),
            (KeyType::Ecdsa, Some(521)) => Self::Ecdsa(521, &signature::ECDSA_P521_SHA512_ASN1_SIGNING),
            (KeyType::Ecdsa, _) => return Err(Error::misconfigured("keySize must be 256, 384 or 521 for ecdsa")),
        })
    }

    fn generate(self) -> Option<Pair> {
        Some(match self {
            Self::Rsa(size) => {
                let [_, n, e, d, p, q, _, _, inverse] =
                    rsa_numbers(rsa::KeyPair::generate(size).ok()?.as_der().ok()?.as_ref())?;
                Pair {
                    name: "ssh-rsa".into(),
                    public: vec![e.clone(), n.clone()],
                    private: vec![n, e, d, inverse, p, q],
                }
            }
            Self::Ecdsa(bits, algorithm) => {
                let pair = EcdsaKeyPair::generate(algorithm).ok()?;
                let public = vec![format!("nistp{bits}").into_bytes(), pair.public_key().as_ref().to_vec()];
                let scalar = mpint(pair.private_key().as_be_bytes().ok()?.as_ref());
                Pair { name: format!("ecdsa-sha2-nistp{bits}"), private: [&public[..], &[scalar]].concat(), public }
            }
            Self::Ed25519 => {
                let seed: [u8; 32] = rand::random();
                let point = Ed25519KeyPair::from_seed_unchecked(&seed).ok()?.public_key().as_ref().to_vec();
                let private = vec![point.clone(), [&seed[..], &point].concat()];
                Pair { name: "ssh-ed25519".into(), public: vec![point], private }
            }
        })
    }
}

/// The nine integers of the PKCS #1 key inside PKCS #8. DER writes an integer just as SSH does.
fn rsa_numbers(pkcs8: &[u8]) -> Option<[Vec<u8>; 9]> {
    let members = |der: &[u8]| {
        yasna::parse_der(der, |reader| {
            reader.collect_sequence_of(|member| Ok(member.read_tagged_der()?.value().to_vec()))
        })
    };
    members(members(pkcs8).ok()?.get(2)?).ok()?.try_into().ok()
}

fn mpint(unsigned: &[u8]) -> Vec<u8> {
    let digits = &unsigned[unsigned.iter().take_while(|byte| **byte == 0).count()..];
    let sign = digits.first().filter(|first| **first >= 0x80).map(|_| 0);
    sign.into_iter().chain(digits.iter().copied()).collect()
}

/// Each field after its length.
fn framed<'a>(fields: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    fields.into_iter().flat_map(|field| [&(field.len() as u32).to_be_bytes(), field].concat()).collect()
}

impl Pair {
    fn half(&self, fields: &[Vec<u8>]) -> Vec<u8> {
        framed([self.name.as_bytes()].into_iter().chain(fields.iter().map(Vec::as_slice)))
    }

    fn authorized_key(&self, comment: &str) -> String {
        format!("{} {} {comment}", self.name, BASE64.encode(&self.half(&self.public))).trim_end().to_owned() + "\n"
    }

    fn private_key(&self, comment: &str) -> String {
        let check = rand::random::<[u8; 4]>().repeat(2);
        let mut private = [check, self.half(&self.private), framed([comment.as_bytes()])].concat();
        private.extend((1..).take(private.len().next_multiple_of(8) - private.len()).map(|pad: u8| pad));
        let (unencrypted, one_key) = (framed([&b"none"[..], b"none", b""]), 1u32.to_be_bytes());
        let halves = framed([&self.half(&self.public)[..], &private]);
        let file = [&b"openssh-key-v1\0"[..], &unencrypted, &one_key, &halves].concat();
        let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        pem::encode_config(&pem::Pem::new("OPENSSH PRIVATE KEY", file), config)
    }
}

#[async_trait]
impl Recipe for SshKeySpec {
    fn reach(&self) -> Reach {
        Reach::Local
    }

    fn check(&self, _: &mut Checker) -> Result<()> {
        // A second line in `authorized_keys` would be another key.
        if self.comment.trim().contains(char::is_control) {
            return Err(Error::misconfigured("comment must be one line"));
        }
        Algorithm::of(self).map(drop)
    }

    async fn generate(&self, _: Access) -> Result<Generated> {
        let (algorithm, comment) = (Algorithm::of(self)?, self.comment.trim());
        let pair = tokio::task::spawn_blocking(|| algorithm.generate()).await.ok().flatten();
        let pair = pair.ok_or_else(|| Error::unavailable("cannot generate a key"))?;
        Ok(Generated::of([("privateKey", pair.private_key(comment)), ("publicKey", pair.authorized_key(comment))]))
    }
}
