//! The first state: painted shapes that are then smoothed, or expressions.

use sim_config::declare::TableReader;
use sim_config::{All, At, Config, Entries, Formula, Mistakes, Read, Schema, Value, section};
use sim_core::{Action, Expr, Field, Kernel, ProgramBuilder, Result, Simulation, along};

use super::Buffers;
use super::alloy::Alloy;
use super::domain::Domain;
use super::keys::ShapeKeys;
use super::shapes::Shape;
use crate::Expressions;

/// The width in cells of the three-tap Gaussian that smooths shapes, and how often it is applied.
const SMOOTHING_WIDTH: f64 = 0.4;
const SMOOTHING_PASSES: usize = 5;
/// How far a given φ may be off the simplex. It allows for single precision.
const SIMPLEX_TOLERANCE: f64 = 1e-5;

section! {
    struct ShapeList {
        /// Regions of solid, painted in order over the melt and then smoothed. Other keys give `phi_<phase>` or
        /// `mu_<component>` by an expression.
        shapes: Option<Vec<At<ShapeKeys>>>,
    }
}

/// `shapes`, and expressions under the names of datasets.
pub struct InitialKeys {
    shapes: Option<Vec<At<ShapeKeys>>>,
    fields: Entries<Formula>,
}

impl Read for InitialKeys {
    fn read(value: &Value, config: &Config) -> sim_config::Result<Self> {
        let mut reader = TableReader::open(Self::schema(), value, config)?;
        match (reader.key("shapes"), reader.others()) {
            (Some(shapes), Some(fields)) => Ok(Self { shapes, fields }),
            _ => Err(reader.mistakes.into_error()),
        }
    }

    fn schema() -> Schema {
        Schema::merge([ShapeList::schema(), Entries::<Formula>::schema()])
    }
}

/// How to make the first state.
pub(super) struct Start {
    /// Absent if expressions give φ.
    shapes: Option<Vec<Shape>>,
    phi: Field,
    actions: Vec<Action>,
}

impl Start {
    pub fn new(
        keys: &At<InitialKeys>,
        program: &mut ProgramBuilder,
        expressions: &mut Expressions,
        alloy: &Alloy,
        domain: &Domain,
        [phi, mu]: [Buffers; 2],
    ) -> sim_config::Result<Self> {
        let (phi_names, mu_names) =
            (program.component_names(phi.now).to_vec(), program.component_names(mu.now).to_vec());
        check_names(keys, &phi_names, &mu_names)?;
        let mut given = |name: &String| keys.fields.get(name).map(|formula| expressions.initial(formula));
        let far = mu_names.iter().zip(&alloy.mu_far).map(|(name, &far)| given(name).unwrap_or(Ok(far.into())));
        let mu_values: sim_config::Result<Vec<_>> = Mistakes::collect(far);
        let phi_values: sim_config::Result<Vec<_>> = Mistakes::collect(phi_names.iter().filter_map(given));
        let shape = |keys| Shape::new(keys, alloy, program.grid(), domain.phi_boundary.periodic_axes());
        let shapes = keys.shapes.as_ref().map(|shapes| Mistakes::collect(shapes.iter().map(shape))).transpose();
        let (mu_values, phi_values, shapes) = (mu_values, phi_values, shapes).all()?;

        let kernel = program.kernel("initial").store(mu.now, &mu_values).auxiliary();
        let actions = match shapes {
            Some(_) => [vec![Action::Launch(kernel.add())], smoothing(program, phi)].concat(),
            None => vec![Action::Launch(kernel.store(phi.now, &phi_values).add())],
        };
        Ok(Self { shapes, phi: phi.now, actions })
    }

    pub fn apply(&self, simulation: &mut Simulation, alloy: &Alloy) -> Result<()> {
        if let Some(shapes) = &self.shapes {
            let phase_at = |cell| shapes.iter().rev().find_map(|shape| shape.phase_at(cell)).unwrap_or(alloy.melt());
            simulation.paint(self.phi, simulation.grid().part(), |cell, phi| phi[phase_at(cell)] = 1.0)?;
        }
        simulation.run(&self.actions)
    }
}

/// With shapes only μ may be given. Without them, every field must be.
fn check_names(keys: &At<InitialKeys>, phi: &[String], mu: &[String]) -> sim_config::Result<()> {
    let fields = [phi, mu].concat();
    Mistakes::collect(keys.fields.0.iter().map(|(name, _)| {
        if !fields.contains(name) {
            let known = ["shapes", "file", "frame"].into_iter().chain(fields.iter().map(String::as_str));
            return Err(name.error(format!("unknown key `initial.{}`", name.value)).suggest(name, known));
        }
        if keys.shapes.is_some() && phi.contains(name) {
            return Err(name.error(format!("`shapes` already gives `{}`", name.value)).help("remove one of them"));
        }
        Ok(())
    }))?;
    let missing: Vec<_> = fields.iter().filter(|name| keys.fields.get(name).is_none()).collect();
    if keys.shapes.is_some() || missing.is_empty() {
        return Ok(());
    }
    Err(keys
        .error(format!("`initial` lacks {}", sim_config::listed(&missing, "and")))
        .help("give `shapes`, or `file`, or an expression for every field"))
}

fn smoothing(program: &mut ProgramBuilder, phi: Buffers) -> Vec<Action> {
    let tail = Expr::from(-0.5 / (SMOOTHING_WIDTH * SMOOTHING_WIDTH)).exp();
    let weight = tail / (tail * 2.0 + 1.0);
    let mut pass = Vec::new();
    for axis in 0..program.grid().dimensions() {
        let smooth = |phase| {
            let [below, own, above] = [-1, 0, 1].map(|cells| phi.now.at(phase, along(axis, cells)));
            own + weight * (above + below - own * 2.0)
        };
        let smoothed: Vec<Expr> = (0..phi.now.components()).map(smooth).collect();
        pass.push(Action::Launch(program.kernel("smoothing").store(phi.next, &smoothed).auxiliary().add()));
        pass.extend(phi.advance());
    }
    [vec![Action::Fill(phi.fill)], pass.repeat(SMOOTHING_PASSES)].concat()
}

/// The kernel that finds a state which the equations cannot start from.
pub(super) fn record_check(program: &mut ProgramBuilder, phi: Field, mu: Field) -> Kernel {
    let named = |field: Field| program.component_names(field).iter().cloned().zip(field.all()).collect::<Vec<_>>();
    let in_range = |phi: Expr| phi.ge(-SIMPLEX_TOLERANCE) & phi.le(1.0 + SIMPLEX_TOLERANCE);
    let sum: Expr = phi.all().into_iter().sum();
    let checks =
        (named(phi).into_iter().map(|(name, phi)| (in_range(phi), format!("`{name}` is not between 0 and 1"))))
            .chain([((sum - 1.0).abs().le(SIMPLEX_TOLERANCE), "the phase fractions do not add up to 1".into())])
            .chain(named(mu).into_iter().map(|(name, mu)| (mu.is_finite(), format!("`{name}` is not finite"))));
    checks.fold(program.kernel("check").auxiliary(), |kernel, (holds, problem)| kernel.require(holds, problem)).add()
}
