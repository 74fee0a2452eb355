//! What stencils see on and beyond the boundary: the sides of the grid, and the edge of a shaped domain.

use sim_config::language::{Binary, Mark, Node, Term, Unary, Uses};
use sim_core::{Expr, Side, along, when};

use super::{Conditions, Context, Inflow, Lowering, Neighbour, Rim, Site, Wall, Walls};

/// `value` where `mask` holds, which is in few cells.
fn patched(mask: Expr, value: Expr, otherwise: Expr) -> Expr {
    when(mask, &[value], &[otherwise])[0]
}

impl<'a> Lowering<'a> {
    /// The rims across an axis, each with the mask of its faces.
    pub(super) fn rims(&self, axis: usize) -> Vec<(Rim, Expr)> {
        let with_faces = |conditions: &Conditions| {
            conditions.rims(axis).into_iter().map(|rim| (rim, conditions.is_on(rim, &self.inputs.grid))).collect()
        };
        self.inputs.conditions.as_ref().map_or(Vec::new(), with_faces)
    }

    pub(super) fn conditions(&self) -> &'a Conditions {
        self.inputs.conditions.as_ref().expect("only equations with conditions have rims")
    }

    /// `term` as a whole in a neighbouring cell, which may lie beyond a wall.
    pub(super) fn neighbour(&mut self, term: Term, neighbour: Neighbour, context: Context) -> Expr {
        let (Neighbour { axis, offset, from_face }, grid) = (neighbour, &self.inputs.grid);
        let (stage, walls) = (self.stage(term, context.at(Site::Centre)), self.walls_of(term, context.owner));
        let mut value = stage.at(0, along(axis, offset));
        let is_plain = self.is_function(term) || self.mirrors_itself(term, axis);
        let is_bent = walls.is_none() && self.is_bent(term);

        for (side, layer, reader) in readers_of_ghosts(neighbour, grid.cells()[axis] as i32).filter(|_| !is_plain) {
            let (rim, cells) = (Rim { axis, side, is_edge: false }, grid.cells()[axis] as i32);
            let (face, mirror) = if side == Side::Lower { (0, layer - 1) } else { (cells, cells - layer) };
            let mirrored = stage.at(0, along(axis, mirror.clamp(0, cells - 1) - reader));
            let is_reader = Expr::index(axis).equals(f64::from(reader));
            if let Some(wall) = walls.as_ref().and_then(|walls| walls.on(rim)) {
                value = is_reader.select(wall.ghost(mirrored, [mirrored; 3], layer, grid.spacing()[axis]), value);
            } else if is_bent && self.is_fixed(term, rim) != false.into() {
                let on_wall = self.number(term, context.at(Site::OnRim(rim))).shifted(along(axis, face - reader));
                let is_fixed = self.inputs.wrapped(self.is_fixed(term, rim), context.owner);
                value = patched(is_reader & is_fixed, 2.0 * on_wall - mirrored, value);
            }
        }

        // With a domain no stencil reaches further than the next cell.
        let is_beyond =
            |rim: &Rim| rim.is_edge && (offset != 0 || from_face) && (rim.side == Side::Lower) == (offset < 0);
        let edge = self.rims(axis).into_iter().find(|(rim, _)| is_beyond(rim) && !self.is_function(term));
        let Some((rim, is_outside)) = edge else { return value };
        let ghost = match walls.and_then(|walls| walls.on(rim)) {
            Some(wall) => self.conditions().beyond_edge(wall, rim, stage.get(0), grid),
            None => {
                let reflected = 2.0 * self.number(term, context.at(Site::OnRim(rim))) - stage.at(0, rim.cell(0));
                let is_fixed = self.is_fixed(term, rim) & Expr::from(is_bent);
                is_fixed.select(reflected, self.number(term, context.at(Site::Beyond(rim))))
            }
        };
        let [is_outside, ghost] = [is_outside, ghost].map(|value| value.shifted(along(axis, offset.max(0))));
        let ghost = self.inputs.wrapped(ghost, context.owner);
        if is_bent { patched(is_outside, ghost, value) } else { is_outside.select(ghost, value) }
    }

    /// A field beyond a rim.
    pub(super) fn field_beyond(&self, field: usize, rim: Rim) -> Expr {
        let (conditions, value) = (self.conditions(), self.inputs.fields[field]);
        match conditions.fields[field].on(rim).filter(|_| rim.is_edge) {
            Some(wall) => conditions.beyond_edge(wall, rim, value, &self.inputs.grid),
            None => value.shifted(rim.cell(-1)),
        }
    }

    /// A field on a rim. A given value is taken as it is, since rounding might lead a mean out of a function's range.
    pub(super) fn field_on(&self, field: usize, rim: Rim) -> Expr {
        let mean = (self.field_beyond(field, rim) + self.inputs.fields[field].shifted(rim.cell(0))) * 0.5;
        self.conditions().fields[field].on(rim).map_or(mean, |wall| wall.fixes_value.select(wall.given, mean))
    }

    /// Where on a rim one of the fields in `term`, or a definition that stands for them, has a given value.
    pub(super) fn is_fixed(&self, term: Term, rim: Rim) -> Expr {
        let enters = |part| self.graph.node(part).is_pointwise();
        let walls = self.graph.ordered(term, enters).into_iter().filter_map(|part| self.own_walls(part));
        Expr::any(walls.map(|walls| walls.mask(rim, |wall| wall.fixes_value)))
    }

    /// The conditions of a field or of a definition that has its own.
    pub(super) fn own_walls(&self, term: Term) -> Option<&'a Walls> {
        let conditions = self.inputs.conditions.as_ref()?;
        match self.graph.node(term) {
            Node::Field(field) => Some(&conditions.fields[field]),
            Node::Marked(Mark::Bounded(index), _) => Some(&conditions.bounded[index]),
            _ => None,
        }
    }

    /// Whether `term` is a function of fields whose value in a ghost differs from its reflection at the wall.
    pub(super) fn is_bent(&self, term: Term) -> bool {
        let is_field = |part| matches!(self.graph.node(part), Node::Field(_)) || self.graph.is_fixed(part);
        self.inputs.conditions.is_some()
            && self.graph.nesting(term) == 0
            && !self.addends(term).into_iter().all(is_field)
    }

    /// The terms of which `term` is a sum with constant factors.
    pub(super) fn addends(&self, term: Term) -> Vec<Term> {
        let is_constant = |part| self.graph.is_fixed(part);
        let is_linear = |part| match self.graph.node(part) {
            Node::Unary(Unary::Negate, _) | Node::Binary(Binary::Add | Binary::Subtract, ..) => true,
            Node::Binary(Binary::Multiply, factor, _) | Node::Binary(Binary::Divide, _, factor) => is_constant(factor),
            _ => false,
        };
        self.graph.ordered(term, is_linear).into_iter().filter(|&part| !is_linear(part)).collect()
    }

    /// The derivative of `operand` along `axis` on the faces of another axis, given its value `in_cell`.
    pub(super) fn along_faces(&mut self, in_cell: Expr, axis: usize, operand: Term, normal: usize) -> Expr {
        // The fields' ghosts, corners included, are right for a first derivative.
        let mut value = (in_cell.shifted(along(normal, -1)) + in_cell) * 0.5;
        for (rim, is_on) in self.rims(normal) {
            let inside = in_cell.shifted(rim.cell(0));
            if !rim.is_edge {
                value = (is_on & self.is_fixed(operand, rim) & Expr::from(self.is_bent(operand))).select(inside, value);
            } else if let Some(wall) = self.own_walls(operand).and_then(|walls| walls.on(rim)) {
                let [before, after] = [-1, 1].map(|cell| wall.given.shifted(along(axis, cell)));
                let sloped = Wall { given: (after - before) * (0.5 * self.per_length(axis)), ..wall };
                let beyond = self.conditions().beyond_edge(sloped, rim, in_cell, &self.inputs.grid);
                value = is_on.select((beyond + inside) * 0.5, value);
            } else {
                value = is_on.select(inside, value);
            }
        }
        value
    }

    /// Notes the faces on which `term` holds a derivative across them that runs from a given value to the first cell. The
    /// operands of `term` must have been asked before it.
    pub(super) fn one_sided(&mut self, term: Term, axis: usize) {
        let masks: Vec<Expr> = match self.graph.node(term) {
            Node::Derivative(own, of) if own == axis && self.walls_are_its_own(of) => self
                .rims(axis)
                .into_iter()
                .map(|(rim, is_on)| is_on & self.inputs.wrapped(self.is_fixed(of, rim), None))
                .collect(),
            node if node.is_pointwise() => {
                node.operands().filter_map(|operand| self.one_sided.get(&(operand, axis)).copied()).collect()
            }
            _ => Vec::new(),
        };
        let mask = masks.into_iter().reduce(|a, b| if a == b { a } else { a | b }).unwrap_or(false.into());
        self.one_sided.insert((term, axis), mask);
    }

    fn walls_are_its_own(&self, term: Term) -> bool {
        self.graph.nesting(term) == 0 || self.graph.uses(term).any(Uses::BOUNDED)
    }

    /// A field in the factor of such a derivative: it is taken where the derivative is centred, a quarter of a cell in.
    /// On the wall itself a coefficient may vanish, and would close it.
    pub(super) fn quartered(&self, field: usize, axis: usize, faces: Expr, mean: Expr, owner: Option<usize>) -> Expr {
        self.rims(axis).into_iter().fold(mean, |value, (rim, is_on)| {
            let is_fixed = self.conditions().fields[field].mask(rim, |wall| wall.fixes_value);
            let [is_fixed, halfway] = [is_fixed, self.halfway(field, rim)].map(|part| self.inputs.wrapped(part, owner));
            (faces & is_on & is_fixed).select(halfway, value)
        })
    }

    fn halfway(&self, field: usize, rim: Rim) -> Expr {
        (self.field_on(field, rim) + self.inputs.fields[field].shifted(rim.cell(0))) * 0.5
    }

    /// The greatest of a function of the fields in the current cell, and toward each wall where one has a given value.
    pub fn greatest_toward_walls(&self, value: Expr) -> Expr {
        let rims = (0..self.inputs.grid.dimensions()).flat_map(|axis| self.rims(axis));
        rims.fold(value, |greatest, (rim, is_on)| {
            let toward = value.substitute(|node| {
                let field = self.inputs.fields.iter().position(|&field| field == node)?;
                let is_fixed = self.conditions().fields[field].mask(rim, |wall| wall.fixes_value);
                Some(rim.seen_from_inside(is_fixed).select(rim.seen_from_inside(self.halfway(field, rim)), node))
            });
            if toward == value {
                greatest
            } else {
                patched(rim.seen_from_inside(is_on), toward.max(greatest), greatest)
            }
        })
    }

    /// What a `flux` side with the value `term` adds to the rate of the current cell.
    pub fn inflow(&mut self, Inflow { rim, mask, .. }: Inflow, term: Term, owner: usize) -> Expr {
        let (grid, symmetry, index) = (&self.inputs.grid, self.inputs.symmetry, Expr::index(0));
        let value = self.number(term, Context::of(Some(owner)).at(Site::OnRim(rim)));
        let applies = self.conditions().is_on(rim, grid) & self.inputs.wrapped(mask, Some(owner));
        let [applies, value, area] =
            [applies, value, symmetry.area(rim.axis, grid, index)].map(|value| rim.seen_from_inside(value));
        patched(
            applies,
            value * (area / symmetry.volume(rim.axis, grid, index) * self.per_length(rim.axis)),
            0.0.into(),
        )
    }

    /// The harmonic mean of `term` on the faces of an axis. On the boundary it is the cell's own value.
    pub(super) fn harmonic_mean(&mut self, term: Term, axis: usize, context: Context) -> Expr {
        let cells = self.stage(term, context.at(Site::Centre));
        let [below, above] = [-1, 0].map(|cell| cells.at(0, along(axis, cell)));
        // The product of two values might leave the range of f32.
        let mean = (below.equals(0.0) & above.equals(0.0)).select(0.0, 2.0 * below * (above / (below + above)));
        let walls = self.inputs.conditions.as_ref().map(|conditions| conditions.inner(context.owner));
        let rims = self.rims(axis).into_iter().filter(|&(rim, _)| walls.iter().any(|walls| walls.on(rim).is_some()));
        rims.fold(mean, |value, (rim, is_on)| is_on.select(cells.at(0, rim.cell(0)), value))
    }
}

/// The side, the layer and the reader's index of each read of a ghost by a `neighbour`.
fn readers_of_ghosts(neighbour: Neighbour, cells: i32) -> impl Iterator<Item = (Side, i32, i32)> {
    let Neighbour { offset, from_face, .. } = neighbour;
    let ghosts = Side::BOTH.into_iter().flat_map(move |side| (1..=offset.abs() + 1).map(move |layer| (side, layer)));
    ghosts
        .map(move |(side, layer)| (side, layer, if side == Side::Lower { -layer } else { cells - 1 + layer } - offset))
        .filter(move |(_, _, reader)| (0..cells + i32::from(from_face)).contains(reader))
}
