//! Reads a `printf` format. As in Go, a mistake in it is written into the result, not raised.

use bstr::ByteSlice;

use super::{Printer, Spec};
use crate::{error::Result, run::Run, unicode, value::Value};

const MAX_WIDTH: usize = 1_000_000;

pub fn printf(run: &Run, format: &[u8], values: &[Value]) -> Result<Vec<u8>> {
    let mut printer = Printer::new(run);
    let mut reader = Reader { rest: format, values, next: 0, reordered: false, bad_index: false };
    while let Some(percent) = reader.rest.find_byte(b'%') {
        run.spend(1)?;
        printer.put(&reader.rest[..percent]);
        reader.rest = &reader.rest[percent + 1..];
        reader.directive(&mut printer)?;
    }
    printer.put(reader.rest);
    if !reader.reordered && reader.next < values.len() {
        printer.spec = Spec::default();
        for (index, value) in values[reader.next..].iter().enumerate() {
            printer.put(if index == 0 { "%!(EXTRA " } else { ", " });
            printer.typed(value, true)?;
        }
        printer.put(")");
    }
    Ok(printer.out)
}

struct Reader<'a> {
    rest: &'a [u8],
    values: &'a [Value],
    next: usize,
    reordered: bool,
    bad_index: bool,
}

impl Reader<'_> {
    fn eat(&mut self, byte: u8) -> bool {
        self.rest.strip_prefix(&[byte]).map(|rest| self.rest = rest).is_some()
    }

    fn directive(&mut self, printer: &mut Printer) -> Result<()> {
        self.bad_index = false;
        let mut spec = self.spec(printer);
        let Some((verb, bytes)) = unicode::runes(self.rest).next() else {
            printer.put("%!(NOVERB)");
            return Ok(());
        };
        self.rest = &self.rest[bytes.len()..];
        match self.values.get(self.next) {
            _ if verb == '%' => printer.put("%"),
            _ if self.bad_index => printer.put(format!("%!{verb}(BADINDEX)")),
            None => printer.put(format!("%!{verb}(MISSING)")),
            Some(value) => {
                if verb == 'v' {
                    spec = Spec { go_syntax: spec.sharp, field_names: spec.plus, sharp: false, plus: false, ..spec };
                }
                printer.spec = spec;
                self.next += 1;
                printer.value(value, verb, 0)?;
            }
        }
        Ok(())
    }

    fn spec(&mut self, printer: &mut Printer) -> Spec {
        let mut spec = Spec::default();
        loop {
            match self.rest.first() {
                Some(b'#') => spec.sharp = true,
                Some(b'0') => spec.zero = true,
                Some(b'+') => spec.plus = true,
                Some(b'-') => spec.minus = true,
                Some(b' ') => spec.space = true,
                _ => break,
            }
            self.rest = &self.rest[1..];
        }
        let mut indexed = self.index();
        if self.eat(b'*') {
            let width = self.operand();
            printer.put(if width.is_none() { "%!(BADWIDTH)" } else { "" });
            spec.minus |= width.is_some_and(|width| width < 0);
            spec.width = width.unwrap_or(0).unsigned_abs() as usize;
            indexed = false;
        } else if let Some(width) = self.number() {
            spec.width = width;
            self.bad_index |= indexed;
        }
        if self.rest.len() > 1 && self.eat(b'.') {
            self.bad_index |= indexed;
            indexed = self.index();
            if self.eat(b'*') {
                spec.precision = self.operand().and_then(|precision| precision.try_into().ok());
                printer.put(if spec.precision.is_none() { "%!(BADPREC)" } else { "" });
                indexed = false;
            } else {
                spec.precision = Some(self.number().unwrap_or(0));
            }
        }
        if !indexed {
            self.index();
        }
        spec
    }

    /// An absurd number swallows the rest of the format.
    fn number(&mut self) -> Option<usize> {
        let mut number = None;
        while let [digit @ b'0'..=b'9', rest @ ..] = self.rest {
            if number > Some(MAX_WIDTH) {
                self.rest = &[];
                return None;
            }
            number = Some(number.unwrap_or(0) * 10 + usize::from(digit - b'0'));
            self.rest = rest;
        }
        number
    }

    /// The operand that a `*` stands for.
    fn operand(&mut self) -> Option<i64> {
        let value = self.values.get(self.next)?;
        self.next += 1;
        match value {
            Value::Int(number, _) if number.unsigned_abs() <= MAX_WIDTH as u64 => Some(*number),
            _ => None,
        }
    }

    /// Reads `[n]`, and tells whether it was there and well formed.
    fn index(&mut self) -> bool {
        if !self.eat(b'[') {
            return false;
        }
        self.reordered = true;
        let number = self.rest.split_once_str("]").filter(|_| self.rest.len() > 1).and_then(|(digits, rest)| {
            self.rest = rest;
            digits.iter().all(u8::is_ascii_digit).then(|| digits.to_str().ok()?.parse::<usize>().ok())?
        });
        match number.filter(|number| (1..=self.values.len()).contains(number)) {
            Some(number) => self.next = number - 1,
            None => self.bad_index = true,
        }
        number.is_some()
    }
}
