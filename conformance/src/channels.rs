//! Threads in place of ranks.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use sim_core::backend::Fold;
use sim_core::{Grid, Halo, Message, Result};

/// Ranks as threads. Messages between two of them arrive in order.
#[derive(Default)]
pub struct Channels {
    senders: Vec<Sender<Message>>,
    receivers: Vec<Receiver<Message>>,
    /// The number of messages in each exchange of halos.
    pub log: Arc<Mutex<Vec<usize>>>,
}

impl Channels {
    fn connect(ranks: usize) -> Vec<Self> {
        let mut all: Vec<_> = (0..ranks).map(|_| Self::default()).collect();
        for (from, to) in (0..ranks).flat_map(|from| (0..ranks).map(move |to| (from, to))) {
            let (sender, receiver) = channel();
            all[from].senders.push(sender);
            all[to].receivers.push(receiver);
        }
        all
    }

    fn swap(&mut self, outgoing: &[Message], incoming: &mut [Message], meanwhile: &mut dyn FnMut()) {
        outgoing.iter().for_each(|message| self.senders[message.rank].send(message.clone()).unwrap());
        meanwhile();
        for rank in incoming.iter().map(|message| message.rank).collect::<Vec<_>>() {
            let arrived = self.receivers[rank].recv().unwrap();
            let slot = incoming.iter_mut().find(|message| (message.rank, message.tag) == (rank, arrived.tag)).unwrap();
            slot.bytes.copy_from_slice(&arrived.bytes);
        }
    }
}

impl Halo for Channels {
    fn exchange(&mut self, outgoing: &[Message], incoming: &mut [Message], meanwhile: &mut dyn FnMut()) -> Result<()> {
        self.log.lock().unwrap().push(outgoing.len());
        self.swap(outgoing, incoming, meanwhile);
        Ok(())
    }

    fn combine(&mut self, fold: Fold, values: &mut [u64]) -> Result<()> {
        let bytes: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        let outgoing: Vec<_> =
            (0..self.senders.len()).map(|rank| Message { rank, tag: 0, bytes: bytes.clone() }).collect();
        let mut incoming = outgoing.clone();
        self.swap(&outgoing, &mut incoming, &mut || ());
        for (index, value) in values.iter_mut().enumerate() {
            let words =
                incoming.iter().map(|message| u64::from_le_bytes(message.bytes[8 * index..][..8].try_into().unwrap()));
            *value = words.fold(0, |all, word| fold.apply(all, word));
        }
        Ok(())
    }
}

pub fn on_ranks(grid: &Grid, parts: [usize; 3], work: impl Fn(Grid, Box<Channels>) -> Result<()> + Sync) -> Result<()> {
    let work = |rank, link| work(grid.split(parts, rank)?, Box::new(link));
    std::thread::scope(|scope| {
        let links = Channels::connect(parts.iter().product()).into_iter().enumerate();
        let threads: Vec<_> = links.map(|(rank, link)| scope.spawn(move || work(rank, link))).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
