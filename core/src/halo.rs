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

/// Fills halos and reduces by messages. Every rank makes the same calls in the same order.
pub trait Halo {
    /// Starts all the sends and receives, calls `meanwhile` once, and waits for them to finish.
    fn exchange(&mut self, outgoing: &[Message], incoming: &mut [Message], meanwhile: &mut dyn FnMut()) -> Result<()>;

    /// Replaces each value by its fold over all ranks.
    fn combine(&mut self, fold: Fold, values: &mut [u64]) -> Result<()>;
}
