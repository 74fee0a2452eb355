//! Sparing quiet cells never changes a bit: `reference` spares none.

use sim::{Case, Scenario};
use sim_core::Backend;

use crate::support::{Result, Sandbox, assert_same_output, backends, config, setting};

const SPARING: &str = "schedule.quiet_cells=true";

type NamedBits = (String, Vec<u64>);

/// A shipped scenario with changes, and the steps after which it is compared.
pub struct Quiet {
    pub name: &'static str,
    pub changes: &'static [&'static str],
    steps: u64,
}

/// A noisy front that the window follows, from a start without any interface.
pub const FRONT: Quiet = Quiet {
    name: "phasefield_lamellae",
    changes: &[
        "grid.cells=[21, 75]",
        "phasefield.noise=0.1",
        "phasefield.window={every_steps=7, trigger_height=29}",
        "initial={phi_alpha='(y < 32) * (x < 9)', phi_beta='(y < 32) * (x > 9)', phi_eta=0, phi_liquid='y > 32', mu_a='y / 99', mu_b=0}",
    ],
    steps: 45,
};

/// A crystal that grows across a periodic corner, whose last boxes are one cell thick, and one that melts away.
pub const CRYSTALS: Quiet = Quiet {
    name: "phasefield_31",
    changes: &[
        "grid.cells=[73, 41]",
        "boundary={x='periodic', y='periodic'}",
        "phasefield.temperature='if(x < 36, -4, 3)'",
        "phasefield.phases.left.composition=[0.49]",
        "phasefield.phases.right.composition=[0.49]",
        "initial.shapes=[{shape='sphere', phase='left', center=[14, 12], radius=6}, {shape='sphere', phase='right', center=[52, 22], radius=2.5}]",
    ],
    steps: 110,
};

/// A real alloy with tables in 3D, between a reservoir and a solid floor.
pub const ALLOY: Quiet = Quiet {
    name: "alloy_dendrite_3d",
    changes: &[
        "grid.cells=[11, 9, 50]",
        "output={}",
        "phasefield.temperature='liquidus - 20 + 3e7 * (z - 0.1 * t)'",
        "phasefield.window={every_steps=9, trigger_height=1e-7}",
        "initial.shapes=[{shape='box', phase='fcc', lower=[0, 0, 0], upper=[1, 1, 1.2e-7]}]",
    ],
    steps: 25,
};

/// Water that spreads over rough dry land, and more that enters it later through a side.
pub const FLOOD: Quiet = Quiet {
    name: "shallow_water_thacker",
    changes: &[
        "grid={cells=[131, 91], spacing=1}",
        "boundary={x=[{kind='discharge', value='(t > 1) * (y < 9)'}, 'outflow'], y='periodic'}",
        "time={cfl=0.45, end=100, max_dt=0.2}",
        "shallow_water.manning=0.02",
        "initial={bed='0.1 * uniform()', depth='2 * (abs(x - 60) < 4) * (y < 7)'}",
        "diagnostics={}",
    ],
    steps: 20,
};

impl Quiet {
    /// The bits of all fields halfway and at the end.
    fn run(&self, backend: &dyn Backend, more: &[&str]) -> Result<(Case, Vec<NamedBits>)> {
        // A GPU's usual blocks are too large to be quiet on these grids.
        let block = backend.device().map(|_| "schedule.block=[8, 4]");
        let changes = [self.changes, &[SPARING], block.as_slice(), more].concat();
        let (mut case, mut bits) = (Scenario::load(config(self.name), &changes)?.start(backend)?, Vec::new());
        for _ in 0..2 {
            case.advance(self.steps)?;
            for name in case.field_names() {
                bits.push((name.clone(), case.field(&name)?.iter().map(|value| value.to_bits()).collect()));
            }
        }
        Ok((case, bits))
    }

