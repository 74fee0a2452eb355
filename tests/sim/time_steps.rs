//! Steps that the driver chooses, checks and retries.

use crate::support::cases::rejecting;
use crate::support::inline::{assert_refused, at_end, finished};
use crate::support::{Result, Sandbox, assert_near, assert_same_output, backends, config};

const FLOOD: &str = "
model = 'shallow_water'
grid = { cells = [100], upper = [50.0] }
boundary.x = [{ kind = 'inflow', depth = '0.1 * sin(pi*t/5)^2', velocity_x = 2 }, 'slip_wall']
time = { cfl = 0.45, end = 5 }
initial.depth = 0
";

const LOGISTIC: &str = "
model = 'equations'
grid = { cells = [4], spacing = 1 }
boundary.x = 'periodic'
time = { cfl = 0.8, end = 5 }
equations.u = '0.01*laplace(u) + u*(1 - u)'
initial.u = 0.5
";
const LOGISTIC_AT_END: f64 = 0.993_307_149_075_715;

const COLD_GAS: &str = "
model = 'euler'
grid = { cells = [20], upper = [1.0] }
boundary.x = 'periodic'
time = { cfl = 0.5, end = 1 }
euler.gravity = [1]
initial = { density = 1, pressure = 1e-4 }
";

#[test]
fn a_flood_into_a_dry_channel_is_not_skipped() -> Result {
    assert_near("the volume", finished(FLOOD, &[])?.diagnostics()?["volume"], 0.5, 1e-12);
    let pulse = "boundary.x = [{ kind = 'discharge', value = 'max(0, 1 - 100 * abs(t - 2.02))' }, 'slip_wall']";
    assert_near("a short pulse", finished(FLOOD, &[pulse, "time.max_dt=0.002"])?.diagnostics()?["volume"], 0.01, 1e-12);
    Ok(())
}

#[test]
fn a_film_that_starts_at_rest_runs_down_a_slope() -> Result {
    let film = ["boundary.x=slip_wall", "initial = { bed = '-x/2', depth = 0.05 }", "time.end=2"];
    let found = at_end(FLOOD, &film, "max(if(30 < x < 35, velocity_x, 0))")?;
    assert_near("the velocity", found, 9.81 * 0.5 * 2.0, 1e-3);
    Ok(())
}

#[test]
fn a_cold_gas_falls_freely() -> Result {
    let mut case = finished(COLD_GAS, &["diagnostics.off = max(abs(velocity_x - t) + abs(pressure - 1e-4))"])?;
    assert_near("the error", case.diagnostics()?["off"], 0.0, 1e-12);
    assert!(case.rejected_steps() > 0);
    Ok(())
}

#[test]
fn an_inflow_that_is_faster_than_the_gas_sets_the_step() -> Result {
    let jet = "boundary.x = [{ kind = 'inflow', density = 1, velocity_x = 5, pressure = 1 }, 'outflow']";
    let case = finished(COLD_GAS, &[jet, "euler = { positivity_limiter = true }", "time.steps=1"])?;
    assert_near("the step", case.time(), 0.5 * 0.05 / (5.0 + 1.4_f64.sqrt()), 1e-15);
    Ok(())
}

#[test]
fn shock_tubes_and_smooth_diffusion_reject_no_step() -> Result {
    for name in ["euler_sod", "euler_lax", "euler_einfeldt_123"] {
        assert_eq!(finished(&std::fs::read_to_string(config(name))?, &[])?.rejected_steps(), 0, "{name}");
    }
    let heat = ["grid.cells=[32]", "equations.u=laplace(u)", "initial.u=sin(2*pi*x/32)", "time.end=50"];
    assert_eq!(finished(LOGISTIC, &heat)?.rejected_steps(), 0);
    Ok(())
}

