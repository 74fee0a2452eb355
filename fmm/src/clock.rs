use std::sync::LazyLock;
use std::time::Instant;

/// What "seconds" means in a measurement.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Clock {
    /// The time that one waits.
    #[default]
    Wall,
    /// Processor time summed over the threads, which other programs on the machine hardly disturb.
    Cpu,
}

impl Clock {
    /// The name in configs and calibration files.
    pub fn name(self) -> &'static str {
        ["wall", "cpu"][self as usize]
    }

    /// Does the work and says how many seconds it took.
    pub fn time<T>(self, work: impl FnOnce() -> T) -> (T, f64) {
        let start = self.now();
        let result = work();
        (result, self.now() - start)
    }

    fn now(self) -> f64 {
        static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
        match self {
            Self::Wall => EPOCH.elapsed().as_secs_f64(),
            Self::Cpu => process_seconds(),
        }
    }
}

fn process_seconds() -> f64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    time.tv_sec as f64 + 1e-9 * time.tv_nsec as f64
}
