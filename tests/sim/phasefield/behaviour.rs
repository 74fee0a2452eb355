//! Larger alloys, other units, restarts, failures and refusals.

use sim::{Case, Scenario};
use sim_core::Backend;

use crate::support::{
    Result, Sandbox, assert_near, assert_refused, assert_same_output, backends, config, cpu, max_abs,
};

const SMALL: [&str; 2] = ["grid.cells=[21, 19]", "phasefield.window={every_steps=5, trigger_height=7}"];

/// Small cases finish sooner on the interpreter than a compiler would.
fn interpreter() -> &'static dyn Backend {
    backends().next().expect("it is always there")
}

fn small(changes: &[&str], steps: u64, backend: &dyn Backend) -> Result<Case> {
    let mut case = Scenario::load(config("phasefield_lamellae"), &[&SMALL, changes].concat())?.start(backend)?;
    case.advance(steps)?;
    Ok(case)
}

fn command<'a>(start: &[&'a str], changes: &[&'a str]) -> Vec<&'a str> {
    let options = SMALL.iter().chain(changes).flat_map(|change| ["--set", change]);
    start.iter().copied().chain(["--backend", "reference"]).chain(options).collect()
}

/// An alloy of unlike phases, with its melt listed in the middle and its components in the given order.
fn alloy(phases: usize, components: &[usize]) -> Vec<String> {
    let list = |entry: &dyn Fn(f64) -> String| {
        format!("[{}]", components.iter().map(|&i| entry(i as f64)).collect::<Vec<_>>().join(", "))
    };
    let phase = |number: usize| {
        let (p, is_melt) = (number as f64, number == 1);
        let matrix = |scale: f64| {
            list(&|i| {
                list(&|j| {
                    (scale * if i == j { 0.2 + 0.01 * (i + p).sin() } else { -0.02 + 0.002 * (i + j + p).cos() })
                        .to_string()
                })
            })
        };
        format!(
            "{{name='p{number}', diffusivity={}, composition={}, composition_slope={}, susceptibility={}, \
             susceptibility_slope={}, free_energy_slope={}}}",
            if is_melt { 1.0 } else { 0.01 },
            list(&|i| (0.15 + 0.1 * (i + 2.0 * p).sin()).to_string()),
            list(&|i| (0.01 * (i * p).cos()).to_string()),
            matrix(1.0),
            matrix(0.1),
            u8::from(!is_melt),
        )
    };
    vec![
        format!(
            "phasefield={{melt='p1', components={}, epsilon=3, triple_penalty=12, noise=0.1, phases=[{}], \
             temperature={{at_origin=-0.3, gradient=0.002, velocity=0.1}}, interface_defaults={{energy=1, tau=1.5}}, \
             interfaces=[{{between=['p1', 'p0'], anisotropy=0.03, rotation=20}}]}}",
            list(&|i| format!("'c{i}'")),
            (0..phases).map(phase).collect::<Vec<_>>().join(", "),
        ),
        "boundary.y='no_flux'".into(),
        "initial.shapes=[{shape='voronoi', count=20, height=8}]".into(),
    ]
}

fn grown(phases: usize, components: &[usize], steps: u64, backend: &dyn Backend) -> Result<Case> {
    small(&alloy(phases, components).iter().map(String::as_str).collect::<Vec<_>>(), steps, backend)
}

#[test]
fn larger_alloys_conserve_solute_whatever_the_order_of_their_components() -> Result {
    for (phases, order, steps) in [(6, &[2, 0, 1][..], 40), (16, &[5, 3, 1, 0, 2, 4], 8)] {
        let listed: Vec<usize> = (0..order.len()).collect();
        let before = grown(phases, &listed, 0, interpreter())?.diagnostics()?;
        let (mut case, mut reordered) =
            (grown(phases, &listed, steps, interpreter())?, grown(phases, order, steps, interpreter())?);
        let after = case.diagnostics()?;
        assert!((after["front_height"] - before["front_height"]).abs() > 1e-3, "the front stood still");
        for component in listed {
            let (solute, mu) = (format!("solute_c{component}"), format!("mu_c{component}"));
            assert_near(&solute, after[&solute] / before[&solute], 1.0, 1e-12);
            assert_near(&mu, max_abs(&(case.field(&mu)? - reordered.field(&mu)?)), 0.0, 1e-12);
        }
    }
    Ok(())
}

#[test]
fn six_phases_and_three_components_compile_to_the_same_bits() -> Result {
    let (mut compiled, mut interpreted) = (grown(6, &[0, 1, 2], 20, cpu())?, grown(6, &[0, 1, 2], 20, interpreter())?);
    for name in compiled.field_names() {
        assert!(compiled.field(&name)? == interpreted.field(&name)?, "{name}");
    }
    Ok(())
}

#[test]
fn a_mixture_without_gradients_is_not_taken_for_bulk() -> Result {
    let initial = "initial={phi_alpha=0.6, phi_beta=0.4, phi_eta=0, phi_liquid=0, mu_a=0, mu_b=0}";
    let mut case = small(&[initial, "boundary.y='no_flux'", "phasefield.temperature={}"], 1, interpreter())?;
    // Only the obstacle acts: each phase is pushed down by 16 γ / (π² ε) times the other.
    let gain = 0.125 / (2.0 * 3.0) * 16.0 / (std::f64::consts::PI.powi(2) * 3.0) * (0.6 - 0.4) / 2.0;
    assert_near("φ", case.field("phi_alpha")?[[9, 9]], 0.6 + gain, 1e-14);
    Ok(())
}

#[test]
fn metres_and_seconds_give_the_same_dendrite_in_single_precision() -> Result {
    let solid = |length: f64, time: f64, precision: &str| -> Result<_> {
        let interface = |pair: &str, rest: &str| {
            format!("{{between=[{pair}], energy={length:e}, tau={:e}{rest}}}", 1.7 * time / length)
        };
        let mut changes = vec![
            format!("precision='{precision}'"),
            format!("grid={{cells=[19, 17], spacing={length:e}, lower=[{:e}, 0]}}", -9.0 * length),
            format!("time.dt={:e}", 0.1 * time),
            format!("phasefield.epsilon={:e}", 3.0 * length),
            format!("phasefield.triple_penalty={:e}", 15.0 * length),
            format!("phasefield.temperature={{reference=933, at_origin=931.35, gradient={:e}}}", 0.001 / length),
            format!(
                "phasefield.interfaces=[{}, {}, {}]",
                interface("'left', 'right'", ""),
                interface("'right', 'liquid'", ""),
                interface("'left', 'liquid'", ", anisotropy=0.04")
            ),
            format!("initial.shapes=[{{shape='sphere', phase='left', center=[0, 0], radius={:e}}}]", 7.0 * length),
        ];
        changes.extend(
            ["left", "right", "liquid"]
                .map(|name| format!("phasefield.phases.{name}.diffusivity={:e}", length * length / time)),
        );
        let mut case =
            Scenario::load(config("phasefield_31"), &changes.iter().map(String::as_str).collect::<Vec<_>>())?
                .start(interpreter())?;
        case.advance(20)?;
        Ok(case.field("phi_left")?)
    };
    assert_near("the difference in φ", max_abs(&(solid(1e-9, 1e-10, "f32")? - solid(1.0, 1.0, "f64")?)), 0.0, 1e-5);
    Ok(())
}

#[test]
fn the_melt_starts_at_the_composition_that_is_asked_for() -> Result {
    let mut case =
        small(&["phasefield.melt_composition=[0.4, 0.25]", "phasefield.temperature.gradient=0"], 0, interpreter())?;
    assert_near("c_a", case.field("c_a")?[[18, 3]], 0.4, 1e-14);
    assert_near("c_b", case.field("c_b")?[[18, 3]], 0.25, 1e-14);
    Ok(())
}

#[test]
fn a_run_with_noise_and_a_moving_window_resumes_with_the_same_bits() -> Result {
    let (sandbox, config) = (Sandbox::new(), config("phasefield_lamellae"));
    let options = |steps| {
        command(
            &["--resume"],
            &["phasefield.noise=0.2", "phasefield.window.trigger_height=5", "output.every_steps=8", steps],
        )
    };
    let whole = sandbox.run(&config, "whole", &options("time.steps=24"));
    sandbox.run(&config, "parts", &options("time.steps=8"));
    assert_same_output(&sandbox.run(&config, "parts", &options("time.steps=24")), &whole, "the resumed run");
    assert_eq!(whole.window_offsets()?, [0.0, 1.0, 3.0, 3.0]);
    Ok(())
}

#[test]
fn a_run_stops_when_the_temperature_drifts_out_of_a_phases_stable_range() {
    let (sandbox, config) = (Sandbox::new(), config("phasefield_lamellae"));
    let changes = ["phasefield.temperature={gradient=0.001, velocity=4000}", "output.every_steps=10"];
    // The determinant of beta's susceptibility vanishes at θ = -8.8, and the floor cools by 0.5 each step.
    sandbox
        .sim(&command(&["run", &config, "--out", "out"], &changes))
        .exits(1, &["`beta` stops being positive definite", "step 17", "-8.8000"]);
    assert_eq!(sandbox.output("out").steps(), [0, 10]);
}

#[test]
fn a_run_that_overflows_names_the_field_the_cell_and_the_step() {
    let (sandbox, config) = (Sandbox::new(), config("phasefield_lamellae"));
    let changes = ["initial.mu_a='if(abs(x - 3.5) + abs(y - 8.5) < 0.1, 1e200, 0)'"];
    sandbox
        .sim(&command(&["run", &config, "--out", "out"], &changes))
        .exits(1, &["`phi` is not finite in cell [3, 8] at step 0"]);
    assert_eq!(sandbox.output("out").steps(), [0]);
}

#[test]
fn a_start_off_the_simplex_is_refused() {
    let (sandbox, config) = (Sandbox::new(), config("phasefield_lamellae"));
    let initial = "initial={phi_alpha='if(y > 4, 0.5, 1)', phi_beta=0, phi_eta=0, phi_liquid=0, mu_a=0, mu_b=0}";
    sandbox.sim(&command(&["run", &config], &[initial])).exits(2, &["do not add up to 1 in cell [0, 4]"]);
}

#[test]
fn mistakes_are_refused_with_their_place_and_a_remedy() {
    let refused = |change: &str, phrases: &[&str]| assert_refused("phasefield_42", &[change], phrases);
    let pair = |a: &str, b: &str| format!("{{between=['{a}', '{b}'], energy=1, tau=1}}");
    refused("time.dt=0.17", &["stability bound of 0.1667", "help"]);
    refused("phasefield.epsilom=3", &["`epsilon`"]);
    refused("phasefield.melt='liqid'", &["did you mean `liquid`"]);
    refused("phasefield.components=['a', 'b', 'c']", &["phasefield_42.toml:", "needs 3 entries"]);
    refused("phasefield.phases.beta.name='alpha'", &["two phases are named `alpha`"]);
    refused("phasefield.phases.eta.susceptibility=[[1, 2], [2, 1]]", &["`eta` is not positive definite", "help"]);
    refused("phasefield.phases.eta.susceptibility=[[1, 0.1], [0.2, 1]]", &["not symmetric"]);
    refused("phasefield.temperature.at_origin=-20", &["phasefield_42.toml:", "at the temperature -20"]);
    refused("phasefield.phases.alpha.orientation=10", &["three angles"]);
    refused(
        &format!("phasefield.interfaces=[{}]", pair("alpha", "beta")),
        &["missing between `alpha` and `eta`", "interface_defaults"],
    );
    refused(
        &format!("phasefield.interfaces=[{}, {}]", pair("alpha", "beta"), pair("beta", "alpha")),
        &["listed twice"],
    );
    refused("phasefield.window.trigger_height=48", &["outside the grid"]);
    refused("grid.spacing=[1, 1, 2]", &["one spacing"]);
    refused("boundary.x='melt'", &["upper end of the last axis"]);
    refused("boundary.z='periodic'", &["periodic axis"]);
    refused("initial.shapes=[{shape='sphere', phase='eta', center=[3, 3, 3], radius=0.8}]", &["paints nothing"]);
    refused("initial.shapes=[{shape='box', phase='eta', lower=[0, 0, 50], upper=[9, 9, 60]}]", &["paints nothing"]);
    refused("initial.mu_c=0", &["unknown key `initial.mu_c`"]);
    refused("initial={phi_alpha=1}", &["lacks `phi_beta`"]);
    assert_refused(
        "phasefield_31",
        &["phasefield.interface_defaults={energy=1, tau=1, anisotropy=0.07}", "phasefield.interfaces=[]"],
        &["below 1/15"],
    );
}
