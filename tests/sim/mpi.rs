//! Runs under the real `mpirun`.

use std::fs;

use crate::flows::small_case;
use crate::grains::reproducibility::NUCLEATING_FRONT;
use crate::phasefield::alloy_inputs::VARIANTS;
use crate::quiet_cells::{CRYSTALS, FLOOD, FRONT};
use crate::steady::reproducibility::{BRIEFLY, EVERYTHING};
use crate::steering::WITH_PARAMETERS;
use crate::support::cases::{noisy, of_each_model, rejecting, run_noisy};
use crate::support::{
    Finished, Result, Running, Sandbox, assert_same_output, backends, binary, config, send_signal, setting, skip,
};

const ENDLESS: &str = "time.steps=1e12";

fn has_mpi() -> bool {
    let has_mpi = cfg!(feature = "mpi") && std::process::Command::new("mpirun").arg("--version").output().is_ok();
    if !has_mpi {
        skip(&"MPI needs the feature `mpi` and mpirun", false);
    }
    has_mpi
}

/// Starts ranks that talk through shared memory alone. Later `options` of mpirun's own take precedence.
fn launch(sandbox: &Sandbox, options: &[&str], arguments: &[&str]) -> Running {
    let mut mpirun = sandbox.command("mpirun");
    mpirun.args([
        "--oversubscribe",
        "--mca",
        "pml",
        "ob1",
        "--mca",
        "btl",
        "self,vader",
        "--mca",
        "oob_tcp_if_include",
        "lo",
    ]);
    mpirun.envs([("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")]);
    // Other tests run beside this one, and containers forbid reading another process's memory.
    mpirun.envs([("OMPI_MCA_mpi_yield_when_idle", "1"), ("OMPI_MCA_btl_vader_single_copy_mechanism", "none")]);
    // Two mpiruns that start at once race to create a shared session folder.
    Running::of(mpirun.env("OMPI_MCA_orte_tmpdir_base", sandbox.path(".")).args(options).arg(binary()).args(arguments))
}

fn mpirun(sandbox: &Sandbox, ranks: usize, arguments: &[&str]) -> Running {
    launch(sandbox, &["--bind-to", "none", "-n", &ranks.to_string()], arguments)
}

/// The process of the last rank that this mpirun has started.
fn last_rank(mpirun: &Running) -> Result<u32> {
    let child = |entry: fs::DirEntry| {
        let status = fs::read_to_string(entry.path().join("status")).ok()?;
        status.contains(&format!("\nPPid:\t{}\n", mpirun.id())).then(|| entry.file_name().to_str()?.parse().ok())?
    };
    Ok(fs::read_dir("/proc")?.flatten().filter_map(child).max().ok_or("mpirun has no ranks")?)
}

#[track_caller]
fn assert_one_error(run: &Finished) {
    assert_eq!(run.stderr.matches("error: ").count(), 1, "{}", run.stderr);
}

fn assert_same_on_ranks(counts: impl Fn(&str, usize) -> Vec<usize>) {
    let sandbox = noisy();
    for (model, case) in of_each_model().iter().enumerate() {
        sandbox.sim(&case.run("alone", &[], &["--backend", "reference", "--force"])).succeeds();
        for backend in backends().map(|backend| backend.name()) {
            for ranks in counts(backend, model) {
                let run =
                    mpirun(&sandbox, ranks, &case.run("shared", &[], &["--backend", backend, "--force", "--json"]))
                        .wait()
                        .succeeds();
                assert_eq!(
                    (run.json()["ranks"].as_u64(), run.stderr.matches("finished at").count()),
                    (Some(ranks as u64), 1)
                );
                assert_same_output(
                    &sandbox.output("shared"),
                    &sandbox.output("alone"),
                    &format!("{} on {ranks} x {backend}", case.name),
                );
            }
        }
    }
}

/// Each size of part is compiled anew, so the compiled backends get one count of ranks for each model.
#[test]
#[ignore = "takes a minute"]
fn every_model_gives_the_same_bits_on_any_number_of_ranks() {
    if has_mpi() {
        assert_same_on_ranks(|backend, model| match (backend, model) {
            ("reference", _) => vec![3, 8],
            ("cpu", _) => vec![[4, 2, 2, 4][model]],
            ("opencl", 1..) => vec![],
            _ => vec![2],
        });
    }
}

#[test]
#[ignore = "takes minutes of compiling"]
fn every_model_gives_the_same_bits_on_every_backend_and_number_of_ranks() {
    if has_mpi() {
        assert_same_on_ranks(|_, _| vec![1, 2, 3, 4, 8]);
    }
}

