//! Second-order finite differences.

use sim_config::language::{Mark, Node, Term, Uses};
use sim_core::{Expr, Side, Stage, along};

use super::upwind::reconstruct_weno5;
use super::{Context, Lowering, Neighbour, Site, Walls};

impl Lowering<'_> {
    /// `term`, which is the derivative of `operand` along `axis`.
    pub(super) fn derivative(&mut self, term: Term, axis: usize, operand: Term, context: Context) -> Expr {
        let scale = self.per_length(axis);
        match context.site {
            Site::Face(normal) if normal == axis => self.jump(operand, axis, context) * scale,
            // The fields' ghosts, corners included, are right for a first derivative.
            Site::Face(normal) if self.graph.nesting(operand) == 0 => {
                let in_cell = self.number(term, context.at(Site::Centre));
                (in_cell.shifted(along(normal, -1)) + in_cell) * 0.5
            }
            Site::Face(normal) => self.mean_on_face(term, normal, context),
            Site::Corner(upward) => {
                self.stage(term, context.at(Site::Face(axis))).at(0, along(axis, (upward >> axis & 1) as i32))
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

    /// The difference of a flux between the cell's two faces on `axis`.
    pub(super) fn divergence(&mut self, axis: usize, flux: Term, context: Context) -> Expr {
        let scale = self.per_length(axis);
        let stopped = self.stopped_faces(flux, axis, context.owner);
        if let (Node::Derivative(along_axis, operand), None) = (self.graph.node(flux), stopped)
            && along_axis == axis
        {
            // A Laplacian is too cheap for a stage of its own, and this form takes a third of the additions.
            let [below, here, above] = [-1, 0, 1].map(|offset| self.beside(operand, axis, offset, false, context));
            return here.mul_add(-2.0, below + above) * (scale * scale);
        }
        let value = self.number(flux, context.at(Site::Face(axis)));
        Stage::on_faces(axis, &[stopped.map_or(value, |stopped| stopped.select(0.0, value))]).difference(0) * scale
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
        if self.is_level_at_walls(term, axis, context.owner) && !self.mirrors_itself(term, axis) {
            let stage = self.stage(term, context.at(Site::Centre));
            let on_wall = Expr::any(Side::BOTH.map(|side| self.inputs.grid.is_boundary_face(axis, side)));
            return on_wall.select(0.0, stage.get(0) - stage.at(0, along(axis, -1)));
        }
        self.beside(term, axis, 0, true, context) - self.beside(term, axis, -1, true, context)
    }

    fn beside(&mut self, term: Term, axis: usize, offset: i32, from_face: bool, context: Context) -> Expr {
        self.number(term, context.at(Site::Neighbour(Neighbour { axis, offset, from_face })))
    }

    /// `term` as a whole in a neighbouring cell, which may lie beyond a wall.
    pub(super) fn neighbour(&mut self, term: Term, neighbour: Neighbour, context: Context) -> Expr {
        let stage = self.stage(term, context.at(Site::Centre));
        match self.walls_of(term, context.owner).filter(|_| !self.mirrors_itself(term, neighbour.axis)) {
            Some(walls) => walls.read(stage, neighbour, &self.inputs.grid),
            None => stage.at(0, along(neighbour.axis, neighbour.offset)),
        }
    }

    fn stage(&mut self, term: Term, context: Context) -> Stage {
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
    fn walls_of(&self, term: Term, owner: Option<usize>) -> Option<Walls> {
        let conditions = self.inputs.conditions.as_ref()?;
        match self.graph.node(term) {
            Node::Marked(Mark::Bounded(index), _) => Some(conditions.bounded[index].clone()),
            _ => (self.graph.nesting(term) > 0 && !self.is_function(term)).then(|| conditions.inner(owner)),
        }
    }

    /// Whether `term` is an inner value without conditions of its own, and `axis` has walls.
    fn is_level_at_walls(&self, term: Term, axis: usize, owner: Option<usize>) -> bool {
        !self.graph.uses(term).any(Uses::BOUNDED)
            && self.walls_of(term, owner).is_some_and(|walls| walls.ends(axis).is_some())
    }

    /// The mask of the boundary faces where `no_flux` must set `flux` to zero, if there may be any.
    fn stopped_faces(&self, flux: Term, axis: usize, owner: Option<usize>) -> Option<Expr> {
        let conditions = self.inputs.conditions.as_ref()?;
        let is_bounded = |part| matches!(self.graph.node(part), Node::Marked(Mark::Bounded(_), _));
        let parts: Vec<Node> =
            self.graph.ordered(flux, |part| !is_bounded(part)).iter().map(|&part| self.graph.node(part)).collect();
        let mut carriers: Vec<&Walls> = Vec::new();
        for part in &parts {
            match *part {
                Node::Field(field) => carriers.push(&conditions.fields[field]),
                Node::Marked(Mark::Bounded(index), _) => carriers.push(&conditions.bounded[index]),
                _ => {}
            }
        }
        let is_noise = carriers.is_empty() && self.graph.uses(flux).any(Uses::RANDOM);
        if let Some(owner) = owner.filter(|&owner| is_noise || parts.contains(&Node::Field(owner))) {
            carriers = vec![&conditions.fields[owner]];
        }
        if carriers.is_empty() || self.vanishes_by_itself(flux, axis, owner) {
            return None;
        }
        let stopped = Expr::any(Side::BOTH.map(|side| {
            let closed = Expr::all(
                carriers.iter().map(|walls| walls.ends(axis).map_or(false.into(), |ends| ends[side as usize].closed)),
            );
            closed & self.inputs.grid.is_boundary_face(axis, side)
        }));
        (stopped != false.into()).then_some(stopped)
    }

    /// Whether `flux` is a gradient that is already zero wherever it would be stopped.
    fn vanishes_by_itself(&self, flux: Term, axis: usize, owner: Option<usize>) -> bool {
        matches!(self.graph.node(flux), Node::Derivative(along_axis, of) if along_axis == axis
            && (matches!(self.graph.node(of), Node::Field(_)) || self.is_level_at_walls(of, axis, owner)))
    }

    /// Whether the fields' ghosts make `term` its own mirror image, bit for bit, at both walls of `axis`. It then
    /// needs no condition of its own, which saves a test in every cell.
    fn mirrors_itself(&self, term: Term, axis: usize) -> bool {
        let Some(conditions) = &self.inputs.conditions else { return false };
        let laplacian_of = |part| match self.graph.node(part) {
            Node::Divergence(outer, flux) => match self.graph.node(flux) {
                Node::Derivative(inner, of) if inner == outer => Some(of),
                _ => None,
            },
            _ => None,
        };
        let is_even = |part| match self.graph.node(part) {
            Node::Field(field) => conditions.fields[field].is_mirror(axis),
            Node::Constant(_) | Node::Time => true,
            node => node.is_pointwise(),
        };
        let parts = self.graph.ordered(term, |part| self.graph.node(part).is_pointwise());
        parts.into_iter().all(|part| match laplacian_of(part) {
            Some(of) => matches!(self.graph.node(of), Node::Field(_)) && is_even(of),
            None => is_even(part),
        })
    }
}
