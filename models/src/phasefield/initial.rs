//! The first state: painted shapes that are then smoothed, or expressions.

use sim_config::declare::TableReader;
use sim_config::{All, At, Config, Entries, Formula, Mistakes, Read, Schema, Value, section};
use sim_core::{Action, Expr, Field, Kernel, ProgramBuilder, Result, Simulation, along};

use super::alloy::Alloy;
use super::domain::Domain;
use super::keys::ShapeKeys;
use super::scheme::Scheme;
use super::shapes::Shape;
use super::{Buffers, dataset_names};
use crate::Expressions;

/// The width in cells of the three-tap Gaussian that smooths shapes, and how often it is applied.
const SMOOTHING_WIDTH: f64 = 0.4;
const SMOOTHING_PASSES: usize = 5;
/// How far a given φ may be off the simplex. It allows for single precision.
const SIMPLEX_TOLERANCE: f64 = 1e-5;

section! {
    struct ShapeList {
        /// Regions of solid, painted in order over the melt and then smoothed. Other keys give `phi_<phase>`,
        /// `mu_<component>` or `c_<component>` by an expression.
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
    /// Gives φ by the expressions, or as pure melt for the shapes to be painted on.
    background: Kernel,
    shapes: Vec<Shape>,
    phi: Field,
    actions: Vec<Action>,
}

impl Start {
    pub fn new(
        keys: &At<InitialKeys>,
        program: &mut ProgramBuilder,
        expressions: &mut Expressions,
        scheme: &Scheme,
        domain: &Domain,
        phi: Buffers,
    ) -> sim_config::Result<Self> {
        let (alloy, names) = (scheme.alloy, dataset_names(scheme.alloy));
        check_names(keys, &names, alloy.is_real())?;
        let given = names.map(|names| {
            let value = |name: &String| keys.fields.get(name).map(|formula| expressions.initial(formula)).transpose();
            Mistakes::collect(names.iter().map(value))
        });
        let shape = |keys| Shape::new(keys, alloy, program.grid(), domain.phi_boundary.periodic_axes());
        let shapes = keys.shapes.as_ref().map(|shapes| Mistakes::collect(shapes.iter().map(shape))).transpose();
        let [phi_values, mu_values, concentrations]: [sim_config::Result<Vec<_>>; 3] = given;
        let (mu_values, concentrations, phi_values, shapes) = (mu_values, concentrations, phi_values, shapes).all()?;

        let phi_values = phi_values.into_iter().collect::<Option<Vec<Expr>>>();
        let mut actions = if phi_values.is_some() { Vec::new() } else { smoothing(program, phi) };
        let melt = || (0..phi.now.components()).map(|phase| f64::from(phase == alloy.melt()).into()).collect();
        let background = program.kernel("initial").store(phi.now, &phi_values.unwrap_or_else(melt)).auxiliary().add();
        let natural = scheme.first_mu(&concentrations);
        let mu: Vec<Expr> =
            mu_values.into_iter().zip(natural).map(|(given, natural)| given.unwrap_or(natural)).collect();
        actions.push(Action::Launch(program.kernel("initial").store(scheme.mu, &mu).auxiliary().add()));
        Ok(Self { background, shapes: shapes.unwrap_or_default(), phi: phi.now, actions })
    }

    pub fn apply(&self, simulation: &mut Simulation, alloy: &Alloy) -> Result<()> {
        simulation.run(&[Action::Launch(self.background)])?;
        let cells = Shape::hull(&self.shapes).map(|hull| hull.intersection(&simulation.grid().part()));
        if let Some(cells) = cells.filter(|cells| !cells.is_empty()) {
            simulation.paint(self.phi, cells, |cell, phi| {
                phi[alloy.melt()] = 1.0;
                self.shapes.iter().for_each(|shape| shape.paint(cell, phi));
            })?;
        }
        simulation.run(&self.actions)
    }
}

/// φ comes from shapes or is given in full, and then so must μ be, unless c or a database stands in for it.
fn check_names(keys: &At<InitialKeys>, [phi, mu, c]: &[Vec<String>; 3], is_real: bool) -> sim_config::Result<()> {
    let (fields, is_given) = ([&phi[..], mu, c].concat(), |name: &String| keys.fields.get(name).is_some());
    Mistakes::collect(keys.fields.0.iter().map(|(name, _)| {
        if !fields.contains(name) {
            let known = ["shapes", "file", "frame"].into_iter().chain(fields.iter().map(String::as_str));
            return Err(name.error(format!("unknown key `initial.{}`", name.value)).suggest(name, known));
        }
        if keys.shapes.is_some() && phi.contains(name) {
            return Err(name.error(format!("`shapes` already gives `{}`", name.value)).help("remove one of them"));
        }
        if c.contains(name) && mu.iter().any(is_given) {
            return Err(name.error("give either concentrations or chemical potentials, not both"));
        }
        Ok(())
    }))?;
    let needs_mu = !is_real && !c.iter().any(is_given);
    let missing: Vec<_> = phi.iter().chain(mu.iter().filter(|_| needs_mu)).filter(|name| !is_given(name)).collect();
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