/// Runs a shipped scenario with changes on ranks, and alone on the interpreter.
fn assert_same_as_alone(name: &str, changes: &[&str], ranks: usize, options: &[&str]) {
    let (sandbox, config) = (Sandbox::new(), config(name));
    mpirun(&sandbox, ranks, &[&["run", &config, "--out", "shared"], &setting(changes, options)[..]].concat())
        .wait()
        .succeeds();
    let alone = sandbox.run(&config, "alone", &setting(changes, &["--backend=reference"]));
    assert_same_output(&sandbox.output("shared"), &alone, &format!("{name} on {ranks} ranks, {options:?}"));
}

/// Their gradients read the ghosts on edges, where walls, periodic sides and cuts meet.
fn assert_same_flow_on_ranks(name: &str, cuts: &[usize], changes: &[&str]) {
    if has_mpi() {
        let (sandbox, config) = (Sandbox::new(), small_case(name));
        let options = setting(changes, &["--set=time.steps=2", "--backend=reference"]);
        let ranks = cuts.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
        let arguments = [&["run", &config, "--out", "shared", "--ranks", &ranks], &options[..]].concat();
        mpirun(&sandbox, cuts.iter().product(), &arguments).wait().succeeds();
        assert_same_output(&sandbox.output("shared"), &sandbox.run(&config, "alone", &options), name);
    }
}

#[test]
fn a_viscous_flow_gives_the_same_bits_on_ranks() {
    let body = "euler.bodies=[{name='rib', distance='max(abs(x - 0.5) - 0.1, y - 0.3)'}]";
    assert_same_flow_on_ranks("open_sides_2d", &[2, 2], &[body, "euler.tracers=['dye']"]);
}

#[test]
#[ignore = "takes a quarter of a minute"]
fn flows_with_walls_and_bodies_give_the_same_bits_on_ranks() {
    assert_same_flow_on_ranks("walls_wavy_3d", &[2, 2, 2], &["euler.tracers=['dye']", "initial.dye='x*y'"]);
    assert_same_flow_on_ranks("body_no_slip_2d", &[2, 2], &["time.cfl=0.5", "precision='f32'"]);
    let changes = ["euler.shock_sensor='ducros'", "euler.positivity_limiter=true"];
    assert_same_flow_on_ranks("body_slip_3d", &[1, 1, 3], &changes);
}

/// The probes lie on cuts, across a periodic side and on a curvilinear grid.
#[test]
fn probes_parameters_and_conditions_give_the_same_bits_on_ranks() {
    for (model, config) in [0, 2].map(|model| WITH_PARAMETERS[model]).into_iter().filter(|_| has_mpi()) {
        let sandbox = Sandbox::new();
        sandbox.write("case.toml", config);
        let settings = ["output.every_steps=2", "diagnostics.cut=probe(x*y, 0.93, 0.45)", "time.until=mean(t) > 0"];
        let options = setting(&settings, &["--backend=reference"]);
        let arguments = [&["run", "case.toml", "--out", "shared", "--ranks", "2x2"], &options[..]].concat();
        mpirun(&sandbox, 4, &arguments).wait().succeeds();
        assert_eq!(sandbox.output("shared").steps(), [0, 2]);
        assert_same_output(&sandbox.output("shared"), &sandbox.run("case.toml", "alone", &options), model);
    }
}

fn assert_same_cycles_on_ranks(backend: &str, counts: &[usize]) {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", EVERYTHING);
    let run = |out| ["run", "case.toml", "--out", out, "--backend", backend, BRIEFLY, "--force", "--json"];
    let cycles = sandbox.sim(&run("alone")).succeeds().json()["solver_cycles"].clone();
    for &ranks in counts {
        assert_eq!(mpirun(&sandbox, ranks, &run("shared")).wait().succeeds().json()["solver_cycles"], cycles);
        assert_same_output(&sandbox.output("shared"), &sandbox.output("alone"), &format!("{ranks} x {backend}"));
    }
}

#[test]
fn steady_equations_take_the_same_cycles_on_ranks() {
    if has_mpi() {
        assert_same_cycles_on_ranks("reference", &[3]);
    }
}

#[test]
#[ignore = "takes minutes of compiling"]
fn steady_equations_take_the_same_cycles_on_the_ranks_of_every_backend() {
    if has_mpi() {
        backends().for_each(|backend| assert_same_cycles_on_ranks(backend.name(), &[1, 2, 3, 8]));
    }
}

#[test]
#[ignore = "takes over ten seconds"]
fn real_alloys_give_the_same_bits_on_ranks() {
    for (name, changes) in VARIANTS.into_iter().filter(|_| has_mpi()) {
        let changes = [changes, &["time.steps=12", "output={every_steps=6}"]].concat();
        assert_same_as_alone(name, &changes, 3, &["--backend=reference"]);
    }
}

