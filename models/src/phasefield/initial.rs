//! The first state: painted shapes that are then smoothed, expressions, or grains.

use sim_config::declare::TableReader;
use sim_config::{All, At, Config, Entries, Formula, Mistakes, Read, Schema, Value, section};
use sim_core::{Action, Expr, Field, Grid, Kernel, ProgramBuilder, Result, Simulation, along};

use super::alloy::Alloy;
use super::domain::Domain;
use super::grains::keys::MapKeys;
use super::grains::{Grains, Painting};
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
        /// In a polycrystal, the grains that the shapes are painted over.
        grain_map: Option<At<MapKeys>>,
    }
}

/// `shapes`, `grain_map`, and expressions under the names of datasets.
pub struct InitialKeys {
    pub(super) shapes: Option<Vec<At<ShapeKeys>>>,
    pub(super) grain_map: Option<At<MapKeys>>,
    fields: Entries<Formula>,
}

impl Read for InitialKeys {
    fn read(value: &Value, config: &Config) -> sim_config::Result<Self> {
        let mut reader = TableReader::open(Self::schema(), value, config)?;
        match (reader.key("shapes"), reader.key("grain_map"), reader.others()) {
            (Some(shapes), Some(grain_map), Some(fields)) => Ok(Self { shapes, grain_map, fields }),
            _ => Err(reader.mistakes.into_error()),
        }
    }

    fn schema() -> Schema {
        Schema::merge([ShapeList::schema(), Entries::<Formula>::schema()])
    }
}

/// How to make the first state.
pub(super) struct Start {
    paint: Paint,
    phi: Field,
    /// What follows the painting.
    actions: Vec<Action>,
}

enum Paint {
    /// The `background` gives φ by the expressions, or as pure melt for the shapes to be painted on.
    Phases { background: Kernel, shapes: Vec<Shape> },
    /// The ids go to a component, from which a kernel makes the others.
    Grains { painting: Box<Painting>, component: usize },
}

impl Start {
    pub fn of_phases(
        keys: &At<InitialKeys>,
        program: &mut ProgramBuilder,
        expressions: &mut Expressions,
        scheme: &Scheme,
        domain: &Domain,
        phi: Buffers,
    ) -> sim_config::Result<Self> {
        let (alloy, names) = (scheme.alloy, dataset_names(scheme.alloy));
        check_names(keys, &names, alloy.is_real())?;
        let shape = |keys| Shape::new(keys, alloy, program.grid(), domain.phi_boundary.periodic_axes());
        let shapes = keys.shapes.as_ref().map(|shapes| Mistakes::collect(shapes.iter().map(shape))).transpose();
        let (mu, phi_values, shapes) =
            (first_mu(keys, expressions, scheme), given(keys, &names[0], expressions), shapes).all()?;

        let phi_values = phi_values.into_iter().collect::<Option<Vec<Expr>>>();
        let mut actions = if phi_values.is_some() { Vec::new() } else { smoothing(program, phi) };
        let melt = || Alloy::pure(alloy.melt(), phi.now).into_iter().map(Expr::from).collect();
        let background = program.kernel("initial").store(phi.now, &phi_values.unwrap_or_else(melt)).auxiliary().add();
        actions.push(Action::Launch(program.kernel("initial").store(scheme.mu, &mu).auxiliary().add()));
        Ok(Self { paint: Paint::Phases { background, shapes: shapes.unwrap_or_default() }, phi: phi.now, actions })
    }

    /// Takes the painting from `grains`.
    pub fn of_grains(
        keys: &At<InitialKeys>,
        program: &mut ProgramBuilder,
        expressions: &mut Expressions,
        scheme: &Scheme,
        grains: &mut Grains,
        phi: Field,
    ) -> sim_config::Result<Self> {
        let ([_, mu, c], component) = (dataset_names(scheme.alloy), grains.slots.first_id());
        check_known(keys, [&[], &mu, &c])?;
        let (mu, id) = (first_mu(keys, expressions, scheme)?, phi.get(component));
        let kernel = program.kernel("initial").store(phi, &grains.slots.write(&grains.slots.pure(id))).auxiliary();
        let problem = "there is no melt, and neither `initial.shapes` nor `initial.grain_map` puts a grain";
        let mut actions = vec![Action::Launch(kernel.require(id.gt(0.0) | scheme.alloy.has_melt, problem).add())];
        if !mu.is_empty() {
            actions.push(Action::Launch(program.kernel("initial").store(scheme.mu, &mu).auxiliary().add()));
        }
        let painting = Box::new(grains.painting.take().expect("these keys have been read into one"));
        Ok(Self { paint: Paint::Grains { painting, component }, phi, actions })
    }

    /// Reads all of the files that it paints from.
    pub fn check(&self, grid: &Grid) -> sim_config::Result<()> {
        if let Paint::Grains { painting, .. } = &self.paint { painting.check(grid) } else { Ok(()) }
    }

