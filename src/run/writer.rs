//! The thread that writes snapshots while the time loop goes on, and on the first rank keeps `live.h5` fresh.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use sim_core::Listing;
use sim_store::{Header, History, Kind, Layout, Number, PartWriter};

use crate::{Error, Result};

/// Small frames may queue up to this size, which rides out a slow moment of the disk. A large one waits alone.
const QUEUE_BYTES: u64 = 32 << 20;
const MAX_QUEUED: u64 = 64;
/// After refreshing `live.h5`, the thread lets this many times as long pass before it does so again.
const REST_AFTER_INDEX: u32 = 20;

/// Waiting for the disk takes longer than writing a small frame, so frames that come faster than this do not wait.
/// One that a power cut tears fails its checksum, and is computed again.
const SYNC_INTERVAL: Duration = Duration::from_secs(1);

/// One rank's part of a frame or checkpoint, copied out of the simulation.
pub(super) struct Snapshot<T> {
    pub header: Header,
    pub fields: Vec<(String, Vec<T>)>,
    /// The node positions, in the first frame of a curvilinear run.
    pub mesh: Vec<Vec<f64>>,
    /// Only the first rank has any.
    pub listings: Vec<Listing>,
}

/// How many snapshots of this size may be in memory at once.
pub(super) fn queue_length(snapshot_bytes: u64) -> u64 {
    (QUEUE_BYTES / snapshot_bytes.max(1)).clamp(1, MAX_QUEUED)
}

enum Job<T> {
    Write(Snapshot<T>),
    /// All ranks have written this many snapshots.
    Commit(u64),
}

/// The time loop's end of the thread. After a failure it drops what it is given; the loop asks at its next poll.
pub(super) struct Writer<T> {
    jobs: Sender<Job<T>>,
    /// The buffers of each written snapshot, to be filled again without new page faults.
    outcomes: Receiver<Result<Vec<Vec<T>>>>,
    thread: JoinHandle<Option<History>>,
    spare: Vec<Vec<T>>,
    queue_length: u64,
    sent: u64,
    written: u64,
    failure: Option<Error>,
    is_broken: bool,
}

impl<T: Number + Send> Writer<T> {
    /// The first rank brings the run's `history`.
    pub fn start(destination: Destination, history: Option<History>, snapshot_bytes: u64) -> Result<Self> {
        let ((jobs, inbox), (outbox, outcomes)) = (mpsc::channel(), mpsc::channel());
        let index = history.map(|history| Index {
            history,
            waiting: VecDeque::new(),
            committed: 0,
            is_stale: true,
            rests_until: Instant::now(),
        });
        let thread =
            thread::Builder::new().name("output".into()).spawn(move || serve(&destination, index, &inbox, &outbox));
        let thread = thread.map_err(|error| Error::Failed(format!("cannot start the thread for output: {error}")))?;
        let queue_length = queue_length(snapshot_bytes);
        Ok(Self {
            jobs,
            outcomes,
            thread,
            spare: Vec::new(),
            queue_length,
            sent: 0,
            written: 0,
            failure: None,
            is_broken: false,
        })
    }

    /// Waits until another snapshot may be copied.
    pub fn make_room(&mut self) {
        self.wait_until_queued(self.queue_length - 1);
    }

    pub fn buffer(&mut self) -> Vec<T> {
        self.spare.pop().unwrap_or_default()
    }

    pub fn write(&mut self, snapshot: Snapshot<T>) {
        if !self.is_broken && self.jobs.send(Job::Write(snapshot)).is_ok() {
            self.sent += 1;
        }
    }

    /// The number of snapshots that are on the disk.
    pub fn written(&mut self) -> u64 {
        while let Ok(outcome) = self.outcomes.try_recv() {
            self.note(outcome);
        }
        self.written
    }