#[test]
fn grains_give_the_same_bits_on_ranks() {
    if has_mpi() {
        assert_same_as_alone("grains_columnar", NUCLEATING_FRONT, 4, &["--backend=reference", "--ranks=2x2"]);
        let map = ["time.steps=0", "phasefield.grains={slots=2}"];
        assert_same_as_alone("grains_map", &map, 4, &["--backend=reference", "--ranks=2x2"]);
    }
}

#[test]
#[ignore = "takes a minute of compiling"]
fn grains_give_the_same_bits_on_the_ranks_of_every_backend() {
    for backend in backends().skip(1).filter(|_| has_mpi()) {
        assert_same_as_alone("grains_columnar", NUCLEATING_FRONT, 2, &["--backend", backend.name(), "--ranks=1x2"]);
    }
}

#[test]
#[ignore = "takes a minute"]
fn fronts_cross_into_the_quiet_cells_of_other_ranks() {
    let cases = [
        (FRONT, "time.steps=50", "--ranks=1x2"),
        (CRYSTALS, "time.steps=110", "--ranks=1x2"),
        (FLOOD, "time.end=6", "--ranks=2x1"),
    ];
    for (case, end, ranks) in cases.into_iter().filter(|_| has_mpi()) {
        for backend in backends().skip(1).filter(|backend| backend.device().is_none_or(|device| device.info().is_gpu)) {
            let block = backend.device().map(|_| "schedule.block=[8, 4]");
            let changes = [case.changes, &["schedule.quiet_cells=true", "output={}", end], block.as_slice()].concat();
            assert_same_as_alone(case.name, &changes, 2, &[ranks, "--backend", backend.name()]);
        }
    }
}

#[test]
fn a_fused_step_gives_the_same_bits_on_ranks() {
    if has_mpi() {
        let changes = [FRONT.changes, &["schedule.fusion=true", "output={}", "time.steps=30"]].concat();
        assert_same_as_alone(FRONT.name, &changes, 2, &["--ranks=2x1", "--backend", "reference"]);
    }
}

/// The inflow reads the bed, whose ghosts are still on their way, and only the first rank has that side.
#[test]
fn a_side_that_reads_another_field_keeps_the_ranks_in_step() {
    if has_mpi() {
        let (sandbox, island) = (Sandbox::new(), config("shallow_water_island"));
        let options = ["--backend", "reference", "--set", "grid.cells=[23, 7]", "--set", "time.steps=4"];
        mpirun(&sandbox, 3, &[&["run", &island, "--out", "shared", "--ranks", "3x1"], &options[..]].concat())
            .wait()
            .succeeds();
        assert_same_output(&sandbox.output("shared"), &sandbox.run(&island, "alone", &options), "on 3 ranks");
    }
}

#[test]
fn a_killed_rank_loses_no_frame_and_the_run_resumes_on_other_ranks() -> Result {
    if !has_mpi() {
        return Ok(());
    }
    let sandbox = noisy();
    let mut run = mpirun(&sandbox, 3, &run_noisy("out", &[ENDLESS], &["--ranks", "1x3"]));
    let is_whole = |frame: u64| (0..3).all(|rank| sandbox.path(&format!("out/frames/{frame:06}.r{rank}.h5")).exists());
    run.wait_until(|| is_whole(3) && sandbox.path("out/live.h5").exists());
    send_signal(last_rank(&run)?, "KILL");
    assert_ne!(run.wait().status, 0);
    let finished = (0..).take_while(|&frame| is_whole(frame)).count() as u64;

    let mut run = mpirun(&sandbox, 4, &run_noisy("out", &[ENDLESS], &["--resume", "--json", "--ranks", "2x2"]));
    run.wait_until(|| is_whole(finished + 2));
    send_signal(last_rank(&run)?, "TERM");
    let stopped = run.wait().exits(143, &[]);
    assert_eq!(
        (stopped.json()["first_step"].as_u64(), stopped.stderr.matches("stopped by").count()),
        (Some(10 * (finished - 1)), 1)
    );

    let step = 10 * (finished - 1) + stopped.json()["steps"].as_u64().ok_or("no steps")?;
    let end = format!("time.steps={}", step + 15);
    assert_eq!(sandbox.sim(&run_noisy("out", &[&end], &["--resume", "--json"])).succeeds().json()["first_step"], step);
    let end = format!("time.steps={}", step + 30);
    mpirun(&sandbox, 2, &run_noisy("out", &[&end], &["--resume"])).wait().succeeds();
    sandbox.sim(&run_noisy("whole", &[&end], &[])).succeeds();
    assert_same_output(&sandbox.output("out"), &sandbox.output("whole"), "on 3, 4, 1 and 2 ranks in turn");
    Ok(())
}

