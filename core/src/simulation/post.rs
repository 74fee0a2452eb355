//! Carries the messages of one exchange: packs them, has the link swap them, and unpacks them.

use std::ops::Range;
use std::sync::Arc;

use super::queue::Queue;
use crate::device::Mirror;
use crate::halo::Parcel;
use crate::{Device, Halo, Region, Result};

/// The cells of a field that go to a neighbour, and the ghosts that come from it.
pub(super) struct Trade {
    pub rank: usize,
    pub place: usize,
    pub components: Range<usize>,
    /// The length of either message.
    pub bytes: usize,
    pub sent: (u16, Region),
    pub received: (u16, Region),
}

/// Room for messages, which is kept from one exchange to the next. The outgoing ones lie before the incoming ones.
pub(super) struct Post {
    device: Option<Arc<dyn Device>>,
    mirror: Option<Box<dyn Mirror>>,
    /// Serves where there is no mirror.
    host: Vec<u8>,
}

impl Post {
    pub fn new(device: Option<Arc<dyn Device>>) -> Self {
        Self { device, mirror: None, host: Vec::new() }
    }

    pub fn is_on_cpu(&self) -> bool {
        self.device.is_none()
    }

    /// Makes the trades, and runs what `meanwhile` queues while they are under way.
    pub fn deliver(
        &mut self,
        trades: &[Trade],
        queue: &mut Queue,
        halo: &mut dyn Halo,
        meanwhile: impl FnOnce(&mut Queue),
    ) -> Result<()> {
        let length = trades.iter().map(|trade| trade.bytes).sum::<usize>();
        if length == 0 {
            meanwhile(queue);
            return Ok(());
        }
        if let Some(device) = &self.device
            && self.mirror.as_ref().is_none_or(|mirror| mirror.buffer().bytes() < 2 * length)
        {
            self.mirror = device.mirror(2 * length)?;
        }
        match &mut self.mirror {
            Some(mirror) => through_mirror(trades, length, &mut **mirror, queue, halo, meanwhile),
            None => {
                self.host.resize(self.host.len().max(2 * length), 0);
                through_host(trades, &mut self.host[..2 * length], queue, halo, meanwhile)
            }
        }
    }
}

/// The device has its work before the host waits for anything, so both copies and the messages hide behind it.
fn through_mirror(
    trades: &[Trade],
    length: usize,
    mirror: &mut dyn Mirror,
    queue: &mut Queue,
    halo: &mut dyn Halo,
    meanwhile: impl FnOnce(&mut Queue),
) -> Result<()> {
    for (trade, start) in with_starts(trades, 0) {
        queue.storage(trade.place)?.pack(trade.components.clone(), trade.sent.1, mirror.buffer(), start)?;
    }
    mirror.start_download(0..length)?;
    meanwhile(queue);
    queue.submit()?;
    swap(trades, &mut mirror.host()?[..2 * length], halo, &mut || ())?;
    mirror.start_upload(length..2 * length)?;
    with_starts(trades, length).try_for_each(|(trade, start)| {
        queue.storage(trade.place)?.unpack(trade.components.clone(), trade.received.1, mirror.buffer(), start)
    })
}

fn through_host(
    trades: &[Trade],
    room: &mut [u8],
    queue: &mut Queue,
    halo: &mut dyn Halo,
    meanwhile: impl FnOnce(&mut Queue),
) -> Result<()> {
    for (trade, start) in with_starts(trades, 0) {
        queue.storage(trade.place)?.read(trade.components.clone(), trade.sent.1, &mut room[start..][..trade.bytes])?;
    }
    meanwhile(queue);
    let mut outcome = Ok(());
    swap(trades, room, halo, &mut || outcome = queue.submit())?;
    outcome?;
    with_starts(trades, room.len() / 2).try_for_each(|(trade, start)| {
        queue.storage(trade.place)?.write(trade.components.clone(), trade.received.1, &room[start..][..trade.bytes])
    })
}

/// Each trade with the place of its message, if the first lies at `first`.
fn with_starts(trades: &[Trade], first: usize) -> impl Iterator<Item = (&Trade, usize)> {
    trades.iter().scan(first, |next, trade| Some((trade, std::mem::replace(next, *next + trade.bytes))))
}

/// Sends the first half of `room`, and receives the second.
fn swap(trades: &[Trade], room: &mut [u8], halo: &mut dyn Halo, meanwhile: &mut dyn FnMut()) -> Result<()> {
    let (sent, mut received) = room.split_at_mut(room.len() / 2);
    let (mut outgoing, mut incoming) = (Vec::new(), Vec::new());
    for (trade, start) in with_starts(trades, 0) {
        outgoing.push(Parcel { rank: trade.rank, tag: trade.sent.0, bytes: &sent[start..][..trade.bytes] });
        let bytes = received.split_off_mut(..trade.bytes).expect("both halves are equally long");
        incoming.push(Parcel { rank: trade.rank, tag: trade.received.0, bytes });
    }
    halo.exchange_in_place(&outgoing, &mut incoming, meanwhile)
}
