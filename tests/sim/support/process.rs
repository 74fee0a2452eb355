//! Running the real binary in a folder of its own.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use sim_store::Output;
use tempfile::TempDir;

/// Khronos' loader cuts this list short in our own environment, after which a child would find only its first driver.
pub(super) static OPENCL_DRIVERS: LazyLock<Option<(OsString, OsString)>> =
    LazyLock::new(|| std::env::vars_os().find(|(name, _)| name == "OCL_ICD_FILENAMES"));

/// A temporary working folder.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().expect("a temporary folder"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        path.parent().map(fs::create_dir_all);
        fs::write(path, content).expect("a writable folder");
    }

    /// Runs `sim` with these arguments to its end.
    pub fn sim(&self, arguments: &[&str]) -> Finished {
        Finished::of(self.command(binary()).args(arguments))
    }

    /// Runs one of the examples, which `cargo test` builds unless it is told which test to run.
    pub fn example(&self, name: &str, arguments: &[&str]) -> Finished {
        Finished::of(self.command(binary().with_file_name("examples").join(name)).args(arguments))
    }

    /// Starts `sim` with these arguments.
    pub fn start(&self, arguments: &[&str]) -> Running {
        Running::of(self.command(binary()).args(arguments))
    }

    /// Runs `sim` under a limit such as `-n 1024`.
    pub fn limited(&self, limit: &str, arguments: &[&str]) -> Finished {
        Finished::of(
            self.command("sh")
                .args(["-c", &format!("ulimit {limit} && exec \"$@\""), "sh"])
                .arg(binary())
                .args(arguments),
        )
    }

    /// The sorted names in a folder.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.file_name().display().to_string()).collect();
        names.sort();
        names
    }

    /// Runs a config into the folder `out`, which must succeed, and opens its `run.h5`.
    #[track_caller]
    pub fn run(&self, config: &str, out: &str, options: &[&str]) -> Output {
        self.sim(&[&["run", config, "--out", out], options].concat()).succeeds();
        self.output(out)
    }

    /// Opens an output file, or the newest in a run's folder.
    #[track_caller]
    pub fn output(&self, name: &str) -> Output {
        Output::open(self.path(name)).unwrap_or_else(|error| panic!("{error}"))
    }

    /// Any program, to be started in this folder.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).envs(OPENCL_DRIVERS.clone());
        command
    }
}

/// `SIM_TEST_BINARY` names it for tests that were built on another machine.
pub fn binary() -> PathBuf {
    let path = std::env::var_os("SIM_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_sim").into());
    std::path::absolute(path).expect("a working folder")
}

/// A process that goes on. It is killed if a test fails before it has ended.
pub struct Running(Option<Child>);

impl Running {
    const PATIENCE: Duration = Duration::from_secs(120);

    pub fn of(command: &mut Command) -> Self {
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        Self(Some(child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"))))
    }

    pub fn id(&self) -> u32 {
        self.0.as_ref().map_or(0, Child::id)
    }

    /// Waits for something that must happen before the process ends.
    #[track_caller]
    pub fn wait_until(&mut self, has_happened: impl Fn() -> bool) {
        let began = Instant::now();
        while !has_happened() {
            assert!(!self.has_ended() || has_happened(), "it ended too early: {:#?}", self.wait());
            assert!(began.elapsed() < Self::PATIENCE, "it did not happen");
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// Sends a signal such as `TERM`, and waits for the end.
    #[track_caller]
    pub fn signal(mut self, name: &str) -> Finished {
        send_signal(self.id(), name);
        self.wait()
    }

    /// Waits for the end, and fails on a hang.
    #[track_caller]
    pub fn wait(&mut self) -> Finished {
        let began = Instant::now();
        while !self.has_ended() {
            assert!(began.elapsed() < Self::PATIENCE, "it hangs");
            std::thread::sleep(Duration::from_millis(5));
        }
        self.0.take().and_then(|child| child.wait_with_output().ok()).expect("it is waited for once").into()
    }

    fn has_ended(&mut self) -> bool {
        self.0.as_mut().is_none_or(|child| !matches!(child.try_wait(), Ok(None)))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            _ = (child.kill(), child.wait());
        }
    }
}

#[track_caller]
pub fn send_signal(process: u32, name: &str) {
    Finished::of(Command::new("sh").args(["-c", &format!("kill -s {name} {process}")])).succeeds();
}

/// A process that has ended.
#[derive(Debug)]
pub struct Finished {
    /// Its exit status, or the negative of the signal that killed it.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")).into()
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0, &[])
    }

    /// Asserts the exit status, and that standard error holds each of the `phrases`.
    #[track_caller]
    pub fn exits(self, status: i32, phrases: &[&str]) -> Self {
        let Self { stdout, stderr, .. } = &self;
        assert!(
            self.status == status && !stderr.contains("panicked"),
            "status {}, not {status}:\n{stderr}{stdout}",
            self.status
        );
        for phrase in phrases {
            assert!(stderr.contains(phrase), "{phrase:?} is missing from:\n{stderr}");
        }
        self
    }

    /// The one object on standard output.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

impl From<std::process::Output> for Finished {
    fn from(output: std::process::Output) -> Self {
        let status = output.status.code().or(output.status.signal().map(|signal| -signal)).unwrap_or(i32::MIN);
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { status, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}
