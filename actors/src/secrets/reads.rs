//! Shared reads. A job takes a ticket for each remote key when it is queued, and an answer is kept only while some
//! job holds a ticket for its key: there is no cache of values.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Weak},
};

use bursar_api::{SecretData, external_secret::Find, meta::StringMap};
use bursar_decisions::{Failure, Name, Time};
use bursar_providers::{Document, Read};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::clients::Client;

/// A `find` lists, and then reads each match.
const FIND_DEADLINES: u32 = 10;

/// One identity's reads, by remote key. `None` stands for every `find`.
#[derive(Default)]
pub struct Reads(Mutex<HashMap<Option<Name>, Weak<Slot>>>);

#[derive(Default)]
struct Slot {
    documents: Flights<Read, Document>,
    finds: Flights<(Option<String>, Option<String>, StringMap), SecretData>,
}

/// The latest flight for each request, with the time at which it was begun.
struct Flights<Request, Answer>(Mutex<Vec<(Request, Time, Flight<Answer>)>>);
type Flight<Answer> = Arc<OnceCell<Result<Answer, Failure>>>;

impl<Request, Answer> Default for Flights<Request, Answer> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

pub struct Ticket {
    pub client: Arc<Client>,
    key: Option<Name>,
    slot: Arc<Slot>,
}

impl Ticket {
    pub fn take(client: Arc<Client>, key: Option<Name>) -> Self {
        let mut slots = client.reads.0.lock();
        let slot = slots.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let slot = Arc::default();
            slots.insert(key.clone(), Arc::downgrade(&slot));
            slot
        });
        drop(slots);
        Self { client, key, slot }
    }

    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    pub async fn read(&self, request: Read, not_before: Time) -> Result<Document, Failure> {
        let provider = self.client.provider().await?;
        self.share(&self.slot.documents, request.clone(), not_before, self.client.call(1, provider.read(&request)))
            .await
    }

    pub async fn find(&self, find: &Find, not_before: Time) -> Result<SecretData, Failure> {
        let provider = self.client.provider().await?;
        let request = (find.path.clone(), find.name.as_ref().map(|name| name.regexp.clone()), find.tags.clone());
        self.share(&self.slot.finds, request, not_before, self.client.call(FIND_DEADLINES, provider.find(find))).await
    }

    async fn share<Request: Eq + Hash, Answer: Clone>(
        &self,
        flights: &Flights<Request, Answer>,
        request: Request,
        not_before: Time,
        call: impl Future<Output = Result<Answer, Failure>>,
    ) -> Result<Answer, Failure> {
        let flight = {
            let mut flights = flights.0.lock();
            flights.retain(|(other, began, _)| *other != request || *began >= not_before);
            if let Some((.., flight)) = flights.iter().find(|(other, ..)| *other == request) {
                self.client.count_saved_read();
                flight.clone()
            } else {
                let flight = Flight::default();
                flights.push((request, self.client.clock().now(), flight.clone()));
                flight
            }
        };
        flight.get_or_init(|| call).await.clone()
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut slots = self.client.reads.0.lock();
        if Arc::strong_count(&self.slot) == 1 {
            slots.remove(&self.key);
            if slots.is_empty() {
                slots.shrink_to_fit();
            }
        }
    }
}
