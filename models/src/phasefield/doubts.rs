//! What is allowed in a config, but may make its results wrong.

use sim_core::Grid;

use super::alloy::{Alloy, Phase};
use super::curve::Curve;
use super::study::AlloyStudy;
use super::temperature::Temperature;

/// The greatest fit error that passes in silence, in K.
const TOLERATED_FIT_ERROR: f64 = 0.1;
/// The derived τ neglects diffusion in a solid, up to this share of the melt's.
const NEGLIGIBLE_DIFFUSIVITY: f64 = 0.01;
/// The share by which the melt's χ may change across the grid before its drift is warned of.
const TOLERATED_CHANGE: f64 = 0.05;
/// With fewer spacings in ε, the grid alters an interface's drag by over a fifth.
const FEWEST_SPACINGS: f64 = 3.0;

pub(super) fn list(alloy: &Alloy, temperature: &Temperature, study: Option<&AlloyStudy>, grid: &Grid) -> Vec<String> {
    let (Some(melt), mut doubts) = (alloy.phases.get(alloy.melt()), Vec::new()) else { return Vec::new() };
    let derived =
        || alloy.fronts().filter(|front| front.is_in_equilibrium).map(|front| &alloy.phases[front.between[0]]);
    if let Some(solid) = derived().find(|solid| solid.diffusivity > NEGLIGIBLE_DIFFUSIVITY * melt.diffusivity) {
        doubts.push(format!(
            "the derived `tau` assumes that nothing diffuses in a solid, but the diffusivity of `{}` is {:.2} of the melt's",
            solid.name,
            solid.diffusivity / melt.diffusivity
        ));
    }
    let spacings = alloy.epsilon / grid.spacing()[0];
    if derived().next().is_some() && spacings < FEWEST_SPACINGS * (1.0 - 1e-9) {
        doubts.push(format!(
            "`epsilon` is {spacings:.2} spacings, too few to resolve an interface; the derived `tau` suits 4"
        ));
    }
    if !alloy.is_real() && drifts(melt, temperature) {
        doubts.push(format!(
            "`{}` has a `composition_slope` or a steep `susceptibility_slope`, so its solute drifts along the gradient \
             of temperature; with [phasefield.alloy] it follows Fick's law",
            melt.name
        ));
    }
    if let Some(study) = study {
        doubts.extend(study.warnings.iter().cloned());
        if study.fit_error > TOLERATED_FIT_ERROR {
            doubts.push(format!(
                "the parabolic free energies miss those of the database by up to {:.2} K of undercooling",
                study.fit_error
            ));
        }
    }
    doubts
}

/// Whether the flux `M ∂μ` would move solute through a uniform melt. A slope of χ does so only in proportion to μ.
fn drifts(melt: &Phase, temperature: &Temperature) -> bool {
    let range = temperature.span(0.0).map_or(0.0, |[least, greatest]| greatest - least);
    let change = |curve: &Curve| (curve.at(range) - curve.at(0.0)).abs();
    let chi = melt.susceptibility_at(temperature.at_top());
    let is_steep = |i: usize| melt.susceptibility[i].iter().any(|entry| change(entry) > TOLERATED_CHANGE * chi[i][i]);
    melt.composition.iter().any(|m| change(m) > 0.0) || (0..chi.len()).any(is_steep)
}
