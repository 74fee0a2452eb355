//! What holds for any alloy from a rough start, and the stable step.

use std::f64::consts::PI;

use ndarray::{Array2, ArrayD, Axis, s};
use sim::{Case, Scenario};
use sim_core::random::{philox, uniform};

use crate::support::{Result, Sandbox, assert_near, backends, cpu, max_abs};

const SEEDS: std::ops::Range<u32> = 0..12;

/// A solid and its melt, with a start of a few random waves.
struct Sample {
    seed: u32,
    /// The units of length, time and energy per volume.
    units: [f64; 3],
    is_transposed: bool,
}

impl Sample {
    fn new(seed: u32) -> Self {
        Self { seed, units: [1.0; 3], is_transposed: false }
    }

    /// Its `number`-th random value, evenly spread in the logarithm.
    fn pick(&self, number: u32, least: f64, most: f64) -> f64 {
        least * (most / least).powf(uniform(philox([self.seed, number, 0, 0], [3, 4])[0]))
    }

    /// m and χ of the solid, and γ. The solid is up to 50 times as stiff as the melt.
    fn material(&self) -> [f64; 3] {
        [self.pick(0, 0.1, 0.45), self.pick(1, 0.001, 0.1), self.pick(2, 0.5, 2.0)]
    }

    fn start(&self, changes: &[&str]) -> Result<Case> {
        let ([length, time, energy], [m, chi, gamma]) = (self.units, self.material());
        let [across, up] = if self.is_transposed { ["y", "x"] } else { ["x", "y"] };
        let [a, b, c] = [3, 4, 5].map(|number| self.pick(number, 0.2, 0.9));
        let text = format!(
            "model = 'phasefield'
             grid = {{ cells = {cells:?}, spacing = {length:e} }}
             boundary = {{ {across} = 'periodic', {up} = 'no_flux' }}
             time = {{ cfl = 0.8, end = {end:e} }}
             define.p = 'min(1, max(0, 0.5 + sin({a} * {across} / {length:e} + 9 * {b}) + cos({c} * {up} / {length:e})))'
             initial = {{ phi_solid = 'p', phi_melt = '1 - p', mu_c = '{energy:e} * sin(7 * {across} / {length:e})' }}
             [phasefield]
             melt = 'melt'
             components = ['c']
             epsilon = {epsilon:e}
             temperature.at_origin = -0.3
             interfaces = [{{ between = ['solid', 'melt'], energy = {gamma:e}, tau = {tau:e}, anisotropy = {delta} }}]
             phases = [
               {{ name = 'solid', diffusivity = {slow:e}, composition = [{m}], susceptibility = [[{chi:e}]], free_energy_slope = {energy:e} }},
               {{ name = 'melt', diffusivity = {fast:e}, composition = [0.5], susceptibility = [[{soft:e}]] }},
             ]",
            cells = if self.is_transposed { [13, 17] } else { [17, 13] },
            end = 3.0 * time,
            epsilon = 3.0 * length,
            gamma = gamma * energy * length,
            tau = self.pick(6, 0.5, 5.0) * energy * time / length,
            delta = 0.03 * f64::from(self.seed % 2),
            slow = self.pick(7, 1e-3, 1.0) * length * length / time,
            fast = length * length / time,
            chi = chi / energy,
            soft = 0.05 / energy,
        );
        Ok(Scenario::parse(&text, "sample.toml", changes)?.start(backends().next().ok_or("no interpreter")?)?)
    }

    fn result(&self, changes: &[&str], name: &str) -> Result<ArrayD<f64>> {
        let mut case = self.start(changes)?;
        case.finish()?;
        Ok(case.field(name)?)
    }

    /// The free energy of an isotropic sample, with gradients on the faces.
    fn free_energy(&self, case: &mut Case) -> Result<f64> {
        let [_, chi, gamma] = self.material();
        let (phi, mu): (Array2<f64>, _) = (case.field("phi_solid")?.into_dimensionality()?, case.field("mu_c")?);
        let wrapped = ndarray::concatenate![Axis(1), phi, phi.slice(s![.., ..1])];
        let gradients = wrapped.diff(1, Axis(1)).pow2().sum() + phi.diff(1, Axis(0)).pow2().sum();
        let local = |(phi, mu): (&f64, &f64)| {
            let h = phi * phi / (phi * phi + (1.0 - phi).powi(2));
            16.0 / (PI * PI) * gamma / 3.0 * phi * (1.0 - phi) - 0.3 * h + 0.5 * mu * mu * (h * chi + (1.0 - h) * 0.05)
        };
        Ok(3.0 * gamma * gradients + phi.iter().zip(&mu).map(local).sum::<f64>())
    }
}

