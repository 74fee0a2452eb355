//! The machines that clusters have, played by their variables and by stand-ins for their tools.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::cases::{noisy, run_noisy};
use crate::support::{Finished, Result, Sandbox, binary, checkout, skip};

/// A driver with one GPU, whose status, version and compute capability come from the environment. It runs nothing.
const DRIVER: &str = r#"
#include <stdlib.h>
static int asked(const char *name) { return atoi(getenv(name)); }
int cuInit(unsigned flags) { return asked("STATUS"); }
int cuDriverGetVersion(int *version) { *version = asked("VERSION"); return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return asked("STATUS"); }
int cuDeviceGet(int *device, int number) { return *device = 0; }
int cuDeviceGetAttribute(int *value, int key, int device) { *value = key == 75 ? asked("MAJOR") : 0; return 0; }
int cuDeviceGetName(char *name, int room, int device) { return 0; }
"#;

fn write_script(sandbox: &Sandbox, name: &str, text: &str) -> Result {
    sandbox.write(name, format!("#!/bin/sh\n{text}\n"));
    Ok(fs::set_permissions(sandbox.path(name), fs::Permissions::from_mode(0o755))?)
}

#[test]
fn a_gpu_that_cannot_be_used_is_passed_over_with_the_cause() {
    if !cfg!(feature = "cuda") || std::env::var_os("SIM_TEST_PYTHON").is_none() {
        return skip(&"this needs the feature `cuda`, and the NVRTC 13 of scripts/test", false);
    }
    let sandbox = noisy();
    sandbox.write("driver.c", DRIVER);
    Finished::of(sandbox.command("cc").args(["-shared", "-fPIC", "driver.c", "-o", "libcuda.so"])).succeeds();
    let libraries = format!("{}:{}", sandbox.path(".").display(), std::env::var("LD_LIBRARY_PATH").unwrap_or_default());
    let check = |[status, version, major]: [&str; 3]| {
        let mut command = sandbox.command(binary());
        command.envs([("LD_LIBRARY_PATH", &*libraries), ("STATUS", status), ("VERSION", version), ("MAJOR", major)]);
        Finished::of(command.args(["check", "noisy.toml"]))
    };
    check(["803", "13000", "9"]).exits(0, &["warning", "SYSTEM_DRIVER_MISMATCH"]);
    check(["0", "11020", "9"]).exits(0, &["warning", "older than CUDA 11.4"]);
    check(["0", "13000", "2"]).exits(0, &["cannot compile for this GPU (sm_20)", "nvidia-cuda-nvrtc-cu12"]);
    check(["0", "11080", "9"]).exits(0, &["newer than the driver's CUDA 11", "nvidia-cuda-nvrtc-cu11"]);
    assert_eq!(check(["100", "13000", "9"]).succeeds().stderr, "");
}

#[test]
fn the_launcher_fetches_the_nvrtc_that_suits_the_gpu_and_the_driver() -> Result {
    let machines = [
        ("CUDA Version: 13.0", "9.0", "nvidia-cuda-nvrtc==13.0.*"),
        ("CUDA UMD Version: 13.3", "12.0", "nvidia-cuda-nvrtc==13.0.*"),
        ("CUDA Version: 13.0", "7.0", "nvidia-cuda-nvrtc-cu12"),
        ("CUDA Version: 12.2", "8.0", "nvidia-cuda-nvrtc-cu12"),
    ];
    let system = Finished::of(Sandbox::new().command("sh").args(["-c", "/sbin/ldconfig -p"]));
    if system.stdout.contains("libnvrtc") {
        skip(&"this machine has an NVRTC of its own", false);
        return Ok(());
    }
    for (banner, capability, package) in machines {
        // A checkout that a login node has built with every feature, and a node that has no compiler.
        let sandbox = Sandbox::new();
        for name in ["sim", "scripts/lib/tools.sh"] {
            sandbox.write(name, fs::read(checkout(name))?);
        }
        ["Cargo.toml", "build.rs", "src/a", "core/Cargo.toml", "core/src/a"]
            .iter()
            .for_each(|name| sandbox.write(name, ""));
        write_script(&sandbox, "target/release/sim", "echo ran")?;
        sandbox.write("target/release/sim.features", "cuda,opencl,mpi\n");
        write_script(&sandbox, "bin/nvidia-smi", &format!("[ $# = 0 ] && echo '| {banner} |' || echo {capability}"))?;
        write_script(&sandbox, "bin/python3", "echo \"$@\" >asked")?;
        let mut launcher = sandbox.command("sh");
        launcher
            .env_clear()
            .env("HOME", "/")
            .env("CC", "false")
            .env("PATH", format!("{}:/usr/bin:/bin", sandbox.path("bin").display()));
        assert_eq!(Finished::of(launcher.arg("sim")).succeeds().stdout, "ran\n");
        assert!(fs::read_to_string(sandbox.path("asked"))?.trim().ends_with(package), "{banner}, {capability}");
    }
    Ok(())
}

