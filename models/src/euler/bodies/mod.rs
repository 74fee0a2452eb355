//! Bodies at rest inside the grid. They close faces, wholly or in part, and every cell keeps its whole volume.

mod coverage;
mod shares;

use sim_config::{At, Mistakes, Name, Place, Result};
use sim_core::expr::Type;
use sim_core::{Action, Expr, Field, Kernel, ProgramBuilder, Region, Simulation, Vector, along, when};

use super::gas::{Gas, velocity};
use super::geometry::Geometry;
use super::keys::BodyKeys;
use super::scheme::Direction;
use crate::Expressions;
use coverage::Coverage;

const MOST_BODIES: usize = 256;

pub(super) struct Body {
    pub name: At<Name>,
    /// Where its distance is given.
    place: Place,
    /// In f64, and wrapped on periodic axes.
    distance: Expr,
    /// Zero if it is adiabatic.
    temperature: f64,
}

pub(super) struct Bodies {
    pub list: Vec<Body>,
    dimensions: usize,
    shape: Shape,
    /// The position in the list of the body that is nearest to the current cell.
    pub nearest: Expr,
    /// That body's temperature.
    temperature: Expr,
    paint: Kernel,
    coverage: Option<Coverage>,
}

enum Shape {
    /// The least distance, if the gas sticks to the bodies.
    NoSlip(Field),
    /// Or else the open share of each cell's lower faces.
    Slip(Field),
}

impl Body {
    fn new(keys: &BodyKeys, expressions: &mut Expressions, geometry: &Geometry, is_viscous: bool) -> Result<Self> {
        if let Some(temperature) = keys.temperature.as_ref().filter(|_| !is_viscous) {
            return Err(temperature
                .error("a body's `temperature` has no effect without a viscosity")
                .help("give `euler.viscosity`, or remove it"));
        }
        let body = Self {
            name: keys.name.clone(),
            place: keys.distance.place().clone(),
            distance: geometry.wrapped(expressions.steady(&keys.distance)?).cast(Type::F64),
            temperature: keys.temperature.as_ref().map_or(0.0, |temperature| temperature.0),
        };
        body.check_early(geometry.grid(), expressions.parameters()).map(|()| body)
    }
}

impl Bodies {
    /// `keys` must not be empty.
    pub fn new(
        keys: &At<Vec<BodyKeys>>,
        expressions: &mut Expressions,
        geometry: &Geometry,
        program: &mut ProgramBuilder,
        is_viscous: bool,
    ) -> Result<Self> {
        if let Some(body) = keys.get(MOST_BODIES) {
            return Err(body.name.error(format!("there are more bodies than the limit of {MOST_BODIES}")));
        }
        let list = Mistakes::collect(keys.iter().map(|keys| Body::new(keys, expressions, geometry, is_viscous)))?;
        let described = list.iter().enumerate();
        let described = described.map(|(index, body)| [body.distance, (index as f64).into(), body.temperature.into()]);
        let nearer = |best: [Expr; 3], next: [Expr; 3]| {
            // A distance that is not a number must not go unseen.
            let is_nearer = next[0].lt(best[0]) | !next[0].is_finite();
            [0, 1, 2].map(|part| is_nearer.select(next[part], best[part]))
        };
        let [distance, nearest, temperature] = described.reduce(nearer).expect("there is a body");

        let (dimensions, mut stores) = (geometry.grid().dimensions(), Vec::new());
        let mut keep = |name: &str, values: Vec<Expr>| {
            stores.push((program.field(name, vec![name; values.len()]), values));
            stores[stores.len() - 1].0
        };
        let shape = match is_viscous {
            true => Shape::NoSlip(keep("distance", vec![distance])),
            false => {
                let shares = (0..dimensions).map(|axis| shares::open_share(distance, axis, dimensions));
                Shape::Slip(keep("open_share", shares.collect()))
            }
        };
        // Without friction only the forces ask for the nearest body, and only in the current cell.
        let is_kept = |value: Expr| is_viscous && value.as_constant().is_none();
        let [nearest, temperature] = [("nearest_body", nearest), ("body_temperature", temperature)]
            .map(|(name, value)| if is_kept(value) { keep(name, vec![value]).get(0) } else { value });
        let kernel = program.kernel("bodies").margin(3).auxiliary();
        let paint = stores.iter().fold(kernel, |kernel, (field, values)| kernel.store(*field, values)).add();

        let mut bodies = Self { list, dimensions, shape, nearest, temperature, paint, coverage: None };
        bodies.coverage = Some(Coverage::new(program, &bodies.list, &keys.place, bodies.is_solid(), &bodies.read()));
        Ok(bodies)
    }

