//! Generates templates from the rules in `grammar.txt`.

use std::collections::BTreeMap;

use rand::{RngExt, rngs::StdRng};

/// From this depth on, only the first line of each rule is used.
const DEPTH: usize = 5;

/// For each rule, its lines of alternatives.
pub struct Grammar(BTreeMap<&'static str, Vec<Vec<&'static str>>>);

impl Grammar {
    pub fn new() -> Self {
        let mut rules = BTreeMap::<_, Vec<_>>::new();
        for (name, alternatives) in include_str!("grammar.txt").lines().filter_map(|line| line.split_once(" → ")) {
            rules.entry(name).or_default().push(alternatives.split('¦').collect());
        }
        Self(rules)
    }

    pub fn generate(&self, random: &mut StdRng) -> String {
        let mut out = String::new();
        self.expand("«template»", 0, random, &mut out);
        out
    }

    fn expand(&self, mut text: &str, depth: usize, random: &mut StdRng, out: &mut String) {
        while let Some((before, (name, after))) =
            text.split_once('«').and_then(|(before, rest)| Some((before, rest.split_once('»')?)))
        {
            out.push_str(&before.replace('¶', "\n"));
            let lines = &self.0[name];
            let line = &lines
                [if depth >= DEPTH || random.random_ratio(1, 4) { 0 } else { random.random_range(0..lines.len()) }];
            self.expand(line[random.random_range(0..line.len())], depth + 1, random, out);
            text = after;
        }
        out.push_str(&text.replace('¶', "\n"));
    }
}