    pub fn apply(&self, simulation: &mut Simulation, alloy: &Alloy) -> Result<()> {
        match &self.paint {
            Paint::Grains { painting, component } => painting.apply(simulation, self.phi, *component)?,
            Paint::Phases { background, shapes } => {
                simulation.run(&[Action::Launch(*background)])?;
                let cells = Shape::hull(shapes).map(|hull| hull.intersection(&simulation.grid().part()));
                if let Some(cells) = cells.filter(|cells| !cells.is_empty()) {
                    simulation.paint(self.phi, cells, |cell, phi| {
                        phi[alloy.melt()] = 1.0;
                        shapes.iter().for_each(|shape| shape.paint(cell, phi));
                    })?;
                }
            }
        }
        simulation.run(&self.actions)
    }
}

/// The expression for each of some datasets, where there is one.
fn given(keys: &InitialKeys, names: &[String], expressions: &mut Expressions) -> sim_config::Result<Vec<Option<Expr>>> {
    let value = |name: &String| keys.fields.get(name).map(|formula| expressions.initial(formula)).transpose();
    Mistakes::collect(names.iter().map(value))
}

fn first_mu(keys: &InitialKeys, expressions: &mut Expressions, scheme: &Scheme) -> sim_config::Result<Vec<Expr>> {
    let [_, mu, c] = dataset_names(scheme.alloy);
    let (mu, concentrations) = (given(keys, &mu, expressions), given(keys, &c, expressions)).all()?;
    Ok(mu.into_iter().zip(scheme.first_mu(&concentrations)).map(|(given, natural)| given.unwrap_or(natural)).collect())
}

/// Each expression must be for one of these datasets, and not for what another key gives.
fn check_known(keys: &InitialKeys, [phi, mu, c]: [&[String]; 3]) -> sim_config::Result<()> {
    let (fields, is_given) = ([phi, mu, c].concat(), |name: &String| keys.fields.get(name).is_some());
    Mistakes::collect(keys.fields.0.iter().map(|(name, _)| {
        if !fields.contains(name) {
            let known = ["shapes", "grain_map", "file", "frame"].into_iter().chain(fields.iter().map(String::as_str));
            return Err(name.error(format!("unknown key `initial.{}`", name.value)).suggest(name, known));
        }
        if keys.shapes.is_some() && phi.contains(name) {
            return Err(name.error(format!("`shapes` already gives `{}`", name.value)).help("remove one of them"));
        }
        if c.contains(name) && mu.iter().any(is_given) {
            return Err(name.error("give either concentrations or chemical potentials, not both"));
        }
        Ok(())
    }))
    .map(drop)
}

/// φ comes from shapes or is given in full, and then so must μ be, unless c or a database stands in for it.
fn check_names(keys: &At<InitialKeys>, [phi, mu, c]: &[Vec<String>; 3], is_real: bool) -> sim_config::Result<()> {
    check_known(keys, [phi, mu, c])?;
    let is_given = |name: &String| keys.fields.get(name).is_some();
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

/// The kernel that finds a state which the equations cannot start from. It also sums up the grains of each phase.
pub(super) fn record_check(program: &mut ProgramBuilder, phi: Field, mu: Field, grains: Option<&Grains>) -> Kernel {
    let named = |field: Field| program.component_names(field).iter().cloned().zip(field.all()).collect::<Vec<_>>();
    let (mut fractions, cell) = (named(phi), grains.map(|grains| grains.slots.read(phi, [0; 3])));
    fractions.retain(|(_, phi)| cell.as_ref().is_none_or(|cell| cell.fractions.contains(phi) || cell.melt == *phi));
    let in_range = |phi: Expr| phi.ge(-SIMPLEX_TOLERANCE) & phi.le(1.0 + SIMPLEX_TOLERANCE);
    let sum: Expr = fractions.iter().map(|&(_, phi)| phi).sum();
    let checks = (fractions.into_iter().map(|(name, phi)| (in_range(phi), format!("`{name}` is not between 0 and 1"))))
        .chain([((sum - 1.0).abs().le(SIMPLEX_TOLERANCE), "the phase fractions do not add up to 1".into())])
        .chain(grains.iter().flat_map(|grains| grains.checks(phi)))
        .chain(named(mu).into_iter().map(|(name, mu)| (mu.is_finite(), format!("`{name}` is not finite"))));
    let kernel =
        checks.fold(program.kernel("check").auxiliary(), |kernel, (holds, problem)| kernel.require(holds, problem));
    match grains.zip(cell).filter(|(grains, _)| grains.slots.stores_sums()) {
        Some((grains, cell)) => kernel.store(phi, &grains.slots.write(&cell)).add(),
        None => kernel.add(),
    }
}
