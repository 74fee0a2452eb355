//! The keys that give a state of the gas: in `[initial]`, and on the sides.

use sim_config::declare::TableReader;
use sim_config::{All, At, Config, Entries, Formula, Name, Read, Result, Schema, Value, section, tagged};

section! {
    /// A state of the gas. It is at rest along any axis that is not given. A tracer's name gives its mass fraction,
    /// which is otherwise zero.
    pub struct GasKeys {
        /// The mass per volume.
        pub density: Formula,
        /// The velocity along x.
        pub velocity_x: Option<Formula>,
        /// The velocity along y.
        pub velocity_y: Option<Formula>,
        /// The velocity along z.
        pub velocity_z: Option<Formula>,
        /// The momentum per volume along x.
        pub momentum_x: Option<Formula>,
        /// The momentum per volume along y.
        pub momentum_y: Option<Formula>,
        /// The momentum per volume along z.
        pub momentum_z: Option<Formula>,
        /// The pressure.
        pub pressure: Option<Formula>,
        /// The internal and kinetic energy per volume.
        pub energy: Option<Formula>,
    }
    at_most_one(pressure | energy)
    at_most_one(velocity_x velocity_y velocity_z | momentum_x momentum_y momentum_z)
}

/// The gas and its tracers. Only an inflow may leave out both the pressure and the energy.
pub struct StateKeys<const IS_INFLOW: bool = false> {
    pub gas: GasKeys,
    pub tracers: Entries<Formula>,
}

impl<const IS_INFLOW: bool> Read for StateKeys<IS_INFLOW> {
    fn read(value: &Value, config: &Config) -> Result<Self> {
        let mut reader = TableReader::open(Self::schema(), value, config)?;
        // A malformed list is reported where `[euler]` is read.
        let names = config.get("euler.tracers").and_then(|names| Vec::<String>::read(names, config).ok());
        let tracers = reader.others_among(&names.unwrap_or_default(), IS_INFLOW.then_some("kind"));
        let (gas, ()) = (GasKeys::read(value, config), reader.mistakes.finish()).all()?;
        Ok(Self { gas, tracers: tracers.expect("there was no mistake") })
    }

    fn schema() -> Schema {
        let mut table = Schema::merge([GasKeys::schema(), Entries::<Formula>::schema()]).into_table();
        table.rivals[0].required = !IS_INFLOW;
        Schema::Table(table)
    }
}

tagged! {
    /// A side of the grid.
    pub enum SideKind by "kind" {
        /// Waves leave. Where the section changes, the gas beyond stays as it was at the start, unless a pressure is
        /// given.
        Outflow(OutflowKeys) = "outflow",
        /// A wall without friction.
        SlipWall(SlipWallKeys) = "slip_wall",
        /// A wall to which the gas sticks.
        NoSlipWall(NoSlipWallKeys) = "no_slip_wall",
        /// A given state, evaluated at each ghost cell. Without a pressure or an energy, it has the pressure of the
        /// nearest cell.
        Inflow(StateKeys<true>) = "inflow",
    }
}

section! {
    /// An outflow.
    pub struct OutflowKeys {
        /// The back pressure, which holds where the gas leaves more slowly than sound.
        pub pressure: Option<Formula>,
    }
}

section! {
    /// A wall without friction.
    pub struct SlipWallKeys {
        /// Adds the force on the wall to the diagnostics. Walls of one name count together.
        pub name: Option<At<Name>>,
    }
}

section! {
    /// A wall to which the gas sticks. The part of its velocity along its normal is left out.
    pub struct NoSlipWallKeys {
        /// Adds the force on the wall, and the heat that it takes, to the diagnostics. Walls of one name count
        /// together.
        pub name: Option<At<Name>>,
        /// Its velocity along x.
        pub velocity_x: Option<Formula>,
        /// Its velocity along y.
        pub velocity_y: Option<Formula>,
        /// Its velocity along z.
        pub velocity_z: Option<Formula>,
        /// Its temperature. Without one it is adiabatic.
        pub temperature: Option<Formula>,
    }
}
