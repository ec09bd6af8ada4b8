//! What every `find` is made of: a filter, pages, and a read for each match. Any failure fails all of it.

use std::collections::HashSet;

use bursar_api::{SecretData, SecretValue, external_secret::Find, meta::StringMap};
use bursar_gocompat::regex::{self, Regex};
use futures::{StreamExt, stream};

use crate::{Error, Result, provider::optional};

/// The most names that one find may list, matching or not.
const MAX_LISTED: usize = 200_000;
const MAX_PAGES: usize = 20_000;
/// Far more than a target can hold, to leave room for templates that keep only a part.
const MAX_FOUND_BYTES: usize = 32 << 20;
pub(crate) const READS_AT_ONCE: usize = 8;

pub(crate) struct Filter<'a> {
    name: Option<Regex>,
    pub tags: &'a StringMap,
    /// Empty when there is none.
    pub path: &'a str,
}

impl<'a> Filter<'a> {
    pub fn new(find: &'a Find) -> Result<Self> {
        let name = find.name.as_ref().map(|name| regex::compile(&name.regexp)).transpose();
        let name = name.map_err(|error| Error::misconfigured(format!("find.name.regexp: {error}")))?;
        Ok(Self { name, tags: &find.tags, path: find.path.as_deref().unwrap_or_default() })
    }

    /// For backends on which a find without a filter would take everything.
    pub fn by_name_or_tags(find: &'a Find) -> Result<Self> {
        if find.name.is_none() && find.tags.is_empty() {
            return Err(Error::misconfigured("find needs a name or tags"));
        }
        Self::new(find)
    }

    pub fn has_name(&self) -> bool {
        self.name.is_some()
    }

    /// True when there is no pattern.
    pub fn matches_name(&self, name: &str) -> bool {
        self.name.as_ref().is_none_or(|pattern| pattern.is_match(name.as_bytes()))
    }

    pub fn matches_tags(&self, tags: &StringMap) -> bool {
        self.tags.iter().all(|(key, value)| tags.get(key) == Some(value))
    }
}

/// Stops a listing that does not end.
#[derive(Default)]
pub(crate) struct Budget {
    pages: usize,
    listed: usize,
}

impl Budget {
    pub fn spend_page(&mut self, names: usize) -> Result<()> {
        self.pages += 1;
        self.listed += names;
        if self.pages > MAX_PAGES || self.listed > MAX_LISTED {
            return Err(Error::content(format!("the listing exceeds {MAX_LISTED} names or {MAX_PAGES} pages")));
        }
        Ok(())
    }
}

/// Calls `page` with each next page's token, the first time with none, until it gives no token or an empty one.
pub(crate) async fn all_pages<T, F>(mut page: impl FnMut(Option<String>) -> F) -> Result<Vec<T>>
where
    F: Future<Output = Result<(Vec<T>, Option<String>)>>,
{
    let (mut all, mut seen, mut budget, mut token) = (Vec::new(), HashSet::new(), Budget::default(), None);
    loop {
        let (items, next) = page(token).await.map_err(|error| error.not_deleting().during("cannot list"))?;
        budget.spend_page(items.len())?;
        all.extend(items);
        match next.filter(|next| !next.is_empty()) {
            None => return Ok(all),
            Some(next) if seen.insert(next.clone()) => token = Some(next),
            Some(_) => return Err(Error::unavailable("the listing repeats a page")),
        }
    }
}

/// Reads each name. One that is `NotFound` has vanished since it was listed, and is left out.
pub(crate) async fn read_each<F>(names: Vec<String>, read: impl Fn(String) -> F) -> Result<SecretData>
where
    F: Future<Output = Result<SecretValue>>,
{
    let reads = stream::iter(names).map(|name| {
        let value = read(name.clone());
        async move { (name, value.await) }
    });
    // In order, so that the same failure is reported each time.
    let mut reads = reads.buffered(READS_AT_ONCE);
    let mut found = Found::default();
    while let Some((name, value)) = reads.next().await {
        if let Some(value) = optional(value).map_err(|error| error.during(format!("cannot read {name:.256}")))? {
            found.add(name, value)?;
        }
    }
    Ok(found.data)
}

/// The matches so far, within the size limit.
#[derive(Default)]
pub(crate) struct Found {
    pub data: SecretData,
    size: usize,
}

impl Found {
    pub fn add(&mut self, name: String, value: SecretValue) -> Result<()> {
        self.size += value.expose().len();
        if self.size > MAX_FOUND_BYTES {
            return Err(Error::content(format!("the matches exceed {} MiB", MAX_FOUND_BYTES >> 20)));
        }
        self.data.insert(name, value);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn listing_that_does_not_end_and_matches_that_are_too_large_are_refused() {
        for names in [0, 1000] {
            let mut tokens = (0..).map(|number: u64| Some(number.to_string()));
            let listed = all_pages(|_| std::future::ready(Ok((vec![(); names], tokens.next().flatten()))));
            assert!(listed.now_or_never().unwrap().unwrap_err().message.contains("200000 names or 20000 pages"));
        }
        let (value, names) =
            (SecretValue::new(vec![0; 1 << 20]), |count| (0..count).map(|it: u8| it.to_string()).collect());
        let read = |count| read_each(names(count), |_| std::future::ready(Ok(value.clone()))).now_or_never().unwrap();
        assert_eq!(read(32).unwrap().len(), 32);
        assert!(read(33).unwrap_err().message.contains("exceed 32 MiB"));
    }
}
