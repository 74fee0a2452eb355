//! Halos and polls over MPI. Only the main thread calls it.

use std::thread;
use std::time::{Duration, Instant};

use mpi::collective::SystemOperation;
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Root, Source};
use mpi::{Threading, request};
use sim_core::backend::{Fold, Parcel};
use sim_core::{Halo, Message};

use super::{ALONE, Launch, Link, Node};
use crate::{Error, Result, console, system};

/// How long a failed rank waits for the others to come to a poll.
const PATIENCE: Duration = Duration::from_secs(3);
/// After this long, a waiting rank sleeps between looks, and leaves its core to the rank that it waits for.
const SPIN: Duration = Duration::from_millis(2);
const MAX_PROCESSORS: usize = 8192;
/// MPI counts in 32 bits, so a longer message goes in pieces, which arrive in order.
const MAX_MESSAGE_BYTES: usize = 1 << 30;

pub(super) struct World {
    /// Polls have a communicator of their own, so that one can never be taken for a halo's reduction.
    polls: SimpleCommunicator,
    // Declared last: dropping it ends MPI.
    _universe: Universe,
}

impl World {
    pub fn start(launch: Launch) -> Result<(Self, Node)> {
        let started = mpi::initialize_with_threading(Threading::Funneled);
        let (universe, _) = started.ok_or_else(|| Error::Usage("MPI has been started already".into()))?;
        let world = universe.world();
        let seen = world.size() as usize;
        if launch.count.map_or(launch.rank >= seen, |count| count != seen) {
            let started = launch.count.map_or(format!("rank {}", launch.rank), |count| format!("{count} ranks"));
            return Err(Error::Usage(format!(
                "the launcher started {started}, but MPI sees {seen}\n  \
                 help: use the mpirun of the MPI that sim was built with, or `srun --mpi=pmix`; {ALONE}"
            )));
        }
        // Unwinding would end MPI in good order, which waits for ranks that wait for this one.
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            report(panic);
            std::process::exit(101);
        }));
        let node = node(&world.split_shared(world.rank()));
        Ok((Self { polls: world.duplicate(), _universe: universe }, node))
    }

    pub fn count(&self) -> usize {
        self.polls.size() as usize
    }

    pub fn rank(&self) -> usize {
        self.polls.rank() as usize
    }
}

fn node(neighbours: &SimpleCommunicator) -> Node {
    let allowed = system::allowed_processors(std::process::id());
    let (mut mine, mut users) = (vec![0_u32; MAX_PROCESSORS], vec![0_u32; MAX_PROCESSORS]);
    allowed.iter().for_each(|&processor| mine[processor % MAX_PROCESSORS] = 1);
    neighbours.all_reduce_into(&mine[..], &mut users[..], SystemOperation::sum());
    let ranks = neighbours.size() as usize;
    Node {
        rank: neighbours.rank() as usize,
        ranks,
        sharers: allowed.iter().map(|&processor| users[processor % MAX_PROCESSORS] as usize).max().unwrap_or(ranks),
        processors: users.iter().filter(|&&users| users > 0).count(),
    }
}

impl Link for World {
    fn greatest(&self, words: &mut [u64], failure: Option<&Error>) {
        // Of several failed ranks, the lowest speaks first, and its abort silences the others.
        let patience = PATIENCE.mul_f64(1.0 + (self.rank() as f64 / f64::from(self.polls.size())).sqrt());
        let (own, began) = (to_signed(words), Instant::now());
        let mut greatest = vec![0; own.len()];
        request::scope(|scope| {
            let mut request =
                self.polls.immediate_all_reduce_into(scope, &own[..], &mut greatest[..], SystemOperation::max());
            while let Err(unfinished) = request.test() {
                request = unfinished;
                let waited = began.elapsed();
                if let Some(error) = failure.filter(|_| waited > patience) {
                    console::tell(format!("{error}\n  note: this happened on rank {}", self.rank()));
                    self.polls.abort(error.exit_status().into());
                }
                if waited > SPIN {
                    thread::sleep((waited / 50).min(Duration::from_millis(10)));
                }
            }
        });
        from_signed(&greatest, words);
    }

