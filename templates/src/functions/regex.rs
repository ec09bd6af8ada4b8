//! Regular expressions, charged by the size of the pattern times the length of the text.

use std::{
    ops::Range,
    sync::{Arc, LazyLock},
};

use bursar_gocompat::regex::{self, Groups, Regex};
use moka::sync::Cache;
use regex_syntax::hir::{Hir, HirKind};

use super::{Call, Definition, INT, Param::Str, fixed, strings::to_text};
use crate::{
    error::{Because, Result},
    run::{BYTES_PER_STEP, Run, check_length},
    unicode,
    value::{List, ListKind, Value},
};

pub const FUNCTIONS: &[Definition] = &[
    fixed("regexMatch", &[Str, Str], |c| is_match(c).or_else(|fault| fault.tolerate(false.into()))),
    fixed("mustRegexMatch", &[Str, Str], is_match),
    fixed("regexFind mustRegexFind", &[Str, Str], |c| c.text(&c.str(1)[find(c, 1)?.pop().unwrap_or_default()])),
    fixed("regexFindAll mustRegexFindAll", &[Str, Str, INT], |c| match find(c, c.int(2) as usize)? {
        found if found.is_empty() => Ok(Value::List(List::nil(ListKind::Strings))),
        found => c.run.strings(found.into_iter().map(|range| &c.str(1)[range])),
    }),
    fixed("regexReplaceAll mustRegexReplaceAll", &[Str, Str, Str], |c| {
        c.text(pattern(c)?.replace(c.run, c.str(1), c.str(2), true)?)
    }),
    fixed("regexReplaceAllLiteral mustRegexReplaceAllLiteral", &[Str, Str, Str], |c| {
        c.text(pattern(c)?.replace(c.run, c.str(1), c.str(2), false)?)
    }),
    fixed("regexSplit mustRegexSplit", &[Str, Str, INT], split),
    fixed("regexQuoteMeta", &[Str], |c| {
        let escaped = |&byte| br"\.+*?()|[]{}^$".contains(&byte).then_some(b'\\').into_iter().chain([byte]);
        c.text(c.str(0).iter().flat_map(escaped).collect::<Vec<_>>())
    }),
];

const SHARED_PATTERNS: u64 = 8 << 20;

pub struct Pattern {
    regex: Regex,
    /// About how many states it has.
    size: usize,
}

impl Pattern {
    fn compile(source: &[u8]) -> Result<Arc<Self>> {
        let regex = regex::compile(str::from_utf8(source).because("the regular expression is not UTF-8")?)?;
        let syntax = regex_syntax::ParserBuilder::new().utf8(false).build().parse(regex.as_str());
        Ok(Arc::new(Self { size: size(&syntax.because("invalid regular expression")?), regex }))
    }

    /// An estimate, in bytes.
    fn memory(&self) -> usize {
        (16 << 10) + 512 * self.size
    }

    /// For a pattern that is written in a manifest, and so may stay in a cache.
    pub fn shared(run: &Run, source: &[u8]) -> Result<Arc<Self>> {
        static CACHE: LazyLock<Cache<Vec<u8>, Arc<Pattern>>> = LazyLock::new(|| {
            let weigh = |_: &Vec<u8>, pattern: &Arc<Pattern>| pattern.memory().try_into().unwrap_or(u32::MAX);
            Cache::builder().max_capacity(SHARED_PATTERNS).weigher(weigh).build()
        });
        run.spend(100)?;
        match CACHE.get(source) {
            Some(pattern) => Ok(pattern),
            None => Self::compile(source).inspect(|pattern| CACHE.insert(source.into(), pattern.clone())),
        }
    }

    fn charge(&self, run: &Run, text: &[u8]) -> Result<()> {
        run.spend(self.size.saturating_mul(text.len()) / BYTES_PER_STEP)
    }

    /// Visits up to `most` matches.
    fn each(
        &self,
        run: &Run,
        text: &[u8],
        most: usize,
        mut visit: impl FnMut(Range<usize>, &Groups) -> Result<()>,
    ) -> Result<()> {
        self.charge(run, text)?;
        let (mut result, mut left) = (Ok(()), most);
        if most > 0 {
            regex::each_match(&self.regex, text, |whole, groups| {
                // Finding each match may take a pass over the whole text.
                result = run.check_time().and_then(|()| run.spend(1)).and_then(|()| visit(whole, groups));
                left -= 1;
                result.is_ok() && left > 0
            });
        }
        result
    }

    /// `expands` says whether `$1` in the replacement stands for a group.
    pub fn replace(&self, run: &Run, text: &[u8], replacement: &[u8], expands: bool) -> Result<Vec<u8>> {
        let (mut out, mut copied) = (Vec::with_capacity(text.len()), 0);
        self.each(run, text, usize::MAX, |whole, groups| {
            run.spend(replacement.len() / 32)?;
            out.extend(&text[copied..whole.start]);
            copied = whole.end;
            let mut emit = |part: &[u8]| out.extend(check_length(out.len()).map_or(&[][..], |()| part));
            if expands {
                regex::expand(&self.regex, text, groups, replacement, emit)
            } else {
                emit(replacement)
            }
            check_length(out.len())
        })?;
        out.extend(&text[copied..]);
        Ok(out)
    }
}

fn size(syntax: &Hir) -> usize {
    match syntax.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Repetition(repetition) => {
            size(&repetition.sub).saturating_mul(repetition.max.unwrap_or(repetition.min).max(1) as usize)
        }
        kind => kind.subs().iter().map(size).fold(1, usize::saturating_add),
    }
}

fn pattern(c: &Call) -> Result<Arc<Pattern>> {
    if let Some(known) = c.run.patterns.borrow().get(c.str(0)) {
        return Ok(known.clone());
    }
    c.run.spend(100)?;
    let pattern = if c.first_is_literal { Pattern::shared(c.run, c.str(0)) } else { Pattern::compile(c.str(0)) }?;
    c.run.allocate(pattern.memory())?;
    c.run.patterns.borrow_mut().insert(to_text(c.run, &c.args[0])?, pattern.clone());
    Ok(pattern)
}

fn is_match(c: &Call) -> Result<Value> {
    let pattern = pattern(c)?;
    pattern.charge(c.run, c.str(1))?;
    Ok(pattern.regex.is_match(unicode::repair(c.str(1)).as_bytes()).into())
}

fn find(c: &Call, most: usize) -> Result<Vec<Range<usize>>> {
    let mut found = Vec::new();
    pattern(c)?.each(c.run, c.str(1), most, |whole, _| {
        found.push(whole);
        Ok(())
    })?;
    Ok(found)
}

fn split(c: &Call) -> Result<Value> {
    let (text, most) = (c.str(1), c.int(2) as usize);
    let found = find(c, most)?;
    if most == 0 {
        return Ok(Value::List(List::nil(ListKind::Strings)));
    }
    if text.is_empty() {
        return c.run.strings((!c.str(0).is_empty()).then_some(""));
    }
    let (mut parts, mut last) = (Vec::new(), 0..0);
    for separator in found {
        if parts.len() + 1 == most {
            break;
        }
        parts.extend((separator.end > 0).then(|| &text[last.end..separator.start]));
        last = separator;
    }
    c.run.strings(parts.into_iter().chain((last.start < text.len()).then(|| &text[last.end..])))
}