#[test]
fn equations_are_not_stepped_past_what_happens_in_them() -> Result {
    let wall = "boundary.x = [{ kind = 'value', value = 1 }, 'no_flux']";
    let front = [
        "grid = { cells = [32], upper = [1] }",
        wall,
        "equations.u=div(u^3 * grad(u))",
        "initial.u=0.01",
        "time={cfl=0.5, end=0.1}",
    ];
    let brusselator =
        ["equations = { u = '1 + u^2*v - 4*u', v = '3*u - u^2*v' }", "initial = { u = 1.5, v = 3 }", "time.end=20"];
    let switch = ["equations = { u = '1e-9*laplace(u) + (v > 3)', v = 1 }", "initial = { u = 1, v = 0 }"];
    for (settings, expected, tolerance) in [
        (&front[..], 0.2140, 5e-4),
        (&[], LOGISTIC_AT_END, 2e-3),
        (&["equations.u=u*(1 - u)"], LOGISTIC_AT_END, 3e-3),
        (&["equations.u=u*(1 - u)", "time.method=rk2"], LOGISTIC_AT_END, 5e-3),
        (&["equations.u=u*(1 - u)", "time.method=rk4"], LOGISTIC_AT_END, 2e-3),
        (&["time.method=stabilized", "time.stages=5"], LOGISTIC_AT_END, 5e-3),
        (&["equations.u=1e-5*laplace(u) + cos(t)", "initial.u=0", "time.end=100"], 100_f64.sin(), 1e-4),
        // Hairer, Nørsett and Wanner, Solving Ordinary Differential Equations I, section II.4.
        (&brusselator, 0.498_637, 0.01),
        (&switch, 3.0, 0.03),
        (&["equations={u='v', v=1}", "initial={u=0, v=0}", "time.method=forward_euler"], 12.5, 0.13),
        (&["equations.u=1 - u + 1e-9*normal()"], 1.0 - 0.5 * (-5_f64).exp(), 1e-6),
    ] {
        assert_near(
            &format!("the mean with {settings:?}"),
            at_end(LOGISTIC, settings, "mean(u)")?,
            expected,
            tolerance,
        );
    }
    Ok(())
}

#[test]
fn the_error_follows_the_tolerance() -> Result {
    for (method, tolerance, bound) in
        [("rk3", 1e-4, 2.2e-5), ("rk3", 1e-6, 2.5e-7), ("stabilized", 1e-4, 3e-4), ("stabilized", 1e-7, 3e-6)]
    {
        let time = format!("time = {{ method = '{method}', tolerance = {tolerance}, end = 5 }}");
        assert_near(&time, at_end(LOGISTIC, &[&time], "mean(u)")?, LOGISTIC_AT_END, bound);
    }
    // A trial step that takes the root of a negative number is no fault.
    let draining = ["equations.u=-sqrt(u)", "initial.u=1", "time = { tolerance = 1e-2, end = 1.95 }"];
    assert_near("the level", at_end(LOGISTIC, &draining, "mean(u)")?, 0.025 * 0.025, 1e-3);
    Ok(())
}

#[test]
fn a_field_that_is_small_beside_its_tolerance_is_named_also_after_a_restart() {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", LOGISTIC);
    let fields = ["--set=equations={u='-9*u', trace='-trace', k=0}", "--set=initial={u=1, trace=1e-9, k=1e-9}"];
    let run = |more: &[&str]| {
        let common = ["run", "case.toml", "--backend=reference", "--set=time.tolerance=1e-5", "--json"];
        sandbox.sim(&[&common[..], &fields, more].concat()).succeeds()
    };
    let first = run(&["--out=a", "--set=time.end=3"]);
    let count = |key: &str| first.json()[key].as_u64().expect("a count");
    assert_eq!(count("rate_evaluations"), 3 * (count("steps") + count("rejected_steps")) + 1);
    for stderr in [&first.stderr, &run(&["--out=a", "--resume"]).stderr] {
        assert!(stderr.matches("never exceeded").count() == 1 && stderr.contains("`trace` never"), "{stderr}");
    }
    assert!(!run(&["--out=b", "--set=time.absolute_tolerance={trace=1e-14}"]).stderr.contains("warning"));
}

