//! Running the real binary in a folder of its own.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;

use sim_store::Output;
use tempfile::TempDir;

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
        command.current_dir(self.0.path());
        command
    }
}

/// `SIM_TEST_BINARY` names it for tests that were built on another machine.
pub fn binary() -> PathBuf {
    let path = std::env::var_os("SIM_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_sim").into());
    std::path::absolute(path).expect("a working folder")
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
