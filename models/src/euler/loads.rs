//! The force on each body and named wall, and the energy that it takes in unit time.

use sim_config::{At, Mistakes, Name};
use sim_core::expr::Type;
use sim_core::{Expr, Param, ProgramBuilder, Reduce, Reduction, Region, Result, Side, Simulation, Vector, along, when};

use super::bodies::Bodies;
use super::boundary::NamedWall;
use super::fluxes::Fluxes;
use super::gas::vector_names;

pub(super) struct Loads {
    /// Those of the bodies, and then those of the walls.
    names: Vec<String>,
    /// One reduction serves all bodies: the parameter chooses.
    bodies: Option<(Reduction, Param, usize)>,
    stretches: Vec<Stretch>,
    dimensions: usize,
}

/// A part of a named wall that lies on one side.
struct Stretch {
    /// Its position among the names.
    owner: usize,
    cells: Region,
    /// With an absolute and with a scaled `epsilon`, as far as they are needed.
    reductions: [Option<Reduction>; 2],
}

impl Loads {
    pub fn new(program: &mut ProgramBuilder, fluxes: Fluxes, scalings: &[bool]) -> sim_config::Result<Self> {
        let of_bodies: Vec<_> = fluxes.bodies.iter().flat_map(|bodies| &bodies.list).map(|body| &body.name).collect();
        let is_repeated = |name: &At<Name>, earlier: usize| of_bodies[..earlier].iter().any(|body| body.0 == name.0);
        let of_walls = fluxes.sides.named.iter().map(|wall| (of_bodies.len(), &wall.name));
        let repeated = of_bodies.iter().copied().enumerate().chain(of_walls).filter(|&(n, name)| is_repeated(name, n));
        Mistakes::refuse(repeated.map(|(_, name)| {
            name.error(format!("there is already a body named `{}`", name.0)).help("choose another name")
        }))?;

        let mut names: Vec<String> = of_bodies.iter().map(|name| name.to_string()).collect();
        let bodies = fluxes.bodies.map(|bodies| {
            let chosen = program.param();
            (integrals(program, &fluxes, &on_body(&fluxes, bodies, chosen.expr())), chosen, bodies.list.len())
        });
        let mut stretch = |wall: &NamedWall| {
            let owner = names.iter().position(|name| *name == wall.name.0).unwrap_or(names.len());
            names.extend((owner == names.len()).then(|| wall.name.to_string()));
            let whole = program.grid().whole();
            let layer = if wall.side == Side::Lower { 0 } else { whole.upper[wall.axis] - 1 };
            let reductions = [false, true].map(|is_scaled| {
                scalings
                    .contains(&is_scaled)
                    .then(|| integrals(program, &fluxes, &on_wall(&fluxes.scaled(is_scaled), wall)))
            });
            Stretch { owner, cells: whole.with_range(wall.axis, layer..layer + 1), reductions }
        };
        let stretches = fluxes.sides.named.iter().map(&mut stretch).collect();
        Ok(Self { names, bodies, stretches, dimensions: fluxes.geometry.grid().dimensions() })
    }

    pub fn names(&self) -> Vec<String> {
        let kinds = [vector_names("force", self.dimensions), vec!["heat".into()]].concat();
        self.names.iter().flat_map(|name| kinds.iter().map(move |kind| format!("{kind}_{name}"))).collect()
    }

    /// The ghosts must be filled.
    pub fn evaluate(&self, simulation: &mut Simulation, is_scaled: bool) -> Result<Vec<f64>> {
        let mut loads = vec![vec![0.0; self.dimensions + 1]; self.names.len()];
        if let Some((reduction, chosen, count)) = self.bodies {
            for (body, load) in loads[..count].iter_mut().enumerate() {
                simulation.set(chosen, body as f64);
                *load = simulation.reduce(reduction)?;
            }
        }
        for Stretch { owner, cells, reductions } in &self.stretches {
            let reduction = reductions[usize::from(is_scaled)].expect("each candidate has its reduction");
            loads[*owner]
                .iter_mut()
                .zip(simulation.reduce_over(reduction, *cells)?)
                .for_each(|(sum, part)| *sum += part);
        }
        Ok(loads.concat())
    }
}

fn integrals(program: &mut ProgramBuilder, fluxes: &Fluxes, per_volume: &[Expr]) -> Reduction {
    let volume = fluxes.geometry.volume_in_f64();
    let items: Vec<_> = per_volume.iter().map(|value| Reduce::Sum(value.cast(Type::F64) * volume)).collect();
    program.reduction("loads", &items)
}

/// The momentum and the energy per volume that leave the current cell through one of its faces, if `counts` holds for
/// that face. Both it and `flux` are given for a lower face.
fn leaving(fluxes: &Fluxes, axis: usize, side: Side, flux: &[Expr], counts: Expr) -> Vector {
    let counted = Vector::of(&flux[1..fluxes.state.components()]).map(|flux| counts.select(flux, 0.0));
    let on_face = Vector::from(Expr::all_shifted(&counted, along(axis, side.outward().max(0))));
    on_face * (fluxes.geometry.inverse_volume(axis) * f64::from(side.outward()))
}

fn on_wall(fluxes: &Fluxes, &NamedWall { axis, side, has_face, .. }: &NamedWall) -> Vector {
    let flux = fluxes.total(&fluxes.directions()[axis], fluxes.diffusive(axis), None);
    leaving(fluxes, axis, side, &flux, has_face & fluxes.is_open(axis))
}

/// The pressure goes to the body that is nearest to the cell, and friction and heat to the one behind each face.
fn on_body(fluxes: &Fluxes, bodies: &Bodies, chosen: Expr) -> Vec<Expr> {
    let (directions, is_chosen) = (fluxes.directions(), bodies.nearest.equals(chosen));
    let push = bodies.push(fluxes.scheme.gas, fluxes.geometry, &directions);
    let mut load: Vector = push.iter().map(|&push| is_chosen.select(push, 0.0)).chain([0.0.into()]).collect();
    for (axis, side) in (0..directions.len()).flat_map(|axis| Side::BOTH.map(|side| (axis, side))) {
        let Some(diffusive) = fluxes.diffusive(axis) else { break };
        let is_behind = is_chosen.shifted(along(axis, side.outward().min(0)));
        load = load - leaving(fluxes, axis, side, &diffusive, is_behind & !bodies.is_open(axis));
    }
    when(bodies.is_at_wall(), &load, &load.map(|_| 0.0.into()))
}
