//! Signals that ask a run to stop.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
use signal_hook::flag;

/// Schedulers can send the last two as a warning, and `mpirun` passes those on without killing its ranks.
const STOPPING: [i32; 4] = [SIGINT, SIGTERM, SIGUSR1, SIGUSR2];

static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
/// Outside the time loop nothing needs saving, so a signal ends the process at once.
static NOTHING_TO_SAVE: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(AtomicBool::new(true)));

/// Takes the signals over for this process.
pub(crate) fn install() -> std::io::Result<()> {
    for signal in STOPPING {
        flag::register_conditional_shutdown(signal, 128 + signal, Arc::clone(&NOTHING_TO_SAVE))?;
        flag::register_usize(signal, Arc::clone(&RECEIVED), signal as usize)?;
    }
    // Caught, a limit on file sizes is an error that can be explained, like a full disk.
    flag::register(SIGXFSZ, Arc::default()).map(drop)
}

/// While this lives, a signal is only noted.
pub(super) struct Deferral;

impl Deferral {
    pub fn begin() -> Self {
        NOTHING_TO_SAVE.store(false, Ordering::SeqCst);
        Self
    }

    /// The signal that has come, or 0.
    pub fn received(&self) -> u8 {
        RECEIVED.load(Ordering::SeqCst) as u8
    }
}

impl Drop for Deferral {
    fn drop(&mut self) {
        // Launchers repeat a signal, and that must not cut short the stop that the first has begun.
        NOTHING_TO_SAVE.store(self.received() == 0, Ordering::SeqCst);
    }
}
