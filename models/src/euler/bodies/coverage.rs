//! Refuses bodies that the grid cannot show.

use sim_config::{Error, Mistakes, Place, Result};
use sim_core::{Action, Expr, Kernel};
use sim_core::{Grid, ProgramBuilder, Reduce, Reduction, Simulation};

use super::Body;
use crate::Parameters;
use crate::euler::refusal;
use crate::euler::survey::{evaluate_in, sample};

/// The operations that `sim check` may spend on looking for a cell inside a body, or outside.
const SEARCH_BUDGET: usize = 1 << 24;

impl Body {
    /// What is wrong with a body whose distance runs from `least` to `most` in the cells.
    fn objection(&self, least: f64, most: f64) -> Option<Error> {
        let error = |cause: &str| self.place.error(format!("the body `{}` {cause}", self.name.0));
        if !(least.is_finite() && most.is_finite()) {
            Some(error("has a distance that is not a finite number in some cell"))
        } else if least > 0.0 {
            Some(error("covers no cell").help("its distance must be negative inside, and it should be two cells thick"))
        } else if most <= 0.0 {
            Some(error("covers every cell").help("its distance must be positive in the gas"))
        } else {
            None
        }
    }

    /// Looks on the host, as far as that is quick and needs no file.
    pub(super) fn check_early(&self, grid: &Grid, parameters: &Parameters) -> Result<()> {
        let (function, whole) = (parameters.on_host(&[self.distance]), grid.whole());
        if function.loads() > 0 || whole.len().saturating_mul(function.cost()) > SEARCH_BUDGET {
            return Ok(());
        }
        let (mut least, mut most) = (f64::INFINITY, f64::NEG_INFINITY);
        for cell in sample(grid).chain((0..whole.len()).map(|index| whole.cell(index))) {
            let distance = evaluate_in(&function, cell)[0];
            if !distance.is_finite() {
                (least, most) = (distance, distance);
                break;
            }
            (least, most) = (least.min(distance), most.max(distance));
            if least <= 0.0 && most > 0.0 {
                break;
            }
        }
        self.objection(least, most).map_or(Ok(()), Err)
    }
}

/// The same in all cells, and what only the bodies together can get wrong.
pub(super) struct Coverage {
    place: Place,
    /// Each body's least and greatest distance, and last whether any cell holds gas.
    extremes: Reduction,
    ghosts: Kernel,
}

impl Coverage {
    /// `read` are the stored values that the fluxes of a cell read.
    pub fn new(program: &mut ProgramBuilder, bodies: &[Body], place: &Place, is_solid: Expr, read: &[Expr]) -> Self {
        let extremes = bodies.iter().flat_map(|body| [Reduce::Min(body.distance), Reduce::Max(body.distance)]);
        let items: Vec<_> = extremes.chain([Reduce::Max(is_solid.select(0.0, 1.0))]).collect();
        let is_finite = Expr::all(read.iter().map(|value| value.is_finite()));
        Self {
            place: place.clone(),
            extremes: program.reduction("body_extents", &items),
            ghosts: program.kernel("check_bodies").require(is_finite, "a distance is not finite").auxiliary().add(),
        }
    }

    pub fn check(&self, simulation: &mut Simulation, bodies: &[Body]) -> sim_core::Result<()> {
        let extremes = simulation.reduce(self.extremes)?;
        let objections =
            bodies.iter().zip(extremes.chunks(2)).filter_map(|(body, ends)| body.objection(ends[0], ends[1]));
        Mistakes::refuse(objections).map_err(refusal)?;
        simulation.run(&[Action::Launch(self.ghosts)])?;
        let error = match simulation.take_fault()? {
            Some(fault) => self
                .place
                .error(format!("the distance of a body is not a finite number beside cell {:?}", fault.cell))
                .note("it is needed up to three cells beyond each side"),
            None if extremes.last() == Some(&0.0) => self.place.error("together the bodies cover every cell"),
            None => return Ok(()),
        };
        Err(refusal(error))
    }
}