#[test]
fn a_step_of_several_tasks_starts_mpi_only_for_a_run_that_wants_it() {
    let sandbox = noisy();
    let task = |number: &str, arguments: &[&str]| {
        let mut command = sandbox.command(binary());
        command.envs([("SLURM_STEP_NUM_TASKS", "2"), ("SLURM_STEP_ID", "0"), ("SLURM_PROCID", number)]).args(arguments);
        command
    };
    assert!(Finished::of(&mut task("0", &["new"])).succeeds().stdout.contains("heat"));
    assert_eq!(Finished::of(&mut task("1", &["new"])).exits(0, &["SIM_MPI=0"]).stdout, "");
    let alone = Finished::of(task("1", &run_noisy("out", &[], &["--json"])).env("SIM_MPI", "0")).succeeds();
    assert_eq!((alone.json()["ranks"].as_u64(), alone.stderr.contains("warning")), (Some(1), false));
    Finished::of(task("0", &["new"]).env("SIM_MPI", "no")).exits(2, &["SIM_MPI must be 0 or 1"]);
}

#[test]
fn a_field_beyond_opencls_largest_allocation_is_refused_by_check() {
    let sandbox = noisy();
    let is_pocl = sandbox
        .sim(&["devices"])
        .stdout
        .lines()
        .any(|line| line.contains(" 0 ") && line.contains("Portable Computing"));
    if !is_pocl {
        return skip(&"the first OpenCL device is not PoCL", false);
    }
    let mut check = sandbox.command(binary());
    check.args([
        "check",
        "noisy.toml",
        "--backend=opencl",
        "--set=grid.cells=[4400,4400]",
        "--set=time.method=forward_euler",
    ]);
    Finished::of(check.env("POCL_MEMORY_LIMIT", "1")).exits(2, &["CL_DEVICE_MAX_MEM_ALLOC_SIZE"]);
}

/// `scripts/test-paraview` opens these in ParaView itself.
#[test]
fn a_single_frame_is_shown_to_vtk_without_a_time_axis_and_a_stopped_run_has_a_link() -> Result {
    let sandbox = noisy();
    sandbox.sim(&run_noisy("out", &[], &["--max-wall-time=0"])).succeeds();
    for name in ["out/live.vtkhdf", "out/run.vtkhdf"] {
        let file = sim_store::Reader::open(sandbox.path(name))?;
        assert!(!file.contains("VTKHDF/Steps") && file.shape("VTKHDF/CellData/u")? == [11, 19], "{name}");
        assert_eq!(file.values::<f64>("VTKHDF/CellData/u")?, file.values::<f64>("u")?, "{name}");
        drop(file);
        sandbox.sim(&["pack", "out"]).succeeds();
    }
    assert_eq!(sandbox.list("out"), ["preview.png", "run.h5", "run.vtkhdf"]);
    Ok(())
}
