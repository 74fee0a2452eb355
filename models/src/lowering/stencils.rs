//! Second-order finite differences.

use sim_config::language::{Mark, Node, Term, Uses};
use sim_core::{Expr, Side, Stage, along};

use super::upwind::reconstruct_weno5;
use super::{Context, Lowering, Neighbour, Rim, Site, Symmetry, Walls};

impl Lowering<'_> {
    /// `term`, which is the derivative of `operand` along `axis`.
    pub(super) fn derivative(&mut self, term: Term, axis: usize, operand: Term, context: Context) -> Expr {
        let scale = self.per_length(axis);
        match context.site {
            Site::Face(normal) if normal == axis => self.jump(operand, axis, context) * scale,
            Site::Face(normal) if self.graph.nesting(operand) == 0 => {
                let in_cell = self.number(term, context.at(Site::Centre));
                self.along_faces(in_cell, axis, operand, normal)
            }
            Site::Face(normal) => self.mean_on_face(term, normal, context),
            Site::Corner(upward) => {
                self.stage(term, context.at(Site::Face(axis))).at(0, along(axis, (upward >> axis & 1) as i32))
            }
            _ if self.is_divergence(term, axis, operand, context.owner) => {
                self.flux_difference(axis, operand, Symmetry::None, context)
            }
            _ if self.lives_on_faces(operand) => {
                self.stage(operand, context.at(Site::Face(axis))).difference(0) * scale
            }
            _ => {
                let [below, above] = [-1, 1].map(|offset| self.beside(operand, axis, offset, false, context));
                (above - below) * (0.5 * scale)
            }
        }
    }

    pub(super) fn divergence(&mut self, axis: usize, flux: Term, context: Context) -> Expr {
        if let Node::Derivative(along_axis, operand) = self.graph.node(flux)
            && along_axis == axis
            && !self.is_radial(axis)
            && self.stopped_faces(flux, axis, context.owner).is_none()
        {
            let scale = self.per_length(axis);
            // A Laplacian is too cheap for a stage of its own, and this form takes a third of the additions.
            let [below, here, above] = [-1, 0, 1].map(|offset| self.beside(operand, axis, offset, false, context));
            return here.mul_add(-2.0, below + above) * (scale * scale);
        }
        self.flux_difference(axis, flux, self.inputs.symmetry, context)
    }

    /// The difference of a flux between the cell's two faces on `axis`, per volume.
    fn flux_difference(&mut self, axis: usize, flux: Term, symmetry: Symmetry, context: Context) -> Expr {
        let (grid, index) = (&self.inputs.grid, Expr::index(0));
        let value = self.number(flux, context.at(Site::Face(axis))) * symmetry.area(axis, grid, index);
        let value = self.stopped_faces(flux, axis, context.owner).map_or(value, |stopped| stopped.select(0.0, value));
        Stage::on_faces(axis, &[value]).difference(0) * (self.per_length(axis) / symmetry.volume(axis, grid, index))
    }

    fn is_radial(&self, axis: usize) -> bool {
        axis == 0 && self.inputs.symmetry != Symmetry::None
    }

    /// `velocity` times the derivative of `operand`, from face values reconstructed on the side that the flow comes from.
    pub(super) fn advection(&mut self, axis: usize, velocity: Term, operand: Term, context: Context) -> Expr {
        let velocity = self.number(velocity, context);
        let [from_below, from_above] = [[-3, -2, -1, 0, 1], [2, 1, 0, -1, -2]].map(|offsets| {
            let cells = offsets.map(|offset| self.beside(operand, axis, offset, true, context));
            Stage::on_faces(axis, &[reconstruct_weno5(cells)]).difference(0)
        });
        velocity * velocity.gt(0.0).select(from_below, from_above) * self.per_length(axis)
    }

    pub(super) fn mean_on_face(&mut self, term: Term, axis: usize, context: Context) -> Expr {
        (self.beside(term, axis, -1, true, context) + self.beside(term, axis, 0, true, context)) * 0.5
    }

    /// How much `term` rises across the lower face.
    fn jump(&mut self, term: Term, axis: usize, context: Context) -> Expr {
        let [side, edge] = [false, true].map(|is_edge| Rim { axis, side: Side::Lower, is_edge });
        let is_level = self.is_level_at(term, side, context.owner) && !self.is_level_at(term, edge, context.owner);
        if is_level && !self.mirrors_itself(term, axis) {
            let stage = self.stage(term, context.at(Site::Centre));
            let on_wall = Expr::any(Side::BOTH.map(|side| self.inputs.grid.is_boundary_face(axis, side)));
            return on_wall.select(0.0, stage.get(0) - stage.at(0, along(axis, -1)));
        }
        self.beside(term, axis, 0, true, context) - self.beside(term, axis, -1, true, context)
    }

    fn beside(&mut self, term: Term, axis: usize, offset: i32, from_face: bool, context: Context) -> Expr {
        self.number(term, context.at(Site::Neighbour(Neighbour { axis, offset, from_face })))
    }

    pub(super) fn stage(&mut self, term: Term, context: Context) -> Stage {
        if let Some(&stage) = self.stages.get(&(term, context)) {
            return stage;
        }
        let value = [self.number(term, context)];
        let stage =
            if let Site::Face(axis) = context.site { Stage::on_faces(axis, &value) } else { Stage::on_cells(&value) };
        self.stages.insert((term, context), stage);
        stage
    }

    /// Whether the stencils in `term` are all first derivatives, which are most compact on faces.
    fn lives_on_faces(&self, term: Term) -> bool {
        let parts = self.graph.ordered(term, |part| self.graph.node(part).is_pointwise() && !self.is_function(part));
        let nodes = parts.into_iter().filter(|&part| !self.is_function(part)).map(|part| self.graph.node(part));
        let nested: Vec<Node> = nodes.filter(|node| node.is_stencil() || matches!(node, Node::Marked(..))).collect();
        !nested.is_empty() && nested.iter().all(|node| matches!(node, Node::Derivative(..)))
    }

    /// The conditions of a term that the fields' ghosts do not determine.
    pub(super) fn walls_of(&self, term: Term, owner: Option<usize>) -> Option<Walls> {
        let conditions = self.inputs.conditions.as_ref()?;
        match self.graph.node(term) {
            Node::Marked(Mark::Bounded(index), _) => Some(conditions.bounded[index].clone()),
            _ => (self.graph.nesting(term) > 0 && !self.is_function(term)).then(|| conditions.inner(owner)),
        }
    }

    /// Whether `term` is an inner value without conditions of its own, and has a wall on `rim`.
    pub(super) fn is_level_at(&self, term: Term, rim: Rim, owner: Option<usize>) -> bool {
        !self.graph.uses(term).any(Uses::BOUNDED)
            && self.walls_of(term, owner).is_some_and(|walls| walls.on(rim).is_some())
    }

    /// Whether the fields' ghosts make `term` its own mirror image, bit for bit, at both walls of `axis`. It then
    /// needs no condition of its own, which saves a test in every cell.
    pub(super) fn mirrors_itself(&self, term: Term, axis: usize) -> bool {
        let Some(conditions) = self.inputs.conditions.as_ref().filter(|_| !self.is_radial(axis)) else { return false };
        let laplacian_of = |part| match self.graph.node(part) {
            Node::Divergence(outer, flux) => match self.graph.node(flux) {
                Node::Derivative(inner, of) if inner == outer => Some(of),
                _ => None,
            },
            _ => None,
        };
        let is_even = |part| match self.graph.node(part) {
            Node::Field(field) => conditions.fields[field].is_mirror(axis),
            Node::Constant(_) | Node::Parameter(_) | Node::Time => true,
            node => node.is_pointwise(),
        };
        let parts = self.graph.ordered(term, |part| self.graph.node(part).is_pointwise());
        parts.into_iter().all(|part| match laplacian_of(part) {
            Some(of) => conditions.inside.is_none() && matches!(self.graph.node(of), Node::Field(_)) && is_even(of),
            None => is_even(part),
        })
    }
}
