//! What each kind of side puts into the ghosts of the water and of the bed.

use sim_config::{Formula, Mistakes, Result};
use sim_core::{Boundary, Expr, Field, Ghost, GhostRule, Side, Vector};
use sim_models::{Expressions, Sides};

use super::keys::SideKind;
use super::scheme::{Inlet, Scheme, minmod};

/// The cells that a side's rule reads.
pub const DEPTH_READ: usize = 3;

/// The first cells inward from a ghost.
struct Shore<'a> {
    ghost: &'a Ghost,
    scheme: &'a Scheme,
}

/// `first` holds the water at the start of the run, if a side is an outflow.
pub fn water(
    sides: &Sides<SideKind>,
    expressions: &mut Expressions,
    scheme: &Scheme,
    first: Option<Field>,
) -> Result<Boundary> {
    sides.boundary(|kind, axis, _| match kind.value {
        SideKind::Outflow => {
            let first = first.expect("an outflow has the first state");
            Ok(rule(scheme, move |shore| shore.outflow(first)))
        }
        SideKind::SlipWall => Ok(GhostRule::new(move |ghost| {
            let mut image = ghost.mirrored();
            image[1 + axis] = -image[1 + axis];
            image
        })),
        SideKind::Inflow(water) => {
            let mut state =
                water.state(scheme.bed.get(0), scheme.grid.dimensions(), expressions, Expressions::value)?;
            state[0] = or_nan(state[0]);
            Ok(GhostRule::given(state))
        }
        SideKind::Discharge(keys) => {
            let discharge = inward_discharge(&keys.value, expressions)?;
            Ok(rule(scheme, move |shore| shore.discharge(shore.ghost.on_face(discharge))))
        }
        SideKind::Level(keys) => {
            let surface = expressions.value(&keys.surface)?;
            Ok(rule(scheme, move |shore| shore.level(shore.ghost.on_face(surface))))
        }
    })
}

pub fn bed(sides: &Sides<SideKind>, scheme: &Scheme) -> Result<Boundary> {
    sides.boundary(|kind, _, _| match kind.value.continues_the_bed() {
        true => Ok(rule(scheme, |shore| vec![shore.ghost_bed()])),
        false => Ok(GhostRule::mirrored()),
    })
}

/// The faces whose discharge is given.
pub fn inlets(sides: &Sides<SideKind>, expressions: &mut Expressions, scheme: &Scheme) -> Result<Vec<Inlet>> {
    let mut inlets = Vec::new();
    for (axis, side) in (0..3).flat_map(|axis| Side::BOTH.map(|side| (axis, side))) {
        let on_face = |value: Expr| value.with_index(axis, side_index(scheme, axis, side));
        for (kind, applies) in sides.kinds(axis, side).zip(sides.masks(axis, side)) {
            let SideKind::Discharge(keys) = kind.value else { continue };
            inlets.push(inward_discharge(&keys.value, expressions).map(|discharge| Inlet {
                axis,
                faces: scheme.grid.is_boundary_face(axis, side) & on_face(applies),
                flux: on_face(discharge) * f64::from(-side.outward()),
            }));
        }
    }
    Mistakes::collect(inlets)
}

fn side_index(scheme: &Scheme, axis: usize, side: Side) -> f64 {
    if side == Side::Lower { -0.5 } else { scheme.grid.cells()[axis] as f64 - 0.5 }
}

fn inward_discharge(formula: &Formula, expressions: &mut Expressions) -> Result<Expr> {
    match expressions.value(formula)? {
        discharge if expressions.parameters().value_of(discharge).is_some_and(|discharge| discharge < 0.0) => {
            Err(formula
                .error("the discharge counts inward, and cannot be negative")
                .help("a `level` side lets water out"))
        }
        discharge => Ok(or_nan(discharge)),
    }
}

