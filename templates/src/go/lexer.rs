//! Cuts a Go template into tokens, dropping comments and the white space that `{{-` and `-}}` trim.

use bstr::ByteSlice;

use super::literal;
use crate::{
    Delimiters,
    error::{Position, Result},
    program::Number,
    run::check_tokens,
    unicode,
    value::Text,
};

pub enum Kind<'a> {
    Text(&'a [u8]),
    Open,
    Close,
    Dot,
    Field(&'a [u8]),
    Variable(&'a [u8]),
    Word(&'a [u8]),
    String(Text),
    Number(Number),
    Declare,
    /// One of `=|(),`.
    Sign(u8),
    End,
}

pub struct Token<'a> {
    pub kind: Kind<'a>,
    pub after_space: bool,
    pub position: Position,
}

pub fn tokens<'a>(source: &'a [u8], delimiters: &'a Delimiters) -> Result<Vec<Token<'a>>> {
    let (left, right) = delimiters.or_default();
    let mut lexer = Lexer { rest: source, right, position: Position { line: 1, column: 1 }, tokens: Vec::new() };
    while let Some(length) = lexer.rest.find(left) {
        let trims = matches!(lexer.rest[length + left.len()..], [b'-', next, ..] if is_space(next));
        lexer.text(length, trims);
        let opened = lexer.position;
        lexer.take(left.len() + if trims { 2 } else { 0 });
        if lexer.rest.starts_with(b"/*") { lexer.comment() } else { lexer.action(opened) }
            .map_err(|fault| fault.at(opened))?;
    }
    lexer.text(lexer.rest.len(), false);
    lexer.push(Kind::End, lexer.position);
    Ok(lexer.tokens)
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

fn word_length(text: &[u8]) -> usize {
    let is_word = |c| c == '_' || unicode::is_letter(c) || unicode::is_digit(c);
    unicode::runes(text).take_while(|&(c, _)| is_word(c)).map(|(_, bytes)| bytes.len()).sum()
}

struct Lexer<'a> {
    rest: &'a [u8],
    right: &'a [u8],
    position: Position,
    tokens: Vec<Token<'a>>,
}

impl<'a> Lexer<'a> {
    fn take(&mut self, length: usize) -> &'a [u8] {
        let (taken, rest) = self.rest.split_at(length);
        for &byte in taken {
            match byte {
                b'\n' => self.position = Position { line: self.position.line + 1, column: 1 },
                0x80..0xc0 => {}
                _ => self.position.column += 1,
            }
        }
        self.rest = rest;
        taken
    }

    fn push(&mut self, kind: Kind<'a>, position: Position) {
        self.tokens.push(Token { kind, after_space: false, position });
    }

    fn text(&mut self, length: usize, trims: bool) {
        let position = self.position;
        let text = self.take(length);
        let trimmed = if trims { text.iter().rev().take_while(|&&byte| is_space(byte)).count() } else { 0 };
        if trimmed < length {
            self.push(Kind::Text(&text[..length - trimmed]), position);
        }
    }

    /// Consumes the right delimiter, if it comes next.
    fn close(&mut self) -> bool {
        if matches!(self.rest, [space, b'-', rest @ ..] if is_space(*space) && rest.starts_with(self.right)) {
            self.take(2 + self.right.len());
            self.take(self.rest.iter().take_while(|&&byte| is_space(byte)).count());
            return true;
        }
        self.rest.starts_with(self.right).then(|| self.take(self.right.len())).is_some()
    }

    fn comment(&mut self) -> Result<()> {
        check_tokens(self.tokens.len())?;
        self.take(self.rest[2..].find(b"*/").ok_or("unclosed comment")? + 4);
        if self.close() { Ok(()) } else { Err("a comment must end at the closing delimiter".into()) }
    }

    fn action(&mut self, opened: Position) -> Result<()> {
        self.push(Kind::Open, opened);
        let mut after_space = false;
        loop {
            check_tokens(self.tokens.len())?;
            let position = self.position;
            if self.close() {
                self.push(Kind::Close, position);
                return Ok(());
            }
            if is_space(*self.rest.first().ok_or("unclosed action")?) {
                self.take(1);
                after_space = true;
            } else {
                let kind = self.token().map_err(|fault| fault.at(position))?;
                self.tokens.push(Token { kind, after_space: std::mem::take(&mut after_space), position });
            }
        }
    }

    fn token(&mut self) -> Result<Kind<'a>> {
        Ok(match self.rest {
            [b':', b'=', ..] => {
                self.take(2);
                Kind::Declare
            }
            [b'=' | b'|' | b'(' | b')' | b',', ..] => Kind::Sign(self.take(1)[0]),
            [b'"', ..] => Kind::String(Text::new(literal::string(self.quoted(b'"')?)?)),
            [b'\'', ..] => Kind::Number(literal::character(self.quoted(b'\'')?)?),
            [b'`', rest @ ..] => {
                let length = rest.find_byte(b'`').ok_or("unterminated raw string")?;
                Kind::String(Text::new(self.take(length + 2)[1..=length].replace(b"\r", b"")))
            }
            [b'.', b'0'..=b'9', ..] | [b'+' | b'-' | b'0'..=b'9', ..] => Kind::Number(self.number()?),
            [b'$', ..] => Kind::Variable(self.word(1)?),
            [b'.', ..] => match self.word(1)? {
                [] => Kind::Dot,
                name => Kind::Field(name),
            },
            _ if word_length(self.rest) > 0 => Kind::Word(self.word(0)?),
            _ => return Err("unexpected character".into()),
        })
    }

    fn word(&mut self, sigil: usize) -> Result<&'a [u8]> {
        let word = &self.take(sigil + word_length(&self.rest[sigil..]))[sigil..];
        match self.rest.first() {
            Some(&next) if !is_space(next) && !b".,|:()".contains(&next) && !self.rest.starts_with(self.right) => {
                Err(if next == b'-' {
                    "a name cannot hold a dash; write (index . \"my-key\")"
                } else {
                    "unexpected character after a name"
                }
                .into())
            }
            _ => Ok(word),
        }
    }

    /// What stands between the quotes, escapes included.
    fn quoted(&mut self, quote: u8) -> Result<&'a [u8]> {
        let mut end = 1;
        loop {
            match self.rest[end..] {
                [] | [b'\n', ..] | [b'\\'] | [b'\\', b'\n', ..] => return Err("unterminated quoted string".into()),
                [b'\\', ..] => end += 2,
                [byte, ..] if byte == quote => return Ok(&self.take(end + 1)[1..end]),
                _ => end += 1,
            }
        }
    }

    fn number(&mut self) -> Result<Number> {
        let first = self.take(literal::number_length(self.rest));
        let signed = matches!(self.rest, [b'+' | b'-', ..]);
        let second = signed.then(|| self.take(literal::number_length(self.rest)));
        literal::number(first, second).filter(|_| word_length(self.rest) == 0).ok_or_else(|| "invalid number".into())
    }
}
