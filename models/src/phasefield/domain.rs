//! What the model asks of the grid, its boundaries and the time step.

use sim_config::{All, At, Config, Result};
use sim_core::{Boundary, Expr, GhostRule, Grid, Side};

use super::alloy::Alloy;
use super::keys::{AlloyKeys, SideKind};
use crate::{Setup, Sides};

/// The boundaries of a grid that suits the model.
pub(super) struct Domain {
    pub phi_boundary: Boundary,
    pub mu_boundary: Boundary,
}

impl Domain {
    pub fn new(
        config: &Config,
        setup: &Setup,
        keys: &AlloyKeys,
        alloy: &Alloy,
        sides: &Sides<SideKind>,
    ) -> Result<Self> {
        let (grid, growth_axis) = (&setup.grid, setup.grid.dimensions() - 1);
        let boundary = |in_reservoir: &[f64]| {
            sides.boundary(|kind: &At<&SideKind>, axis, side| match kind.value {
                SideKind::NoFlux => Ok(GhostRule::nearest()),
                SideKind::Melt if (axis, side) == (growth_axis, Side::Upper) => {
                    Ok(GhostRule::given(in_reservoir.iter().copied().map(Expr::from).collect()))
                }
                SideKind::Melt => Err(kind
                    .error("`melt` can only be the upper end of the last axis")
                    .help(format!("write {} = [\"no_flux\", \"melt\"]", ["x", "y", "z"][growth_axis]))),
            })
        };
        let growth = if sides.is_periodic(growth_axis) { check_periodic_growth(keys) } else { Ok(()) };
        let step = check_spacing(config, grid).and_then(|()| check_step(config, setup, alloy));
        let (phi_boundary, (), ()) = (boundary(&alloy.pure(alloy.melt())), growth, step).all()?;
        Ok(Self { phi_boundary, mu_boundary: boundary(&alloy.mu_far)? })
    }
}

/// Both halves of a step are explicit diffusions, and the faster one sets the bound.
pub(super) fn stable_step(alloy: &Alloy, grid: &Grid) -> f64 {
    grid.spacing()[0].powi(2) / (2.0 * grid.dimensions() as f64 * alloy.fastest_diffusion())
}

fn check_step(config: &Config, setup: &Setup, alloy: &Alloy) -> Result<()> {
    let bound = stable_step(alloy, &setup.grid);
    let Some(dt) = setup.dt.filter(|&dt| dt > bound * (1.0 + 1e-12)) else { return Ok(()) };
    let short = |value: f64| format!("{value:.3e}").parse::<f64>().unwrap_or(value);
    Err(config
        .error_at("time.dt", format!("`time.dt` is {dt:?}, which is above the stability bound of {:?}", short(bound)))
        .note("the bound is spacing² / (2 × axes × D), where D is the greatest `diffusivity` or `energy` / `tau`")
        .help(format!("stay about 20 % below it: dt = {:?}", short(0.8 * bound))))
}

fn check_spacing(config: &Config, grid: &Grid) -> Result<()> {
    let spacing = &grid.spacing()[..grid.dimensions()];
    if spacing.iter().all(|h| (h / spacing[0] - 1.0).abs() < 1e-12) {
        return Ok(());
    }
    Err(config
        .error_at("grid.spacing", format!("the model needs one spacing on all axes, but they have {spacing:?}"))
        .help("give `grid.spacing` as one number"))
}

fn check_periodic_growth(keys: &AlloyKeys) -> Result<()> {
    let remedy = "give the last axis the boundaries [\"no_flux\", \"melt\"]";
    if let Some(window) = &keys.window {
        return Err(window.error("a window cannot move along a periodic axis").help(remedy));
    }
    if keys.temperature.gradient.value != 0.0 {
        return Err(keys.temperature.gradient.error("the temperature cannot rise along a periodic axis").help(remedy));
    }
    Ok(())
}
