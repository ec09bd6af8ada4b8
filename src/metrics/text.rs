//! Prometheus's text format. A client library would add `_total` to counters whose upstream names lack it.

use std::fmt::{Display, Write};

#[derive(Clone, Copy)]
pub enum Type {
    Counter,
    Gauge,
}

#[derive(Default)]
pub struct Text(pub String);

impl Text {
    /// All samples of a family must follow its heading.
    pub fn heading(&mut self, name: &str, r#type: Type, help: &str) {
        let r#type = match r#type {
            Type::Counter => "counter",
            Type::Gauge => "gauge",
        };
        let _ = write!(self.0, "# HELP {name} {help}\n# TYPE {name} {type}\n");
    }

    pub fn sample(&mut self, name: &str, labels: &[(&str, &str)], value: impl Display) {
        self.0.push_str(name);
        for (index, (label, text)) in labels.iter().enumerate() {
            self.0.extend([if index == 0 { "{" } else { "," }, label, "=\""]);
            for character in text.chars() {
                match character {
                    '\\' | '"' => self.0.extend(['\\', character]),
                    '\n' => self.0.push_str("\\n"),
                    _ => self.0.push(character),
                }
            }
            self.0.push('"');
        }
        let _ = writeln!(self.0, "{} {value}", if labels.is_empty() { "" } else { "}" });
    }

    /// A family of one sample.
    pub fn single(&mut self, name: &str, r#type: Type, help: &str, value: impl Display) {
        self.heading(name, r#type, help);
        self.sample(name, &[], value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn label_cannot_end_its_own_quotes_or_line() {
        let mut text = Text::default();
        text.sample("m", &[("a", "x\"} 1\ny\\"), ("b", "é")], 2);
        assert_eq!(text.0, "m{a=\"x\\\"} 1\\ny\\\\\",b=\"é\"} 2\n");
    }
}
