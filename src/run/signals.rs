//! Signals that ask a run to stop.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
use signal_hook::flag;

/// Schedulers can send the last two as a warning, and `mpirun` passes those on without killing its ranks.
const STOPPING: [i32; 5] = [SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2];

static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
/// Outside the time loop nothing needs saving, so a signal ends the process at once.
static NOTHING_TO_SAVE: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(AtomicBool::new(true)));
static HANDLERS: OnceLock<Vec<(i32, libc::sigaction)>> = OnceLock::new();

/// Takes the signals over for this process.
pub(crate) fn install() -> std::io::Result<()> {
    // Under `nohup` a run is meant to outlive its terminal.
    let is_wanted = |&signal: &i32| signal != SIGHUP || handler(signal).sa_sigaction != libc::SIG_IGN;
    for signal in STOPPING.into_iter().filter(is_wanted) {
        flag::register_conditional_shutdown(signal, 128 + signal, Arc::clone(&NOTHING_TO_SAVE))?;
        flag::register_usize(signal, Arc::clone(&RECEIVED), signal as usize)?;
    }
    // Caught, a limit on file sizes is an error that can be explained, like a full disk.
    flag::register(SIGXFSZ, Arc::default())?;
    HANDLERS.get_or_init(|| STOPPING.into_iter().chain([SIGXFSZ]).map(|signal| (signal, handler(signal))).collect());
    Ok(())
}

fn handler(signal: i32) -> libc::sigaction {
    let mut action = MaybeUninit::zeroed();
    // SAFETY: zeros are a valid `sigaction`, and the call only writes to it.
    unsafe {
        libc::sigaction(signal, null(), action.as_mut_ptr());
        action.assume_init()
    }
}

fn reclaim() {
    for (signal, action) in HANDLERS.get().into_iter().flatten() {
        // SAFETY: this is the action that was in force after `install`, whose handler is never unloaded.
        unsafe { libc::sigaction(*signal, action, null_mut()) };
    }
}

/// Does work that may load a driver, and takes back the signals that the driver takes.
///
/// The LLVM in an OpenCL driver hands the others on to us, but swallows SIGUSR1. So that one waits meanwhile. Threads
/// that the work starts never receive it, which keeps it from the driver during later calls too.
pub(crate) fn shielded<T>(work: impl FnOnce() -> T) -> T {
    let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: the first call initialises `blocked`, and the last one `before`.
    unsafe {
        libc::sigemptyset(blocked.as_mut_ptr());
        libc::sigaddset(blocked.as_mut_ptr(), SIGUSR1);
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), before.as_mut_ptr());
    }
    let result = work();
    reclaim();
    // SAFETY: `before` is initialised.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), null_mut()) };
    result
}

/// The signal that has come and has not ended the process, or 0.
pub(crate) fn received() -> u8 {
    RECEIVED.load(Ordering::SeqCst) as u8
}

/// While this lives, a signal is only noted.
pub(super) struct Deferral;

impl Deferral {
    pub fn begin() -> Self {
        NOTHING_TO_SAVE.store(false, Ordering::SeqCst);
        reclaim();
        Self
    }

    /// The signal that has come, or 0.
    pub fn received(&self) -> u8 {
        received()
    }
}

impl Drop for Deferral {
    fn drop(&mut self) {
        // Launchers repeat a signal, and that must not cut short the stop that the first has begun.
        NOTHING_TO_SAVE.store(received() == 0, Ordering::SeqCst);
    }
}
