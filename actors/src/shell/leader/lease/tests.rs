//! Elections on the in-process cluster and a paused clock.

use bursar_cluster::{MemoryCluster, Preconditions};
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use super::*;

struct Replica {
    candidate: Arc<Candidate>,
    until: Arc<Mutex<Option<Instant>>>,
    task: JoinHandle<String>,
}

impl Replica {
    async fn start(cluster: &MemoryCluster, identity: &str) -> Self {
        let [lease_duration, renew_deadline, retry_period] = [15, 10, 2].map(Duration::from_secs);
        let timings = Timings { lease_duration, renew_deadline, retry_period };
        let election =
            Election { namespace: "default".into(), name: "test".into(), identity: identity.into(), timings };
        let candidate = Arc::new(Candidate::new(Arc::new(cluster.clone()), election));
        let until = Arc::<Mutex<_>>::default();
        let (runner, shared) = (candidate.clone(), until.clone());
        let task = tokio::spawn(async move { runner.run(|until| *shared.lock() = Some(until)).await });
        pass(0).await;
        Self { candidate, until, task }
    }

    fn leads(&self) -> bool {
        self.until.lock().is_some_and(|until| Instant::now() < until)
    }

    async fn edit(&self, patch: Value) {
        let write = Write::Merge(patch.to_string().into_bytes());
        self.candidate.cluster.write(self.candidate.address(), "test", write).await.unwrap();
    }
}

async fn pass(seconds: u64) {
    sleep(Duration::from_secs(seconds) + Duration::from_millis(10)).await;
}

async fn pair() -> (MemoryCluster, Replica, Replica) {
    let cluster = MemoryCluster::new();
    let (first, second) = (Replica::start(&cluster, "a").await, Replica::start(&cluster, "b").await);
    pass(60).await;
    assert_eq!((first.leads(), second.leads()), (true, false));
    (cluster, first, second)
}

#[tokio::test(start_paused = true)]
async fn silent_leader_has_stopped_before_the_standby_begins() {
    let (_, first, second) = pair().await;
    first.task.abort();
    pass(10).await;
    assert_eq!((first.leads(), second.leads()), (false, false));
    pass(5).await;
    assert!(second.leads());
    assert_eq!(second.candidate.read().await.unwrap().unwrap().spec.lease_transitions, 1);
}

#[tokio::test(start_paused = true)]
async fn released_lease_is_taken_at_once_and_a_standby_releases_nothing() {
    let (cluster, first, second) = pair().await;
    Replica::start(&cluster, "c").await.task.abort();
    second.candidate.release().await;
    pass(0).await;
    assert!(!second.leads());
    first.task.abort();
    first.candidate.release().await;
    pass(0).await;
    assert!(second.leads());
}

#[tokio::test(start_paused = true)]
async fn restart_under_the_same_identity_does_not_wait_and_ends_the_earlier_term() {
    let (cluster, first, second) = pair().await;
    let again = Replica::start(&cluster, "a").await;
    assert_eq!((again.leads(), second.leads()), (true, false));
    assert_eq!(first.task.await.unwrap(), "lost the Lease default/test to another replica");
}

#[tokio::test(start_paused = true)]
async fn leader_outlasts_a_label_on_its_lease_and_its_deletion() {
    let (cluster, first, second) = pair().await;
    first.edit(json!({"metadata": {"labels": {"team": "platform"}}})).await;
    pass(30).await;
    let address = first.candidate.address();
    let live: Value = serde_json::from_slice(&cluster.get(address).await.unwrap().unwrap()).unwrap();
    let [uid, version] = ["uid", "resourceVersion"].map(|field| live["metadata"][field].as_str().unwrap());
    cluster.delete(address, Preconditions { uid, resource_version: version.parse().unwrap() }).await.unwrap();
    pass(30).await;
    assert_eq!((first.leads(), second.leads()), (true, false));
}

#[tokio::test(start_paused = true)]
async fn leader_that_was_held_up_past_its_deadline_does_not_renew() {
    let first = Replica::start(&MemoryCluster::new(), "a").await;
    tokio::time::advance(Duration::from_secs(11)).await;
    assert!(!first.leads());
    assert!(first.task.await.unwrap().ends_with("could not be renewed in time: the process was held up"));
}
