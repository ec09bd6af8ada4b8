//! Values as Go's `fmt` prints them.

mod printf;
mod scalar;

use std::borrow::Cow;

pub use printf::printf;
use scalar::Spec;
pub use scalar::quote;

use crate::{
    error::Result,
    functions,
    run::{Run, check_length},
    unicode,
    value::{IntKind, MapKind, Value},
};

/// `%v`.
pub fn display<'a>(run: &Run, value: &'a Value) -> Result<Cow<'a, [u8]>> {
    if let Value::Text(text) | Value::Digits(text) = value {
        return Ok(Cow::Borrowed(text));
    }
    let mut printer = Printer::new(run);
    printer.value(value, 'v', 0)?;
    Ok(printer.out.into())
}

/// `Sprint`: a space goes between two operands when neither is a string.
pub fn print(run: &Run, values: &[Value]) -> Result<Vec<u8>> {
    let mut printer = Printer::new(run);
    for (index, value) in values.iter().enumerate() {
        if index > 0 && value.as_text().is_none() && values[index - 1].as_text().is_none() {
            printer.put(" ");
        }
        printer.value(value, 'v', 0)?;
    }
    Ok(printer.out)
}

/// What the value's `String` method returns, if its Go type has one.
pub fn stringer(value: &Value) -> Option<String> {
    match value {
        Value::Int(nanoseconds, IntKind::Duration) => Some(bursar_gocompat::duration::format(*nanoseconds)),
        Value::Int(month, IntKind::Month) => {
            functions::MONTHS.get((*month as usize).wrapping_sub(1)).map(|&m| m.into())
        }
        Value::Int(day, IntKind::Weekday) => functions::WEEKDAYS.get(*day as usize).map(|&day| day.into()),
        Value::Time(time) => Some(time.to_string()),
        Value::Version(version) => Some(version.to_string()),
        _ => None,
    }
}

struct Printer<'a> {
    run: &'a Run,
    out: Vec<u8>,
    spec: Spec,
}

impl<'a> Printer<'a> {
    fn new(run: &'a Run) -> Self {
        Self { run, out: Vec::with_capacity(32), spec: Spec::default() }
    }

    fn put(&mut self, text: impl AsRef<[u8]>) {
        self.out.extend_from_slice(text.as_ref());
    }

    fn value(&mut self, value: &Value, verb: char, depth: usize) -> Result<()> {
        self.run.visit(depth)?;
        check_length(self.out.len())?;
        match value {
            Value::Nil if verb == 'T' => self.spec.pad(&mut self.out, b"<nil>"),
            _ if verb == 'T' => self.spec.string(&mut self.out, value.type_name().as_bytes(), 's').unwrap_or_default(),
            Value::Nil if depth > 0 => self.put(if self.spec.go_syntax { "interface {}(nil)" } else { "<nil>" }),
            Value::List(_) | Value::Map(_) | Value::Certificate { .. } => self.container(value, verb, depth)?,
            Value::Time(_) | Value::Version(_) if self.spec.go_syntax || !"vsqxX".contains(verb) => {
                return Err("a time or version can only be printed as a string".into());
            }
            _ if self.scalar(value, verb).is_some() => {}
            _ => {
                self.put("%!");
                unicode::push(&mut self.out, verb);
                self.put("(");
                self.typed(value, false)?;
                self.put(")");
            }
        }
        Ok(())
    }

    /// `int=3`, as in Go's complaints about a format.
    fn typed(&mut self, value: &Value, use_stringer: bool) -> Result<()> {
        self.put(value.type_name());
        if !value.is_nil() {
            self.put("=");
            match value {
                Value::Int(number, _) if !use_stringer => self.value(&Value::int(*number), 'v', 0)?,
                _ => self.value(value, 'v', 0)?,
            }
        }
        Ok(())
    }

    /// `None` when the verb does not suit the value.
    fn scalar(&mut self, value: &Value, verb: char) -> Option<()> {
        let (spec, out) = (self.spec, &mut self.out);
        if let Some(text) = stringer(value).filter(|_| !spec.go_syntax && "vsqxX".contains(verb)) {
            return spec.string(out, text.as_bytes(), verb);
        }
        match value {
            Value::Nil => (verb == 'v').then(|| spec.pad(out, b"<nil>")),
            Value::Bool(value) => matches!(verb, 'v' | 't').then(|| spec.pad(out, value.to_string().as_bytes())),
            Value::Int(value, IntKind::Uint8 | IntKind::Uint64) if spec.go_syntax => {
                Spec { sharp: true, ..spec }.integer(out, *value, 'x')
            }
            Value::Int(value, _) => spec.integer(out, *value, verb),
            Value::Digits(digits) if spec.digits(out, digits, verb) => Some(()),
            Value::Float(_) | Value::Digits(_) => spec.float(out, value.as_float()?, verb),
            Value::Complex(real, imaginary) => {
                let mut parts = vec![b'('];
                spec.float(&mut parts, *real, verb)?;
                Spec { plus: true, ..spec }.float(&mut parts, *imaginary, verb)?;
                out.extend(parts.iter().chain(b"i)"));
                Some(())
            }
            Value::Text(text) => spec.string(out, text, verb),
            _ => None,
        }
    }

    fn container(&mut self, value: &Value, verb: char, depth: usize) -> Result<()> {
        let (open, separator, close) = match value {
            _ if self.spec.go_syntax => {
                self.put(value.type_name());
                if matches!(value, Value::List(list) if list.nil)
                    || matches!(value, Value::Map(map) if map.kind == MapKind::Nil)
                {
                    ("(nil", "", ")")
                } else {
                    ("{", ", ", "}")
                }
            }
            Value::List(_) => ("[", " ", "]"),
            Value::Map(_) => ("map[", " ", "]"),
            _ => ("{", " ", "}"),
        };
        self.put(open);
        match value {
            Value::List(list) => {
                for (index, item) in list.items().iter().enumerate() {
                    self.put(if index > 0 { separator } else { "" });
                    self.value(item, verb, depth + 1)?;
                }
            }
            Value::Map(map) => {
                for (index, (key, item)) in map.entries().iter().enumerate() {
                    self.put(if index > 0 { separator } else { "" });
                    self.value(&Value::Text(key.clone()), verb, depth + 1)?;
                    self.put(":");
                    self.value(item, verb, depth + 1)?;
                }
            }
            Value::Certificate { cert, key } => {
                for (separator, name, text) in [("", "Cert:", cert), (separator, "Key:", key)] {
                    self.put(separator);
                    self.put(if self.spec.go_syntax || self.spec.field_names { name } else { "" });
                    self.value(&Value::Text(text.clone()), verb, depth + 1)?;
                }
            }
            _ => {}
        }
        self.put(close);
        Ok(())
    }
}
