//! Keeps one source on the board up to date: lists, then watches, and lists again when it must.
//!
//! An on-demand source is never listed whole. It is watched from now on, and each new need is looked up once.

use std::{collections::HashSet, sync::Arc, time::Duration};

use bursar_cluster::{Detail, Error, ErrorClass, Query, Resource, Scope, WatchEvent};
use bursar_decisions::{Key, Need, Source};
use futures::{FutureExt, StreamExt, TryStreamExt, future, stream};
use tokio::{sync::mpsc, time::sleep};

use super::{
    Context,
    api::identify,
    api_failure,
    board::{NewSource, Sighting},
};
use crate::sources::{self, Watch};

/// Small enough that a page of large Secrets does not set the peak of memory.
const PAGE: u32 = 250;
const CONCURRENT_LOOKUPS: usize = 8;
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
/// Also how soon a CRD that was absent is noticed.
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

/// Starts a feed for each source as it comes to be needed. `namespace` confines all of them, and `of_secrets` that
/// of Secrets.
pub async fn start_all(
    context: Arc<Context>,
    namespace: Option<String>,
    of_secrets: Option<String>,
    mut new: mpsc::UnboundedReceiver<NewSource>,
) {
    while let Some(NewSource { source, demands, closed }) = new.recv().await {
        let Some(watch) = sources::watch(&source, &context.settings) else { continue };
        let name = format!("the watch on {}", source.kind());
        let narrower = watch.namespace.as_ref().or(of_secrets.as_ref().filter(|_| source == Source::Secret));
        let namespace = narrower.or(namespace.as_ref()).cloned();
        let feed = Feed { context: context.clone(), source, watch, namespace };
        // In this order, so that a feed never touches the board again after it was closed.
        context.supervise(name, future::select(closed, feed.run(demands).boxed()).map(drop));
    }
}

struct Feed {
    context: Arc<Context>,
    source: Source,
    watch: Watch,
    namespace: Option<String>,
}

type Demands = Option<mpsc::UnboundedReceiver<Need>>;

