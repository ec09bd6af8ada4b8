//! Base64 as Go decodes it: padding is required, line breaks are skipped and stray trailing bits are accepted.

use ::base64::{
    DecodeError, Engine, alphabet,
    engine::{GeneralPurpose, GeneralPurposeConfig},
};

use crate::Error;

const LENIENT: GeneralPurposeConfig = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
static STANDARD: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, LENIENT);
static URL_SAFE: GeneralPurpose = GeneralPurpose::new(&alphabet::URL_SAFE, LENIENT);

pub fn decode_std(text: &[u8]) -> Result<Vec<u8>, Error> {
    decode(&STANDARD, text)
}

pub fn decode_url(text: &[u8]) -> Result<Vec<u8>, Error> {
    decode(&URL_SAFE, text)
}

fn decode(engine: &GeneralPurpose, text: &[u8]) -> Result<Vec<u8>, Error> {
    let decoded = if text.contains(&b'\n') || text.contains(&b'\r') {
        engine.decode(text.iter().copied().filter(|byte| !matches!(byte, b'\r' | b'\n')).collect::<Vec<_>>())
    } else {
        engine.decode(text)
    };
    decoded.map_err(|error| match error {
        DecodeError::InvalidLength(_) | DecodeError::InvalidPadding => Error::Base64("wrong length or padding"),
        _ => Error::Base64("a character is outside the alphabet"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skips_line_breaks_and_accepts_trailing_bits() {
        assert_eq!(decode_std(b"aG\r\nk=\n").unwrap(), b"hi");
        assert_eq!(decode_std(b"aGl=").unwrap(), b"hi");
        assert_eq!(decode_url(b"-_8=").unwrap(), [0xfb, 0xff]);
    }

    #[test]
    fn refuses_missing_padding_spaces_and_the_other_alphabet() {
        for text in ["aGk", "aG k=", "-_8=", "aGk=aGk="] {
            assert!(decode_std(text.as_bytes()).is_err(), "{text}");
        }
    }
}
