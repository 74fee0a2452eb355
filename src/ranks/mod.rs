//! The processes that share a run. One process alone is the simplest case of it, and needs no MPI.
//!
//! Ranks stay in step by [`Ranks::poll`]. A rank that fails joins the others' next poll with its error, so that all
//! return the same one and the first rank prints it. If they cannot come, because they wait for its halos, it prints
//! the error itself and has the launcher end them.

mod launcher;
#[cfg(feature = "mpi")]
mod mpi;
pub(crate) mod split;

use std::cell::Cell;
use std::num::NonZero;

use sim_core::Halo;

pub(crate) use self::launcher::Launch;
use crate::{Error, Result, system};

/// What a poll gathers; each word becomes its greatest value over the ranks.
pub(crate) type Words = [u64; 4];

const ALONE: &str = "with SIM_MPI=0 each process works alone";

/// The messages between ranks that are not halos.
trait Link {
    /// Makes each word its greatest value over the ranks. A rank that brings a `failure` does not wait for long.
    fn greatest(&self, words: &mut [u64], failure: Option<&Error>);
    /// The text that the rank `from` has.
    fn broadcast(&self, from: usize, text: &str) -> String;
    fn halo(&self) -> Box<dyn Halo>;
}

/// How the ranks on one machine share it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    /// This rank's number among them.
    pub rank: usize,
    pub ranks: usize,
    /// The most ranks that may run on any one of this rank's processors.
    sharers: usize,
    /// The processors that any of them may run on.
    processors: usize,
}

pub(crate) struct Ranks {
    pub rank: usize,
    pub count: usize,
    pub node: Node,
    link: Option<Box<dyn Link>>,
    /// Whether all ranks know of a failure.
    failed: Cell<bool>,
}

impl Ranks {
    pub fn alone() -> Self {
        let processors = system::allowed_processors(std::process::id()).len();
        let node = Node { rank: 0, ranks: 1, sharers: 1, processors };
        Self { rank: 0, count: 1, node, link: None, failed: Cell::new(false) }
    }

    /// Joins the other ranks, if a launcher has started any.
    pub fn join(launch: Option<Launch>) -> Result<Self> {
        launch.filter(|launch| launch.count != Some(1)).map_or_else(|| Ok(Self::alone()), Self::connect)
    }

    #[cfg(feature = "mpi")]
    fn connect(launch: Launch) -> Result<Self> {
        let (world, node) = mpi::World::start(launch)?;
        let (rank, count) = (world.rank(), world.count());
        Ok(Self { rank, count, node, link: Some(Box::new(world)), failed: Cell::new(false) })
    }

    #[cfg(not(feature = "mpi"))]
    fn connect(launch: Launch) -> Result<Self> {
        let started = match launch {
            Launch { count: Some(count), .. } => format!("as {count} ranks"),
            // If there are others, they refuse, and the launcher ends this one.
            Launch { rank: 0, .. } if std::env::var_os("SIM_MPI").is_none() => return Ok(Self::alone()),
            Launch { rank, .. } => format!("as rank {rank}"),
        };
        Err(Error::Usage(format!(
            "started {started}, but this sim was built without MPI\n  help: build it with `--features mpi`; {ALONE}"
        )))
    }

    pub fn is_first(&self) -> bool {
        self.rank == 0
    }

    pub fn halo(&self) -> Option<Box<dyn Halo>> {
        self.link.as_ref().map(|link| link.halo())
    }

    /// This rank's share of its machine's cores.
    pub fn threads(&self) -> usize {
        (std::thread::available_parallelism().map_or(1, NonZero::get) / self.node.sharers).max(1)
    }

    /// Warns if the launcher keeps the ranks off most of the machine, as `mpirun` does by default with one or two.
    pub fn warn_of_binding(&self) {
        let offered = system::allowed_processors(std::os::unix::process::parent_id()).len();
        if std::env::var_os("OMPI_COMM_WORLD_SIZE").is_some() && (1..=offered / 2).contains(&self.node.processors) {
            tracing::warn!(
                "the launcher has bound {} to {} of this machine's {offered} cores\n  help: pass `--bind-to none` to mpirun",
                if self.node.ranks == 1 { "this rank" } else { "these ranks" },
                self.node.processors,
            );
        }
    }

    /// Waits for all ranks, and returns each word's greatest value, or the error of the first rank that has failed.
    pub fn poll(&self, words: Words) -> Result<Words> {
        self.meet(words, None)
    }

    /// Waits for all ranks, and fails on all if `result` has failed on any.
    pub fn agree<T>(&self, result: Result<T>) -> Result<T> {
        if self.link.is_none() || self.failed.get() {
            return result;
        }
        self.meet(Words::default(), result.as_ref().err()).and(result)
    }

    /// Runs `task` on the first rank while the others wait for its outcome.
    pub fn on_first<T>(&self, task: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        self.agree(self.is_first().then(task).transpose())
    }

    /// The first rank's `text`.
    pub fn broadcast(&self, text: &str) -> String {
        self.link.as_ref().map_or_else(|| text.into(), |link| link.broadcast(0, text))
    }

    /// The `text` of the first rank that has one.
    pub fn first_text(&self, text: Option<&str>) -> Result<Option<String>> {
        let [from_end, ..] = self.poll([text.map_or(0, |_| (self.count - self.rank) as u64), 0, 0, 0])?;
        let Some(link) = self.link.as_ref().filter(|_| from_end > 0) else { return Ok(text.map(String::from)) };
        Ok(Some(link.broadcast(self.count - from_end as usize, text.unwrap_or_default())))
    }

    /// Goes on to other work after an error that all ranks have agreed on.
    pub fn recover(&self) {
        self.failed.set(false);
    }

    fn meet(&self, words: Words, failure: Option<&Error>) -> Result<Words> {
        let Some(link) = &self.link else { return Ok(words) };
        let ranks_from_failed = failure.map_or(0, |_| self.count - self.rank);
        let mut all = [ranks_from_failed as u64, words[0], words[1], words[2], words[3]];
        link.greatest(&mut all, failure);
        let [ranks_from_failed, words @ ..] = all;
        if ranks_from_failed == 0 {
            return Ok(words);
        }
        self.failed.set(true);
        let own = failure.map(|error| format!("{} {error}", error.exit_status())).unwrap_or_default();
        let told = link.broadcast(self.count - ranks_from_failed as usize, &own);
        let (status, message) = told.split_once(' ').unwrap_or_default();
        Err(Error::Retold { status: status.parse().unwrap_or(1), message: message.into() })
    }
}