    fn broadcast(&self, from: usize, text: &str) -> String {
        let (root, mut length, mut bytes) = (self.polls.process_at_rank(from as i32), text.len(), Vec::from(text));
        root.broadcast_into(&mut length);
        bytes.resize(length, 0);
        // An empty vector's address is 1, which MPI reads as MPI_IN_PLACE.
        if length > 0 {
            root.broadcast_into(&mut bytes[..]);
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }

    fn halo(&self) -> Box<dyn Halo> {
        Box::new(Messages(SimpleCommunicator::world()))
    }
}

/// Some MPI libraries compare unsigned integers as signed. This map keeps the order under a signed comparison.
fn to_signed(words: &[u64]) -> Vec<i64> {
    words.iter().map(|&word| word.cast_signed() ^ i64::MIN).collect()
}

fn from_signed(signed: &[i64], words: &mut [u64]) {
    words.iter_mut().zip(signed).for_each(|(word, signed)| *word = (signed ^ i64::MIN).cast_unsigned());
}

struct Messages(SimpleCommunicator);

impl Halo for Messages {
    fn exchange(
        &mut self,
        outgoing: &[Message],
        incoming: &mut [Message],
        meanwhile: &mut dyn FnMut(),
    ) -> sim_core::Result<()> {
        let outgoing = outgoing.iter().map(|Message { rank, tag, bytes }| Parcel::new(*rank, *tag, &**bytes));
        let incoming = incoming.iter_mut().map(|Message { rank, tag, bytes }| Parcel::new(*rank, *tag, &mut **bytes));
        self.exchange_in_place(&outgoing.collect::<Vec<_>>(), &mut incoming.collect::<Vec<_>>(), meanwhile)
    }

    fn exchange_in_place(
        &mut self,
        outgoing: &[Parcel<&[u8]>],
        incoming: &mut [Parcel<&mut [u8]>],
        meanwhile: &mut dyn FnMut(),
    ) -> sim_core::Result<()> {
        let size = || outgoing.iter().map(|message| message.bytes.len()).sum::<usize>();
        tracing::trace!("sending {} halo messages of {} bytes in all", outgoing.len(), size());
        request::scope(|scope| {
            let mut requests = Vec::new();
            for Parcel { rank, tag, bytes, .. } in incoming {
                let source = self.0.process_at_rank(*rank as i32);
                let receive = |piece| source.immediate_receive_into_with_tag::<_, [u8]>(scope, piece, (*tag).into());
                requests.extend(bytes.chunks_mut(MAX_MESSAGE_BYTES).map(receive));
            }
            for Parcel { rank, tag, bytes, .. } in outgoing {
                let target = self.0.process_at_rank(*rank as i32);
                let send = |piece| target.immediate_send_with_tag::<_, [u8]>(scope, piece, (*tag).into());
                requests.extend(bytes.chunks(MAX_MESSAGE_BYTES).map(send));
            }
            // Large messages start to move only once the library has been called again.
            let requests: Vec<_> = requests.into_iter().filter_map(|request| request.test().err()).collect();
            meanwhile();
            requests.into_iter().for_each(request::Request::wait_without_status);
        });
        Ok(())
    }

    fn combine(&mut self, fold: Fold, values: &mut [u64]) -> sim_core::Result<()> {
        match fold {
            Fold::Add => self.0.all_reduce_into(&Vec::from(&*values)[..], values, SystemOperation::sum()),
            Fold::Max => {
                let mut greatest = vec![0; values.len()];
                self.0.all_reduce_into(&to_signed(values)[..], &mut greatest[..], SystemOperation::max());
                from_signed(&greatest, values);
            }
        }
        Ok(())
    }
}