/// No kernel can check a ghost, so a negative value becomes a NaN, which the next cell reports.
fn or_nan(value: Expr) -> Expr {
    value.lt(0.0).select(f64::NAN, value)
}

fn rule(scheme: &Scheme, values: impl Fn(&Shore) -> Vec<Expr> + Send + Sync + 'static) -> GhostRule {
    let scheme = scheme.clone();
    GhostRule::new(move |ghost| values(&Shore { ghost, scheme: &scheme }))
}

impl Shore<'_> {
    /// A value in the first cells. An axis that is shorter repeats its last.
    fn inward(&self, value: Expr) -> [Expr; DEPTH_READ] {
        let cells = self.scheme.grid.cells()[self.ghost.axis];
        std::array::from_fn(|cell| value.shifted(self.ghost.interior((cell + 1).min(cells) as i32)))
    }

    fn ghost_bed(&self) -> Expr {
        let [b0, b1, b2] = self.inward(self.scheme.bed.get(0));
        b0 + minmod(b0 - b1, b1 - b2) * f64::from(self.ghost.layer)
    }

    fn surfaces(&self) -> [Expr; DEPTH_READ] {
        self.inward(self.ghost.field.get(0) + self.scheme.bed.get(0))
    }

    /// Copying the nearest cell leaves the incoming wave free, and a slope or friction would feed it. So the ghost is
    /// drawn toward the first state as far as they act, unless the flow is faster than its waves.
    fn outflow(&self, first: Field) -> Vec<Expr> {
        let (scheme, water) = (self.scheme, Vector::from(self.ghost.nearest()));
        let (depth, velocity) = (water[0].max(scheme.dry_depth), scheme.velocity(&water));
        let ([b0, b1, _], [manning, ..]) = (self.inward(scheme.bed.get(0)), self.inward(scheme.manning));
        let friction_slope = manning.square() * velocity.dot(&velocity) / depth.powf(4.0 / 3.0);
        let drop = (b1 - b0).abs() + friction_slope * scheme.grid.spacing()[self.ghost.axis];
        let subcritical = (1.0 - velocity.dot(&velocity) / (depth * scheme.gravity)).max(0.0);
        let pull = (16.0 * drop / depth).min(1.0) * subcritical;
        (&water + pull * (Vector::from(first.all_at(self.ghost.interior(1))) - &water)).to_vec()
    }

    /// The surface goes on with its slope, but is at least at the critical depth.
    fn discharge(&self, discharge: Expr) -> Vec<Expr> {
        let is_dry = self.inward(self.ghost.field.get(0)).map(|depth| depth.le(self.scheme.dry_depth));
        let [w0, w1, w2] = self.surfaces();
        let rise = Expr::any(is_dry).select(0.0, minmod(w0 - w1, w1 - w2));
        let continued = is_dry[0].select(0.0, w0 + rise * f64::from(self.ghost.layer) - self.ghost_bed());
        let mut water = vec![0.0.into(); self.ghost.field.components()];
        water[0] = continued.max((discharge.square() / self.scheme.gravity).powf(1.0 / 3.0));
        water[1 + self.ghost.axis] = discharge * f64::from(-self.ghost.side.outward());
        water
    }

    /// The water comes in with the nearest cell's velocity, but no faster than its waves.
    fn level(&self, surface: Expr) -> Vec<Expr> {
        let [w0, w1, _] = self.surfaces();
        let rise = minmod((surface - w0) * 2.0, w0 - w1) * (f64::from(self.ghost.layer) - 0.5);
        let depth = Expr::from(0.0).max(surface + rise - self.ghost_bed());
        let (mut velocity, inward) =
            (self.scheme.velocity(&self.ghost.nearest()), f64::from(-self.ghost.side.outward()));
        velocity[self.ghost.axis] =
            (velocity[self.ghost.axis] * inward).min((depth * self.scheme.gravity).sqrt()) * inward;
        [depth].into_iter().chain(velocity * depth).collect()
    }
}