#[test]
fn an_error_on_any_rank_ends_all_with_one_message() -> Result {
    if !has_mpi() {
        return Ok(());
    }
    let sandbox = noisy();
    let file = sim_store::Writer::create(sandbox.path("start.h5"))?;
    file.write("u", &[11, 19], &[&[0.0; 208][..], &[f64::NAN]].concat())?;
    file.write("v", &[11, 19], &[0.0; 209])?;
    file.finish()?;
    let blow_up = "equations.v='if(t > 1 and x > 17 and y > 9, 1/(x - x), 0)'";
    let failures: [(&str, &str, i32, &str); 4] = [
        ("time.stpes=1", "2x1", 2, "did you mean"),
        ("initial={file='start.h5'}", "2x1", 2, "NaN in cell [18, 10]"),
        (blow_up, "2x1", 1, "cell [17, 9]"),
        ("grid.cells=[19,1]", "1x2", 2, "thinner than its halo"),
    ];
    for (change, parts, status, phrase) in failures {
        let run = mpirun(&sandbox, 2, &run_noisy("out", &[change], &["--force", "--ranks", parts])).wait();
        assert_one_error(&run.exits(status, &[phrase]));
    }

    let mut run = mpirun(&sandbox, 2, &run_noisy("full", &[ENDLESS], &[]));
    run.wait_until(|| sandbox.path("full/live.h5").exists());
    for frame in (0..5000).step_by(25) {
        _ = std::os::unix::fs::symlink("/dev/full", sandbox.path(&format!("full/frames/{frame:06}.r1.h5.sim-tmp")));
    }
    assert_one_error(&run.wait().exits(1, &[".r1.h5", "No space left"]));
    Ok(())
}

#[test]
fn ranks_share_the_cores_and_a_bound_one_is_warned() {
    if !has_mpi() {
        return;
    }
    let (sandbox, cores) = (noisy(), std::thread::available_parallelism().map_or(1, usize::from));
    let run = ["run", "noisy.toml", "--backend", "reference", "--force", "--json"];
    let free = mpirun(&sandbox, 2, &run).wait().succeeds();
    assert!(free.json()["threads"] == (cores / 2).max(1) && !free.stderr.contains("--bind-to"), "{free:#?}");
    let bound = launch(&sandbox, &["--bind-to", "hwthread", "-n", "1"], &run).wait().succeeds();
    assert_eq!(bound.stderr.contains("--bind-to none"), cores > 1, "{bound:#?}");
}

#[test]
fn a_launcher_that_gives_only_the_rank_starts_mpi_and_a_rank_that_falls_back_is_named() {
    if !has_mpi() {
        return;
    }
    let sandbox = noisy();
    // As under Cray's launcher; and the second rank has no compiler.
    let rank = "unset OMPI_COMM_WORLD_SIZE; [ $PMIX_RANK = 0 ] || export SIM_CC=false; exec \"$@\"";
    let options = ["--bind-to", "none", "-x", "CUDA_VISIBLE_DEVICES=", "-n", "2", "sh", "-c", rank, "sh"];
    let run = launch(&sandbox, &options, &["run", "noisy.toml", "--json"]).wait();
    assert_eq!(run.exits(0, &["rank 1 on ", "runs on reference, and holds the others up"]).json()["ranks"], 2);
}

#[test]
fn each_rank_reads_its_part_of_a_raster() {
    if !has_mpi() {
        return;
    }
    let (sandbox, flood) = (noisy(), config("shallow_water_flood"));
    let options = ["--backend=reference", "--set=time.steps=3"];
    mpirun(&sandbox, 4, &[&["run", &flood, "--out=shared", "--ranks=2x2"], &options[..]].concat()).wait().succeeds();
    assert_same_output(&sandbox.output("shared"), &sandbox.run(&flood, "alone", &options), "four ranks");
}

#[cfg(not(feature = "mpi"))]
#[test]
fn without_the_feature_several_ranks_are_refused() {
    let sandbox = noisy();
    for launcher in ["OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"] {
        Finished::of(sandbox.command(binary()).args(run_noisy("out", &[], &[])).env(launcher, "4"))
            .exits(2, &["without MPI"]);
    }
    assert_eq!(sandbox.list("."), ["noisy.toml"]);
}

#[test]
#[ignore = "takes over ten seconds"]
fn rejected_steps_leave_the_same_bits_on_ranks_and_after_a_restart_on_others() {
    for (name, text) in rejecting().into_iter().filter(|_| has_mpi()) {
        let sandbox = Sandbox::new();
        sandbox.write("case.toml", text);
        let run = ["run", "case.toml", "--backend=reference", "--threads=1", "--out=shared", "--resume"];
        mpirun(&sandbox, 4, &[&run[..], &["--ranks=2x2", "--set=time.end=0.7"]].concat()).wait().succeeds();
        mpirun(&sandbox, 3, &run).wait().succeeds();
        assert_same_output(
            &sandbox.output("shared"),
            &sandbox.run("case.toml", "alone", &["--backend=reference"]),
            name,
        );
    }
}
