//! Rewrites RE2 syntax into the `regex` crate's, where classes are Unicode and more characters are operators.

type Result<T> = std::result::Result<T, &'static str>;

const MAX_REPEAT: u32 = 1000;
const BAD_ESCAPE: &str = "invalid escape sequence";

pub fn translate(pattern: &str) -> Result<String> {
    let mut translator = Translator { rest: pattern, out: String::new() };
    translator.run()?;
    Ok(translator.out)
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
}

impl<'a> Translator<'a> {
    fn run(&mut self) -> Result<()> {
        let (mut depth, mut repeatable) = (0usize, false);
        while !self.rest.is_empty() {
            if let Some(repetition) = self.repetition()? {
                if !std::mem::take(&mut repeatable) {
                    return Err("a repetition has nothing to repeat");
                }
                self.out.push_str(repetition);
                if self.eat("?") {
                    self.out.push('?');
                }
            } else if self.eat(r"\Q") {
                let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
                quoted.chars().for_each(|c| self.literal(c));
                self.rest = rest;
                repeatable |= !quoted.is_empty();
            } else if self.eat("(") {
                depth += usize::from(self.group()?);
                repeatable = false;
            } else {
                if self.rest.starts_with(')') {
                    depth = depth.checked_sub(1).ok_or("unexpected )")?;
                }
                repeatable = !self.rest.starts_with('|');
                self.atom()?;
            }
        }
        if depth == 0 { Ok(()) } else { Err("missing closing )") }
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn next(&mut self) -> Option<char> {
        self.rest.chars().next().inspect(|c| self.rest = &self.rest[c.len_utf8()..])
    }

    fn literal(&mut self, c: char) {
        self.out.push_str(&::regex::escape(c.encode_utf8(&mut [0; 4])));
    }

    /// A brace that does not start a well-formed count is an ordinary character.
    fn repetition(&mut self) -> Result<Option<&'a str>> {
        if self.rest.starts_with(['*', '+', '?']) {
            return Ok(Some(self.take(1)));
        }
        let Some((counts, _)) = self.rest.strip_prefix('{').and_then(|rest| rest.split_once('}')) else {
            return Ok(None);
        };
        let count = |text: &str| {
            let plain = text == "0" || text.starts_with(|c| matches!(c, '1'..='9'));
            (plain && text.bytes().all(|byte| byte.is_ascii_digit())).then(|| text.parse().unwrap_or(u32::MAX))
        };
        let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
        match (count(least), count(if most.is_empty() { least } else { most })) {
            (Some(least), Some(most)) if least > most || most > MAX_REPEAT => Err("invalid repeat count"),
            (Some(_), Some(_)) => Ok(Some(self.take(counts.len() + 2))),
            _ => Ok(None),
        }
    }

    /// Reads what follows `(`, and tells whether it opened a group rather than only setting flags.
    fn group(&mut self) -> Result<bool> {
        const UNSUPPORTED: &str = "unsupported group syntax, such as look-around";
        self.out.push('(');
        if self.eat("?P<") || self.eat("?<") {
            let end = self.rest.find(|c: char| c != '_' && !c.is_ascii_alphanumeric());
            let end = end.filter(|&end| self.rest[end..].starts_with('>')).ok_or(UNSUPPORTED)?;
            let name = self.take(end + 1);
            // Go lets names repeat and start with a digit. A prefix up to a dot makes them acceptable.
            let acceptable = !name.starts_with(|c: char| c.is_ascii_digit()) && !self.out.contains(&format!("<{name}"));
            let prefix = if acceptable { String::new() } else { format!("_{}.", self.out.len()) };
            self.out.extend(["?P<", &prefix, name]);
        } else if self.eat("?") {
            let end = self.rest.find(|c| !"imsU-".contains(c));
            let end = end.filter(|&end| self.rest[end..].starts_with([':', ')'])).ok_or(UNSUPPORTED)?;
            let flags = self.take(end + 1);
            self.out.extend(["?", flags]);
            return Ok(flags.ends_with(':'));
        }
        Ok(true)
    }

    fn atom(&mut self) -> Result<()> {
        const ANCHORS: [(&str, &str); 4] = [(r"\b", r"(?-u:\b)"), (r"\B", r"(?-u:\B)"), (r"\A", r"\A"), (r"\z", r"\z")];
        if let Some((_, anchor)) = ANCHORS.iter().find(|(written, _)| self.eat(written)) {
            self.out.push_str(anchor);
        } else if self.rest.starts_with(['.', '^', '$', '|', ')']) {
            let operator = self.take(1);
            self.out.push_str(operator);
        } else if self.eat("[") {
            self.class()?;
        } else if !self.named_class()? {
            self.character()?;
        }
        Ok(())
    }

    fn class(&mut self) -> Result<()> {
        let open = if self.eat("^") { "[^" } else { "[" };
        self.out.push_str(open);
        loop {
            if let Some((name, _)) = self.rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) {
                const NAMES: &str =
                    "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
                if !NAMES.split(' ').any(|known| known == name.strip_prefix('^').unwrap_or(name)) {
                    return Err("unknown character class");
                }
                let class = self.take(name.len() + 4);
                self.out.push_str(class);
            } else if !self.named_class()? {
                self.character()?;
                if !self.rest.starts_with("-]") && self.eat("-") {
                    self.out.push('-');
                    self.character()?;
                }
            }
            if self.eat("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    fn named_class(&mut self) -> Result<bool> {
        const PERL: [(&str, &str); 6] = [
            (r"\d", "[0-9]"),
            (r"\D", "[^0-9]"),
            (r"\w", "[0-9A-Za-z_]"),
            (r"\W", "[^0-9A-Za-z_]"),
            (r"\s", r"[\t\n\f\r ]"),
            (r"\S", r"[^\t\n\f\r ]"),
        ];
        if let Some((_, class)) = PERL.iter().find(|(written, _)| self.eat(written)) {
            self.out.push_str(class);
            return Ok(true);
        }
        let negated = self.eat(r"\P");
        if !negated && !self.eat(r"\p") {
            return Ok(false);
        }
        let name = self.braced_or(1)?;
        let escape = if negated == name.starts_with('^') { r"\p{" } else { r"\P{" };
        self.out.extend([escape, name.strip_prefix('^').unwrap_or(name), "}"]);
        Ok(true)
    }

    /// The text between braces, or else the next `length` bytes.
    fn braced_or(&mut self, length: usize) -> Result<&'a str> {
        let split = if self.eat("{") { self.rest.split_once('}') } else { self.rest.split_at_checked(length) };
        let (text, rest) = split.ok_or(BAD_ESCAPE)?;
        self.rest = rest;
        Ok(text)
    }

    fn character(&mut self) -> Result<()> {
        let c = match self.next().ok_or("missing closing ]")? {
            '\\' => self.escaped().ok_or(BAD_ESCAPE)?,
            c => c,
        };
        self.literal(c);
        Ok(())
    }

    fn escaped(&mut self) -> Option<char> {
        let octal = self.rest.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
        // A single digit other than 0 would be a back-reference.
        if octal > 1 || self.rest.starts_with('0') {
            return char::from_u32(u32::from_str_radix(self.take(octal), 8).ok()?);
        }
        match self.next()? {
            'x' => char::from_u32(u32::from_str_radix(self.braced_or(2).ok()?, 16).ok()?),
            'a' => Some('\x07'),
            'f' => Some('\x0c'),
            'n' => Some('\n'),
            'r' => Some('\r'),
            't' => Some('\t'),
            'v' => Some('\x0b'),
            c => (c.is_ascii() && !c.is_ascii_alphanumeric()).then_some(c),
        }
    }
}