    /// Computes the shape, and refuses it if it leaves no gas, or leaves out a body.
    pub fn set_up(&self, simulation: &mut Simulation) -> sim_core::Result<()> {
        simulation.run(&[Action::Launch(self.paint)])?;
        self.coverage.iter().try_for_each(|coverage| coverage.check(simulation, &self.list))
    }

    /// The values of the shape that the fluxes of the current cell read.
    fn read(&self) -> Vec<Expr> {
        let lines = |first: i32| (0..self.dimensions).flat_map(move |axis| (first..=3).map(move |cells| (axis, cells)));
        match self.shape {
            Shape::Slip(shares) => lines(-2).map(|(axis, cells)| shares.at(axis, along(axis, cells))).collect(),
            Shape::NoSlip(distance) => {
                let around = Region::of_size([1; 3]).grown([0, 1, 2].map(|axis| usize::from(axis < self.dimensions)));
                let around = (0..around.len()).map(|index| around.cell(index).map(|cells| cells as i32));
                lines(-3).map(|(axis, cells)| along(axis, cells)).chain(around).map(|at| distance.at(0, at)).collect()
            }
        }
    }

    /// The least distance in the current cell. Only no-slip bodies keep it.
    pub fn distance(&self) -> Expr {
        let Shape::NoSlip(distance) = self.shape else { unreachable!("only viscous fluxes ask for the distance") };
        distance.get(0)
    }

    /// Whether the current cell's centre lies outside all no-slip bodies.
    pub fn is_outside(&self) -> Expr {
        self.distance().gt(0.0)
    }

    /// The temperature of the no-slip body that closes the current cell's lower face, or zero if that is adiabatic.
    pub fn wall_temperature(&self, axis: usize) -> Expr {
        self.is_outside().select(self.temperature.shifted(along(axis, -1)), self.temperature)
    }

    /// The part of the current cell's lower face through which gas passes.
    pub fn open_share(&self, axis: usize) -> Expr {
        match self.shape {
            Shape::Slip(shares) => shares.get(axis),
            Shape::NoSlip(distance) => self.is_open(axis).select(1.0, 0.0).cast(distance.get(0).ty()),
        }
    }

    /// Whether there is any such part.
    pub fn is_open(&self, axis: usize) -> Expr {
        match self.shape {
            Shape::Slip(shares) => shares.get(axis).gt(0.0),
            Shape::NoSlip(_) => self.is_outside().shifted(along(axis, -1)) & self.is_outside(),
        }
    }

    /// Whether the six points of that face reach across a wall.
    pub fn is_near(&self, axis: usize) -> Expr {
        Expr::any((-2..=2).map(|cells| self.open_share(axis).shifted(along(axis, cells)).lt(0.5)))
    }

    /// A value on each face of the current cell, given that on a lower face.
    fn on_all_faces(&self, value: impl Fn(usize) -> Expr) -> impl Iterator<Item = Expr> {
        (0..self.dimensions).flat_map(move |axis| [value(axis), value(axis).shifted(along(axis, 1))])
    }

    /// Whether no gas passes any face of the current cell.
    pub fn is_solid(&self) -> Expr {
        !Expr::any(self.on_all_faces(|axis| self.is_open(axis)))
    }

    /// Whether the current cell holds both gas and a piece of a wall.
    pub fn is_at_wall(&self) -> Expr {
        Expr::any(self.on_all_faces(|axis| self.open_share(axis).lt(1.0))) & !self.is_solid()
    }

    /// The force of the current cell's gas on its piece of a wall, per volume and without friction.
    pub fn push(&self, gas: Gas, geometry: &Geometry, directions: &[Direction]) -> Vector {
        let closed = directions.iter().map(|direction| {
            let (axis, lower) = (direction.axis, direction.face_area() * (1.0 - self.open_share(direction.axis)));
            (Vector::from(Expr::all_shifted(&lower, along(axis, 1))) - lower) * geometry.inverse_volume(axis)
        });
        let (wall, state) =
            (closed.reduce(|sum, part| sum + part).expect("there is an axis"), directions[0].state.all());
        let (approach, squared_area) = (wall.dot(&velocity(&state)), wall.dot(&wall));
        let impact = squared_area.gt(0.0).select(state[0] * approach * approach.abs() / squared_area, 0.0);
        when(self.is_at_wall(), &(&wall * (gas.pressure(&state) + impact)), &wall.map(|_| 0.0.into())).into()
    }
}