#[test]
fn a_fault_that_no_step_avoids_is_reported_soon() {
    for (config, settings, phrases) in [
        (LOGISTIC, &["equations.u=-1 - sqrt(u)"][..], &["`u` is not finite in cell [0]", "however short"][..]),
        (LOGISTIC, &["equations.u=log(u - 1)", "time.tolerance=1e-3"], &["`u` is not finite in cell [0] at step 0"]),
        (LOGISTIC, &["equations.u=u^2"], &["blowing up"]),
        (LOGISTIC, &["equations.u=0", "time.tolerance=1e-3"], &["give time.max_dt"]),
        (FLOOD, &["shallow_water.rain=-0.01", "initial.depth=0.01", "precision=f32"], &["`depth` is negative", "rain"]),
        (COLD_GAS, &["euler={source={energy=-1}}"], &["`pressure` is not a positive number", "source"]),
        (COLD_GAS, &["euler={source={energy=-1}}", "initial.velocity_x=0.1", "precision=f32"], &["`pressure`"]),
    ] {
        let Err(error) = finished(config, settings) else { panic!("{settings:?} has finished") };
        assert!(phrases.iter().all(|phrase| error.to_string().contains(phrase)), "{settings:?}: {error}");
    }
}

#[test]
fn keys_that_cannot_be_followed_are_refused() {
    let refused = |time: &str, more: &[&str], phrase: &str| {
        assert_refused(LOGISTIC, &[&[&*format!("time = {{ end = 1, {time} }}")], more].concat(), &[phrase]);
    };
    refused("dt = 1, tolerance = 1e-3", &[], "exclude each other");
    refused("dt = 1, max_dt = 2", &[], "exclude each other");
    refused("cfl = 1, absolute_tolerance = 1", &[], "needs `time.tolerance`");
    refused("tolerance = 1e-3, method = 'rk4'", &[], "`rk3` or `stabilized`");
    refused("tolerance = 1e-3, method = 'stabilized', stages = 4", &[], "remove `time.stages`");
    refused("tolerance = 1e-3, absolute_tolerance = { w = 1 }", &[], "`w` is not a field");
    refused("tolerance = 1e-3", &["equations.u=normal()"], "random numbers");
    refused("tolerance = 1e-8", &["precision=f32"], "from 1e-6");
    assert_refused(FLOOD, &["time.tolerance=1e-3"], &["no estimate of its error"]);
}

#[test]
fn rejected_steps_leave_the_same_bits_on_every_backend_and_after_a_restart() {
    for (name, text) in rejecting() {
        let sandbox = Sandbox::new();
        sandbox.write("case.toml", text);
        let sim = |out: &str, more: &[&str]| {
            sandbox.sim(&[&["run", "case.toml", "--json", "--out", out], more].concat()).succeeds().json()
        };
        let report = sim("whole", &["--backend=reference"]);
        assert!(report["rejected_steps"].as_u64() > Some(0), "{name}: {report}");
        let whole = sandbox.output("whole");
        for backend in backends().skip(1).map(|backend| backend.name()) {
            // PoCL takes seconds to compile, so it gets one case.
            if backend != "opencl" || name == "shallow_water" {
                sim(backend, &["--backend", backend]);
                assert_same_output(&sandbox.output(backend), &whole, &format!("{name} on {backend}"));
            }
        }
        sim("broken", &["--backend=reference", "--max-wall-time=0"]);
        for end in ["0.31", "0.47", "0.73", "1"] {
            sim("broken", &["--backend=reference", "--resume", &format!("--set=time.end={end}")]);
        }
        assert_same_output(&sandbox.output("broken"), &whole, &format!("{name}, resumed"));
    }
}

#[test]
fn a_run_that_is_continued_keeps_its_cap_and_repeats_a_rejected_last_step() {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", LOGISTIC);
    let run = |out: &str, more: &[&str]| sandbox.run("case.toml", out, &[&["--backend=reference"], more].concat());
    let driven = "--set=equations.u=cos(t) - u/100";
    run("short", &[driven, "--set=time.end=2"]);
    assert_same_output(
        &run("short", &[driven, "--resume"]),
        &run("capped", &[driven, "--set=time.max_dt=0.02"]),
        "cap",
    );

    // Any step across the kink at t = 4 is rejected, also one that is shortened to land just beyond it.
    let kink = [
        "--set=equations={u='if(v > 4, 9, 1)', v=1}",
        "--set=initial={u=1, v=0}",
        "--set=time.tolerance=1e-5",
        "--set=time.max_dt=0.7",
    ];
    run("landed", &[&kink[..], &["--set=time.end=4.05"]].concat());
    assert_same_output(&run("landed", &[&kink[..], &["--resume"]].concat()), &run("unbroken", &kink), "kink");
}
