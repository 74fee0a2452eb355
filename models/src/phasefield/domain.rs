//! What the model asks of the grid and its boundaries.

use sim_config::{All, At, Config, Result};
use sim_core::{Boundary, Expr, GhostRule, Grid, Side};

use super::alloy::Alloy;
use super::keys::{AlloyKeys, SideKind};
use super::temperature::Temperature;
use crate::{Setup, Sides};

/// The boundaries of a grid that suits the model.
pub(super) struct Domain {
    pub phi_boundary: Boundary,
    pub mu_boundary: Boundary,
    /// Insulated wherever it is not periodic.
    pub heat_boundary: Boundary,
}

impl Domain {
    pub fn new(
        config: &Config,
        setup: &Setup,
        keys: &AlloyKeys,
        alloy: &Alloy,
        temperature: &Temperature,
        sides: &Sides<SideKind>,
    ) -> Result<Self> {
        let (grid, growth_axis) = (&setup.grid, setup.grid.dimensions() - 1);
        let boundary = |reservoir: GhostRule| {
            sides.boundary(|kind: &At<&SideKind>, axis, side| match kind.value {
                SideKind::NoFlux => Ok(GhostRule::nearest()),
                SideKind::Melt if !alloy.has_melt => Err(kind.error("a reservoir of melt needs `phasefield.melt`")),
                SideKind::Melt if (axis, side) == (growth_axis, Side::Upper) => Ok(reservoir.clone()),
                SideKind::Melt => Err(kind
                    .error("`melt` can only be the upper end of the last axis")
                    .help(format!("write {} = [\"no_flux\", \"melt\"]", ["x", "y", "z"][growth_axis]))),
            })
        };
        let melt = alloy.melt();
        let pure_melt =
            GhostRule::new(move |ghost| Alloy::pure(melt, ghost.field).into_iter().map(Expr::from).collect());
        let far = GhostRule::given(alloy.mu_far.iter().copied().map(Expr::from).collect());
        let growth = if sides.is_periodic(growth_axis) { check_periodic_growth(keys, temperature) } else { Ok(()) };
        let (phi_boundary, (), ()) = (boundary(pure_melt), growth, check_spacing(config, grid)).all()?;
        let heat_boundary = sides.boundary(|_, _, _| Ok(GhostRule::nearest()))?;
        Ok(Self { phi_boundary, mu_boundary: boundary(far)?, heat_boundary })
    }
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

fn check_periodic_growth(keys: &AlloyKeys, temperature: &Temperature) -> Result<()> {
    let remedy = "give the last axis the boundaries [\"no_flux\", \"melt\"]";
    if let Some(window) = &keys.window {
        return Err(window.error("a window cannot move along a periodic axis").help(remedy));
    }
    if temperature.pulled.is_some_and(|pulled| pulled.gradient != 0.0) {
        return Err(keys.temperature.error("the temperature cannot rise along a periodic axis").help(remedy));
    }
    Ok(())
}
