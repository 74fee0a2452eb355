//! The link between the processes that share a grid.

use crate::Result;
use crate::backend::Fold;

/// Packed ghost cells on their way to or from another rank.
#[derive(Clone, Debug)]
pub struct Message {
    /// The rank at the other end, numbered as in [`Grid::split`](crate::Grid::split).
    pub rank: usize,
    /// Tells apart the messages of one exchange between two ranks. It is below 32,768.
    pub tag: u16,
    /// The values. An incoming message arrives with exactly this length.
    pub bytes: Vec<u8>,
}

/// A [`Message`] whose bytes stay where they were packed.
#[non_exhaustive]
pub struct Parcel<Bytes> {
    /// The rank at the other end.
    pub rank: usize,
    /// Tells apart the messages of one exchange between two ranks.
    pub tag: u16,
    /// The values, or the room for them.
    pub bytes: Bytes,
}

impl<Bytes> Parcel<Bytes> {
    /// A parcel to or from a rank.
    pub fn new(rank: usize, tag: u16, bytes: Bytes) -> Self {
        Self { rank, tag, bytes }
    }
}

impl<Bytes: AsRef<[u8]>> Parcel<Bytes> {
    fn to_message(&self) -> Message {
        Message { rank: self.rank, tag: self.tag, bytes: self.bytes.as_ref().into() }
    }
}

/// Fills halos and reduces by messages. Every rank makes the same calls in the same order.
pub trait Halo {
    /// Starts all the sends and receives, calls `meanwhile` once, and waits for them to finish.
    fn exchange(&mut self, outgoing: &[Message], incoming: &mut [Message], meanwhile: &mut dyn FnMut()) -> Result<()>;

    /// As [`Halo::exchange`], which this calls with copies unless the link can spare them.
    #[doc(hidden)]
    fn exchange_in_place(
        &mut self,
        outgoing: &[Parcel<&[u8]>],
        incoming: &mut [Parcel<&mut [u8]>],
        meanwhile: &mut dyn FnMut(),
    ) -> Result<()> {
        let mut arrived: Vec<_> = incoming.iter().map(Parcel::to_message).collect();
        self.exchange(&outgoing.iter().map(Parcel::to_message).collect::<Vec<_>>(), &mut arrived, meanwhile)?;
        incoming.iter_mut().zip(arrived).for_each(|(parcel, message)| parcel.bytes.copy_from_slice(&message.bytes));
        Ok(())
    }

    /// Replaces each value by its fold over all ranks.
    fn combine(&mut self, fold: Fold, values: &mut [u64]) -> Result<()>;
}