impl Feed {
    async fn run(self, mut demands: Demands) {
        let (mut pause, mut last_error, mut resume) = (SHORTEST_PAUSE, None, None);
        loop {
            let before = resume.as_ref().map(|(_, position)| *position);
            let result = match &mut resume {
                Some((query, position)) => self.follow(query, position, &mut demands).await,
                None => self.catch_up(&mut demands).await.map(|start| resume = Some(start)),
            };
            let Err(error) = result else {
                if before.is_some() {
                    (pause, last_error) = (SHORTEST_PAUSE, None);
                    sleep(pause).await;
                }
                continue;
            };
            // An outage loses nothing that the watch cannot still tell, except look-ups that were under way.
            if error.class != ErrorClass::Unavailable || demands.is_some() {
                resume = None;
            }
            if last_error.as_ref() != Some(&error) {
                let kind = self.source.kind();
                match error.class {
                    ErrorClass::NotFound => tracing::info!(kind, "not served by this cluster; skipped until it is"),
                    ErrorClass::Expired => tracing::debug!(kind, "listing again"),
                    _ => tracing::warn!(kind, %error, "cannot watch"),
                }
            }
            if matches!(error.class, ErrorClass::NotFound | ErrorClass::Forbidden | ErrorClass::Invalid) {
                self.context.board.failed(&self.source, api_failure(error.clone()));
            }
            last_error = Some(error);
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// Brings the board up to date, and returns where the watch starts.
    async fn catch_up(&self, demands: &mut Demands) -> Result<(Query, u64), Error> {
        let board = &self.context.board;
        let resource = self.discover().await?;
        let query = Query {
            namespace: self.namespace.clone().filter(|_| resource.scope == Scope::Namespaced),
            labels: self.watch.labels.clone(),
            detail: self.watch.detail,
            ..Query::all(resource.clone())
        };
        let probe =
            self.context.api.cluster().list(&Query { detail: Detail::Metadata, ..query.clone() }, 1, None).await?;
        board.begin_list(&self.source, Arc::new(resource), probe.resource_version);
        let position = match demands {
            Some(demands) => {
                while demands.try_recv().is_ok() {}
                self.look_up(&query, board.needs(&self.source)).await?;
                probe.resource_version
            }
            None => self.list(&query, &Need::all(self.source.clone())).await?,
        };
        board.synced(&self.source, position);
        Ok((query, position))
    }

    async fn discover(&self) -> Result<Resource, Error> {
        let kind = self.source.kind();
        for api_version in &self.watch.api_versions {
            let served = self.context.api.cluster().discover(api_version).await?;
            if let Some(resource) = served.into_iter().find(|resource| resource.kind == kind) {
                return Ok(resource);
            }
        }
        let message = format!("the cluster serves no kind {kind} in {}", self.watch.api_versions.join(" or "));
        Err(Error { class: ErrorClass::NotFound, message })
    }

    async fn list(&self, query: &Query, need: &Need) -> Result<u64, Error> {
        let (mut present, mut next) = (HashSet::new(), None);
        loop {
            let page = self.context.api.cluster().list(query, PAGE, next.as_deref()).await?;
            present.extend(page.items.iter().filter_map(|item| Some(self.observe(item, Sighting::Listed)?.0)));
            next = page.next;
            if next.is_none() {
                self.context.board.end_list(need, &present, page.resource_version);
                return Ok(page.resource_version);
            }
        }
    }

    async fn look_up(&self, all: &Query, needs: impl IntoIterator<Item = Need>) -> Result<(), Error> {
        let needs: Vec<_> = needs.into_iter().collect();
        let one = async |need: Need| {
            let (namespace, name, labels) = match &need {
                Need::One(id) => {
                    (Some(id.key.namespace.to_string()), Some(id.key.name.to_string()), all.labels.clone())
                }
                Need::Selected(wanted) => (wanted.namespace.as_deref().map(Into::into), None, wanted.selector.clone()),
                Need::Tagged(..) => (None, None, all.labels.clone()),
            };
            let out_of_scope = all.namespace.is_some() && namespace.is_some() && namespace != all.namespace;
            let query = Query { namespace: namespace.or(all.namespace.clone()), name, labels, ..all.clone() };
            match if out_of_scope { None } else { Some(self.list(&query, &need).await) } {
                // What is out of reach, or has a name that nothing can have, is absent.
                None | Some(Err(Error { class: ErrorClass::Invalid, .. })) => {
                    self.context.board.end_list(&need, &HashSet::new(), u64::MAX);
                    Ok(())
                }
                Some(result) => result.map(drop),
            }
        };
        stream::iter(needs).map(Ok).try_for_each_concurrent(CONCURRENT_LOOKUPS, one).await
    }

    /// Follows one watch to its end. Look-ups and events take turns, so an event never meets a half-done look-up.
    async fn follow(&self, query: &Query, position: &mut u64, demands: &mut Demands) -> Result<(), Error> {
        let board = &self.context.board;
        let mut events = self.context.api.cluster().watch(query, *position).await?;
        let mut needs = Vec::new();
        loop {
            let demanded = async {
                match demands {
                    Some(demands) => demands.recv_many(&mut needs, 256).await,
                    None => std::future::pending().await,
                }
            };
            let event = tokio::select! {
                biased;
                1.. = demanded => None,
                event = events.next() => Some(event),
            };
            match event.map(Option::transpose).transpose()? {
                None => self.look_up(query, std::mem::take(&mut needs)).await?,
                Some(None) => return Ok(()),
                Some(Some(WatchEvent::Bookmark(version))) => *position = version,
                Some(Some(WatchEvent::Applied(object))) => {
                    *position = self.observe(&object, Sighting::Watched).map_or(*position, |(_, version)| version);
                }
                Some(Some(WatchEvent::Deleted(object))) => {
                    if let Some((key, version)) = identify(&object) {
                        board.observe_deletion(&self.source.clone().at(key), version);
                        *position = version;
                    }
                }
            }
        }
    }

    fn observe(&self, object: &[u8], sighting: Sighting) -> Option<(Key, u64)> {
        self.context.api.observe(&self.source, object, sighting)
    }
}