#[test]
fn results_depend_on_neither_the_units_nor_which_axis_is_which_nor_the_temperatures_spelling() -> Result {
    for seed in SEEDS {
        let plain = Sample::new(seed).result(&[], "c_c")?;
        let others = [
            Sample { units: [3e-9, 7e-10, 5e7], ..Sample::new(seed) }.result(&[], "c_c")?,
            Sample { is_transposed: true, ..Sample::new(seed) }.result(&[], "c_c")?.reversed_axes(),
        ];
        others.iter().for_each(|other| assert_near(&format!("seed {seed}"), max_abs(&(other - &plain)), 0.0, 1e-9));
        let [table, formula] =
            ["{at_origin=-0.3, gradient=0.02, velocity=2, cooling_rate=0.05}", "'0.02 * y - 0.3 - 0.09 * t'"]
                .map(|spelling| Sample::new(seed).result(&[&format!("phasefield.temperature={spelling}")], "c_c"));
        assert_near(&format!("seed {seed}"), max_abs(&(table? - formula?)), 0.0, 1e-9);
    }
    Ok(())
}

#[test]
fn a_closed_box_keeps_its_solute_and_loses_free_energy() -> Result {
    for sample in SEEDS.step_by(2).map(Sample::new) {
        // The anti-trapping current is no gradient flow.
        let mut case = sample.start(&["phasefield.anti_trapping=false"])?;
        let (solute, mut energy) = (case.diagnostics()?["solute_c"], sample.free_energy(&mut case)?);
        for _ in 0..5 {
            case.advance(10)?;
            let before = std::mem::replace(&mut energy, sample.free_energy(&mut case)?);
            assert!(energy < before, "seed {}: the energy rose from {before} to {energy}", sample.seed);
        }
        assert_near("the solute", case.diagnostics()?["solute_c"] / solute, 1.0, 1e-13);
    }
    Ok(())
}

#[test]
fn the_whole_stable_step_agrees_with_a_short_one() -> Result {
    for sample in SEEDS.map(Sample::new) {
        let [long, short] =
            ["time={cfl=1, end=10}", "time={cfl=0.25, end=10}"].map(|time| sample.result(&[time], "mu_c"));
        let (long, short) = (long?, short?);
        let scale = max_abs(&short).max(1.0);
        assert_near(
            &format!("seed {}", sample.seed),
            (long - short).pow2().mean().ok_or("no cells")?.sqrt() / scale,
            0.0,
            0.05,
        );
    }
    Ok(())
}

const FLAT_FRONT: &str = r#"
model = "phasefield"
grid = { cells = [60], spacing = 1.0 }
boundary = { x = "no_flux" }
time = { dt = 0.4, end = 40 }
initial = { shapes = [{ shape = "box", phase = "solid", lower = [0], upper = [10] }] }

[phasefield]
melt = "liquid"
components = ["c"]
epsilon = 3.0
temperature = { at_origin = -0.5 }
interfaces = [{ between = ["solid", "liquid"], energy = 1.0, tau = 1.7 }]
phases = [
  { name = "solid", diffusivity = 0.001, composition = [0.2], susceptibility = [[0.003]], free_energy_slope = 1.0 },
  { name = "liquid", diffusivity = 1.0, composition = [0.5], susceptibility = [[0.036]] },
]
"#;

/// With this step the solid fraction ends at 0.150 and μ at 18.9. The expected values are those of dt = 0.01.
#[test]
fn a_step_that_a_stiff_solid_makes_unstable_is_warned_of_and_cfl_avoids_it() -> Result {
    let sandbox = Sandbox::new();
    sandbox.write("stiff.toml", FLAT_FRONT);
    sandbox.sim(&["run", "stiff.toml", "--backend=reference"]).exits(0, &["warning: time.dt = 0.4 is above", "0.2578"]);
    let mut case =
        Scenario::parse(FLAT_FRONT, "stiff.toml", &["time.cfl=0.8"])?.start(backends().next().ok_or("none")?)?;
    case.finish()?;
    assert_near("the solid fraction", case.diagnostics()?["fraction_solid"], 0.1889, 1e-3);
    assert_near("the greatest μ", max_abs(&case.field("mu_c")?), 1.523, 0.02);
    Ok(())
}

#[test]
fn white_noise_roughens_a_front_alike_at_any_step_and_spacing() -> Result {
    let roughness = |spacing: f64, dt: f64| -> Result<f64> {
        let changes = [
            format!("grid={{cells=[{}, {}], spacing={spacing}}}", 2048.0 / spacing, 20.0 / spacing),
            format!("time={{dt={dt}, end=8}}"),
            "boundary={x='periodic', y='no_flux'}".into(),
            "initial.shapes=[{shape='box', phase='solid', lower=[0, 0], upper=[2048, 10]}]".into(),
            "phasefield.phases.solid.susceptibility=[[0.03]]".into(),
            "phasefield.white_noise=0.1".into(),
        ];
        let mut case = Scenario::parse(FLAT_FRONT, "noisy.toml", &super::borrowed(&changes))?.start(cpu())?;
        case.finish()?;
        Ok(case.field("phi_solid")?.sum_axis(Axis(0)).std(0.0) * spacing)
    };
    let coarse = roughness(1.0, 0.1)?;
    // A few hundred independent stretches of front give each figure to about 4 %.
    assert_near("with a short step", roughness(1.0, 0.0125)? / coarse, 1.0, 0.15);
    assert_near("on a fine grid", roughness(0.5, 0.025)? / coarse, 1.0, 0.15);
    Ok(())
}
