//! The keys of a shallow-water config, and the states that they describe.

use sim_config::{All, At, Formula, Positive, Result, section, tagged};
use sim_core::{Expr, Vector};
use sim_models::{Boundaries, Expressions, vector_components};

section! {
    /// Water that is much shallower than its waves are long, over a bed that may fall dry.
    pub struct Keys {
        /// What happens at the ends of each axis.
        pub boundary: At<Boundaries<SideKind>>,
        /// The forces, the rain and the scheme.
        pub shallow_water: SchemeKeys = {},
    }
}

section! {
    /// The forces, the rain and the scheme.
    pub struct SchemeKeys {
        /// The acceleration of gravity.
        pub gravity: Positive = 9.81,
        /// How steep a slope the limiter allows, from 1 (the most diffusive) to 2.
        pub theta: At<f64> = 1.3,
        /// Water that is no deeper than this does not move. Keep it far below the depths of interest.
        pub dry_depth: Positive = 1e-6,
        /// Manning's coefficient of the bed's friction, in s/m^(1/3) if lengths are metres. It may vary with position.
        pub manning: Formula = 0,
        /// The depth that falls in a unit of time. It may vary with position and time.
        pub rain: Formula = 0,
    }
}

section! {
    /// The bed.
    pub struct BedKeys {
        /// The height of the bed.
        pub bed: Formula = 0,
    }
}

section! {
    /// The water. It is at rest along any axis that is not given.
    pub struct WaterKeys {
        /// The depth.
        pub depth: Option<Formula>,
        /// The height of the surface. The bed is dry where it is higher.
        pub surface: Option<Formula>,
        /// The velocity along x.
        pub velocity_x: Option<Formula>,
        /// The velocity along y.
        pub velocity_y: Option<Formula>,
        /// The depth times the velocity along x.
        pub discharge_x: Option<Formula>,
        /// The depth times the velocity along y.
        pub discharge_y: Option<Formula>,
    }
    one_of(depth | surface)
    at_most_one(velocity_x velocity_y | discharge_x discharge_y)
}

section! {
    /// A given discharge.
    pub struct DischargeKeys {
        /// The volume that comes in per time and per length of the side.
        pub value: Formula,
    }
}

section! {
    /// A given level.
    pub struct LevelKeys {
        /// The height of the surface on the side.
        pub surface: Formula,
    }
}

tagged! {
    /// A side of the grid.
    pub enum SideKind by "kind" {
        /// Waves leave. Where the bed slopes or has friction, the water beyond stays as it was at the start.
        Outflow = "outflow",
        /// A wall without friction.
        SlipWall = "slip_wall",
        /// Given water, evaluated at each ghost cell.
        Inflow(WaterKeys) = "inflow",
        /// A given discharge comes in, at the depth that the flow takes.
        Discharge(DischargeKeys) = "discharge",
        /// The surface has a given height, and water passes either way.
        Level(LevelKeys) = "level",
    }
}

impl SideKind {
    /// Whether the bed keeps its slope beyond the side. Otherwise it is mirrored.
    pub fn continues_the_bed(&self) -> bool {
        matches!(self, Self::Discharge(_) | Self::Level(_))
    }
}

impl WaterKeys {
    /// The depth over a bed, and then the discharge along each axis.
    pub fn state(
        &self,
        bed: Expr,
        dimensions: usize,
        expressions: &mut Expressions,
        lower: fn(&mut Expressions, &Formula) -> Result<Expr>,
    ) -> Result<Vec<Expr>> {
        let mut lower = |formula: &Formula| lower(expressions, formula);
        let level = self.depth.as_ref().or(self.surface.as_ref()).expect("one of the two is required");
        let (height, velocity, discharge) = (
            lower(level),
            vector_components([&self.velocity_x, &self.velocity_y], dimensions, &mut lower),
            vector_components([&self.discharge_x, &self.discharge_y], dimensions, &mut lower),
        )
            .all()?;
        // `max` gives its second operand on NaN, so this order lets a NaN be found.
        let depth = if self.depth.is_some() { height } else { Expr::from(0.0).max(height - bed) };
        if expressions.parameters().value_of(depth).is_some_and(|depth| depth < 0.0) {
            return Err(level.error("the depth cannot be negative").help("dry land has a depth of 0"));
        }
        Ok([depth].into_iter().chain(depth * Vector::from(velocity) + discharge).collect())
    }
}
