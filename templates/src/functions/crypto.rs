//! Hashes, password hashes and symmetric encryption.

use aws_lc_rs::{
    cipher::{
        AES_256, DecryptionContext, EncryptionContext, PaddedBlockDecryptingKey, PaddedBlockEncryptingKey,
        UnboundCipherKey,
    },
    digest::{self, Algorithm, SHA1_FOR_LEGACY_USE_ONLY as SHA1, SHA256, SHA512},
    hmac,
};
use data_encoding::HEXLOWER;
use rand::RngExt;

use super::{Call, Definition, INT, Param::*, encoding::base64, fixed, random::generator};
use crate::{
    error::{Because, Result},
    value::Value,
};

pub const FUNCTIONS: &[Definition] = &[
    fixed("sha1sum", &[Str], |c| hash(c, &SHA1)),
    fixed("sha256sum", &[Str], |c| hash(c, &SHA256)),
    fixed("sha512sum", &[Str], |c| hash(c, &SHA512)),
    fixed("adler32sum", &[Str], |c| {
        let (a, b) = c
            .str(0)
            .iter()
            .fold((1, 0), |(a, b), &byte| ((a + u32::from(byte)) % 65521, (a + b + u32::from(byte)) % 65521));
        c.text((b << 16 | a).to_string())
    }),
    fixed("bcrypt", &[Str], |c| c.text(bcrypt(c, c.str(0))?)),
    fixed("htpasswd", &[Str, Str, Literal], |c| {
        let hash = match c.str(2) {
            _ if c.str(0).contains(&b':') => return c.text([b"invalid username: ", c.str(0)].concat()),
            b"sha" => format!("{{SHA}}{}", base64(digest::digest(&SHA1, c.str(1)))),
            _ => bcrypt(c, c.str(1))?,
        };
        c.text([c.str(0), b":", hash.as_bytes()].concat())
    }),
    fixed("derivePassword", &[INT, Str, Str, Str, Str], derive_password),
    fixed("encryptAES", &[Str, Str], |c| if c.str(1).is_empty() { c.text("") } else { encrypt(c) }),
    fixed("decryptAES", &[Str, Str], |c| if c.str(1).is_empty() { c.text("") } else { decrypt(c) }),
];

const BCRYPT_STEPS: usize = 10_000;
const SCRYPT_STEPS: usize = 50_000;

fn hash(c: &Call, algorithm: &'static Algorithm) -> Result<Value> {
    c.text(HEXLOWER.encode(digest::digest(algorithm, c.str(0)).as_ref()))
}

fn bcrypt(c: &Call, password: &[u8]) -> Result<String> {
    if password.len() > 72 {
        return Err("the password is longer than the 72 bytes that bcrypt reads".into());
    }
    c.run.spend(BCRYPT_STEPS)?;
    let parts = bcrypt::hash_with_salt(password, 10, generator(c).random()).because("could not hash the password")?;
    Ok(parts.format_for_version(bcrypt::Version::TwoA))
}

/// The password is the key, cut or filled with zeros to 32 bytes.
fn aes_key(c: &Call) -> Result<UnboundCipherKey> {
    let key: [u8; 32] = std::array::from_fn(|index| c.str(0).get(index).copied().unwrap_or(0));
    UnboundCipherKey::new(&AES_256, &key).because("invalid key")
}

fn encrypt(c: &Call) -> Result<Value> {
    let (iv, mut text): ([u8; 16], _) = (generator(c).random(), c.str(1).to_vec());
    PaddedBlockEncryptingKey::cbc_pkcs7(aes_key(c)?)
        .and_then(|key| key.less_safe_encrypt(&mut text, EncryptionContext::Iv128(iv.into())))
        .because("could not encrypt")?;
    c.text(base64([&iv[..], &text].concat()))
}

fn decrypt(c: &Call) -> Result<Value> {
    let mut message = bursar_gocompat::base64::decode_std(c.str(1))?;
    let (iv, text) = message
        .split_first_chunk_mut::<16>()
        .filter(|(_, text)| !text.is_empty())
        .ok_or("the ciphertext is too short")?;
    let plain = PaddedBlockDecryptingKey::cbc_pkcs7(aes_key(c)?)
        .and_then(|key| key.decrypt(text, DecryptionContext::Iv128((*iv).into())));
    c.text(plain.because("wrong password or damaged ciphertext")?)
}

/// The Master Password algorithm, version 3. The arguments are counter, style, master password, user and site.
fn derive_password(c: &Call) -> Result<Value> {
    let patterns = match c.str(1) {
        b"maximum" => "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
        b"long" => {
            "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv CvccCvcvCvcvno CvcvnoCvccCvcv \
             CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc CvcvCvcvnoCvcc CvcvCvcvCvccno CvccnoCvccCvcv CvccCvccnoCvcv \
             CvccCvccCvcvno CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno CvccnoCvcvCvcc CvccCvcvnoCvcc CvccCvcvCvccno"
        }
        b"medium" => "CvcnoCvc CvcCvcno",
        b"short" => "Cvcn",
        b"basic" => "aaanaaan aannaaan aaannaaa",
        b"pin" => "nnnn",
        other => return c.text([b"cannot find password template ", other].concat()),
    };
    c.run.spend(SCRYPT_STEPS)?;
    let scoped = |name: &[u8]| [b"com.lyndir.masterpassword", &(name.len() as u32).to_be_bytes()[..], name].concat();
    let (mut key, params) = ([0; 64], scrypt::Params::new(15, 8, 2).because("invalid scrypt parameters")?);
    scrypt::scrypt(c.str(2), &scoped(c.str(3)), &params, &mut key).because("could not derive the key")?;
    let message = [scoped(c.str(4)), (c.count(0)? as u32).to_be_bytes().into()].concat();
    let seed = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), &message);
    let (seed, patterns): (_, Vec<_>) = (seed.as_ref(), patterns.split(' ').collect());
    let characters = patterns[usize::from(seed[0]) % patterns.len()].bytes().zip(&seed[1..]).map(|(class, &byte)| {
        let choices: &[u8] = match class {
            b'C' => b"BCDFGHJKLMNPQRSTVWXYZ",
            b'c' => b"bcdfghjklmnpqrstvwxyz",
            b'v' => b"aeiou",
            b'n' => b"0123456789",
            b'o' => b"@&%?,=[]_:-+*$#!'^~;()/.",
            b'a' => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz",
            _ => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()",
        };
        choices[usize::from(byte) % choices.len()]
    });
    c.text(characters.collect::<Vec<_>>())
}