    /// Fails, once, if writing has.
    pub fn check(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Says that every rank has written this many snapshots.
    pub fn commit(&self, count: u64) {
        let _ = self.jobs.send(Job::Commit(count));
    }

    pub fn drain(&mut self) {
        self.wait_until_queued(0);
    }

    /// Ends the thread. Returns the first rank's history, and any failure not yet reported.
    pub fn finish(self) -> (Option<History>, Result<()>) {
        drop(self.jobs);
        let history = self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let failure = self.failure.or_else(|| self.outcomes.iter().find_map(Result::err));
        (history, failure.map_or(Ok(()), Err))
    }

    fn wait_until_queued(&mut self, most: u64) {
        while !self.is_broken && self.sent - self.written > most {
            let outcome = self.outcomes.recv();
            self.note(outcome.unwrap_or_else(|_| Err(Error::Failed("the thread for output has ended".into()))));
        }
    }

    fn note(&mut self, outcome: Result<Vec<Vec<T>>>) {
        match outcome {
            Ok(buffers) => {
                self.written += 1;
                self.spare.extend(buffers);
            }
            Err(error) => (self.failure, self.is_broken) = (Some(error), true),
        }
    }
}

/// Where one rank's snapshots go.
pub(super) struct Destination {
    pub folder: PathBuf,
    pub layout: Layout,
    pub rank: usize,
    /// Whether a snapshot is finished as soon as this rank has written it.
    pub is_alone: bool,
}

impl Destination {
    fn write<T: Number>(&self, snapshot: &Snapshot<T>, synced: &mut Option<Instant>) -> sim_store::Result<()> {
        let part = PartWriter::create(&self.folder, &self.layout, &snapshot.header, self.rank)?;
        snapshot.fields.iter().try_for_each(|(name, values)| part.field(name, values))?;
        part.mesh(&snapshot.mesh)?;
        part.listings(&snapshot.listings)?;
        let sync = snapshot.header.kind == Kind::Checkpoint || synced.is_none_or(|at| at.elapsed() >= SYNC_INTERVAL);
        if sync {
            *synced = Some(Instant::now());
        }
        part.finish(sync)
    }
}

/// The first rank's record of the snapshots.
struct Index {
    history: History,
    /// Those that this rank has written, and another perhaps has not.
    waiting: VecDeque<Header>,
    committed: u64,
    is_stale: bool,
    rests_until: Instant,
}

impl Index {
    fn commit(&mut self, count: u64) -> sim_store::Result<()> {
        while self.committed < count
            && let Some(header) = self.waiting.pop_front()
        {
            (self.committed, self.is_stale) = (self.committed + 1, true);
            self.history.commit(header)?;
        }
        Ok(())
    }

    fn time_to_refresh(&self) -> Option<Duration> {
        self.is_stale.then(|| self.rests_until.saturating_duration_since(Instant::now()))
    }

    fn refresh_if_due(&mut self) -> sim_store::Result<()> {
        if self.time_to_refresh() != Some(Duration::ZERO) {
            return Ok(());
        }
        let began = Instant::now();
        self.is_stale = false;
        self.history.write_index()?;
        self.rests_until = Instant::now() + REST_AFTER_INDEX * began.elapsed();
        Ok(())
    }
}

fn serve<T: Number>(
    destination: &Destination,
    mut index: Option<Index>,
    jobs: &Receiver<Job<T>>,
    outcomes: &Sender<Result<Vec<Vec<T>>>>,
) -> Option<History> {
    let (mut has_failed, mut synced) = (false, None);
    loop {
        let patience = index.as_ref().and_then(Index::time_to_refresh).unwrap_or(Duration::MAX);
        let outcome = match jobs.recv_timeout(patience) {
            // A snapshot after a lost one would be of no use to a restart.
            Ok(Job::Write(_)) if has_failed => Ok(()),
            Ok(Job::Write(snapshot)) => destination.write(&snapshot, &mut synced).and_then(|()| {
                let _ = outcomes.send(Ok(snapshot.fields.into_iter().map(|(_, values)| values).collect()));
                let Some(index) = &mut index else { return Ok(()) };
                index.waiting.push_back(snapshot.header);
                if destination.is_alone { index.commit(u64::MAX) } else { Ok(()) }
            }),
            Ok(Job::Commit(count)) => index.as_mut().map_or(Ok(()), |index| index.commit(count)),
            Err(RecvTimeoutError::Timeout) => Ok(()),
            Err(RecvTimeoutError::Disconnected) => return index.map(|index| index.history),
        };
        if let Err(error) = outcome.and_then(|()| index.as_mut().map_or(Ok(()), Index::refresh_if_due))
            && !std::mem::replace(&mut has_failed, true)
        {
            let _ = outcomes.send(Err(error.into()));
        }
    }
}
