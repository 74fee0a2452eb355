//! What a diffusion term gives the matrix of a multigrid cycle.

use sim_config::language::Term;
use sim_core::Expr;

use super::{Context, Lowering, Site, Walls};

impl Lowering<'_> {
    /// The volume of the current cell, in the measure of [`Lowering::conductances`]. It is 0 outside the domain.
    pub fn volume(&self) -> Expr {
        self.inputs.is_inside().select(self.inputs.symmetry.volume(0, &self.inputs.grid, Expr::index(0)), 0.0)
    }

    /// For a flux along `axis` that is the product of the `factors` and of the slope of `diffused`, in the equation of
    /// `field`: the conductance of the current cell's lower face, and that to its given values on that axis.
    pub fn conductances(&mut self, field: usize, axis: usize, factors: &[Term], diffused: Term) -> [Expr; 2] {
        let (inputs, index, owner) = (self.inputs, Expr::index(0), Some(field));
        let walls: &Walls = self.own_walls(diffused).unwrap_or(&self.conditions().fields[field]);
        let rims: Vec<_> = self.rims(axis).into_iter().filter(|&(rim, _)| walls.on(rim).is_some()).collect();
        let is_fixed = |&(rim, is_on): &_| is_on & inputs.wrapped(walls.mask(rim, |wall| wall.fixes_value), owner);
        let one_sided = Some(Expr::any(rims.iter().map(is_fixed))).filter(|&faces| faces != false.into());
        let context = Context { one_sided, ..Context::of(owner).at(Site::Face(axis)) };
        let symmetry = inputs.symmetry;
        let area =
            if axis == 0 { symmetry.area(0, &inputs.grid, index) } else { symmetry.volume(0, &inputs.grid, index) };
        let scale = area * self.per_length(axis).powi(2);
        let conductance = factors.iter().fold(scale, |product, &factor| product * self.number(factor, context));
        let to_wall = |entry @ &(rim, _): &(super::Rim, Expr)| {
            rim.seen_from_inside(is_fixed(entry).select(2.0 * conductance, 0.0))
        };
        let to_walls = rims.iter().map(to_wall).fold(Expr::from(0.0), |sum, one| sum + one);
        let is_on_rim = Expr::any(rims.iter().map(|&(_, is_on)| is_on));
        [is_on_rim.select(0.0, conductance), inputs.is_inside().select(to_walls, 0.0)]
    }
}