    /// PoCL compiles slowly, so it runs only the cases that say so. It returns the interpreter's case.
    fn assert_spared_alike(&self, more: &[&str], on_pocl: bool) -> Result<Case> {
        let (reference, expected) = self.run(backends().next().ok_or("no interpreter")?, more)?;
        for backend in
            backends().skip(1).filter(|backend| on_pocl || backend.device().is_none_or(|device| device.info().is_gpu))
        {
            let (mut case, found) = self.run(backend, more)?;
            let differing: Vec<_> = found.iter().zip(&expected).filter(|(a, b)| a != b).map(|(a, _)| &a.0).collect();
            assert!(differing.is_empty(), "{} {more:?} on {} differs in {differing:?}", self.name, backend.name());
            case.advance(10)?;
            let share = case.simulation().busy_share()?.ok_or("nothing was spared")?;
            assert!(0.05 < share && share < 0.9, "{share} of {} is busy on {}", self.name, backend.name());
        }
        Ok(reference)
    }
}

#[test]
fn a_noisy_front_from_a_sharp_start_in_a_moving_window() -> Result {
    assert!(FRONT.assert_spared_alike(&[], false)?.window_offset() >= 2.0, "the window stood still");
    FRONT.assert_spared_alike(&["precision='f32'", "schedule.placement='stored'"], true).map(drop)
}

#[test]
fn a_crystal_that_crosses_periodic_sides_and_one_that_melts_away() -> Result {
    let mut case = CRYSTALS.assert_spared_alike(&[], false)?;
    let (left, liquid) = (case.field("phi_left")?, case.field("phi_liquid")?);
    assert!(left[[40, 14]] > 0.0 && left[[12, 72]] > 0.0, "the crystal has not crossed");
    assert!(liquid.slice(ndarray::s![16..28, 46..58]).iter().all(|&phi| phi == 1.0), "the crystal has not melted");
    Ok(())
}

#[test]
fn a_real_alloy_in_three_dimensions() -> Result {
    ALLOY.assert_spared_alike(&[], true).map(drop)
}

#[test]
fn a_flood_over_rough_dry_land() -> Result {
    assert!(FLOOD.assert_spared_alike(&[], false)?.field("depth")?[[4, 1]] > 0.01, "nothing has entered");
    Ok(())
}

#[test]
fn a_crystal_that_a_program_writes_into_quiet_melt_grows() -> Result {
    let grown = |backend| -> Result<_> {
        let (mut case, _) = Quiet { steps: 6, ..FRONT }.run(backend, &["phasefield.window.trigger_height=70"])?;
        let (phi, spot) = (
            case.simulation().program().fields().next().ok_or("no φ")?,
            sim_core::Region { lower: [5, 60, 0], upper: [9, 63, 1] },
        );
        case.simulation().paint(phi, spot, |_, values| values[0] = 1.0)?;
        case.advance(3)?;
        Ok(case.field("phi_alpha")?)
    };
    let expected = grown(backends().next().ok_or("no interpreter")?)?;
    assert!(expected[[63, 6]] > 0.0, "the crystal has not spread");
    for backend in backends().skip(1).filter(|backend| backend.device().is_none_or(|device| device.info().is_gpu)) {
        assert!(grown(backend)? == expected, "{}", backend.name());
    }
    Ok(())
}

#[test]
fn a_run_resumes_with_the_same_bits_and_bench_shows_the_busy_share() {
    let (sandbox, config) = (Sandbox::new(), config(FRONT.name));
    let options =
        |steps, options| setting(&[FRONT.changes, &[SPARING, "output.every_steps=20", steps]].concat(), options);
    let whole = sandbox.run(&config, "whole", &options("time.steps=60", &["--backend=reference"]));
    sandbox.run(&config, "parts", &options("time.steps=23", &["--backend=cpu"]));
    let resumed = sandbox.run(&config, "parts", &options("time.steps=60", &["--backend=cpu", "--resume"]));
    assert_same_output(&resumed, &whole, "the resumed run");

    let options = options("time.steps=60", &["--backend=cpu", "--rounds=1", "--json"]);
    let report = sandbox.sim(&[&["bench", &config], &options[..]].concat()).succeeds().json();
    assert!(report["step"]["busy_share"].as_f64().is_some_and(|share| 0.1 < share && share < 0.9), "{report}");
}
