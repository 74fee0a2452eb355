//! The fields and kernels of one level of the cycle.

use sim_core::expr::post_order;
use sim_core::{Action, Boundary, Expr, Field, GhostRule, Grid, Kernel, Level, Param, ProgramBuilder, along, when};

use super::coarsening::Scaling;
use super::packing::Packing;
use super::{Matrix, update};

/// A matrix of fewer operations than this that reads no field is recomputed, which is quicker than loading it.
const CHEAP_OPERATIONS: usize = 80;

/// Three twins.
#[derive(Clone, Copy)]
pub(super) struct Vectors {
    pub rhs: Field,
    pub solution: Field,
    pub scratch: Field,
}

/// A matrix's row for the current cell.
pub(super) struct Row {
    /// For each axis, the lower face and the upper.
    faces: Vec<[Expr; 2]>,
    centre: Expr,
}

impl Row {
    /// From the lower faces, and then the centre.
    fn new(entries: &[Expr]) -> Self {
        let (&centre, faces) = entries.split_last().expect("a row has a centre");
        let both = |(axis, &face): (usize, &Expr)| [face, face.shifted(along(axis, 1))];
        Self { faces: faces.iter().enumerate().map(both).collect(), centre }
    }

    fn lower_faces(&self) -> impl Iterator<Item = Expr> + '_ {
        self.faces.iter().map(|&[lower, _]| lower)
    }

    pub fn diagonal(&self) -> Expr {
        self.faces.iter().flatten().fold(self.centre, |sum, &face| sum + face)
    }

    /// `rhs` less the row times a component of `vector`.
    pub fn residual(&self, rhs: Expr, vector: Field, component: usize) -> Expr {
        let here = vector.get(component);
        let inflow = |(axis, &[lower, upper]): (usize, &[Expr; 2])| {
            [(lower, -1), (upper, 1)].map(|(face, cell)| face * (vector.at(component, along(axis, cell)) - here))
        };
        self.faces.iter().enumerate().flat_map(inflow).fold(rhs - self.centre * here, |sum, one| sum + one)
    }
}

pub(super) struct Tier {
    pub grid: Grid,
    pub vectors: Vectors,
    pub rows: Vec<Row>,
    /// Takes in an entry from the finer level, and leaves it in the scratch, scaled for the coarser.
    pub relay: Kernel,
    pub fill_rows: Option<Action>,
    /// Leaves the residual in the scratch.
    pub defect: [Action; 2],
    /// The sweep from zero, and any other. Both write the scratch.
    sweeps: [Kernel; 2],
    weight: Param,
}

impl Tier {
    /// A Jacobi sweep on the solution. The first takes that as zero.
    pub fn sweep(&self, weight: f64, is_first: bool) -> Vec<Action> {
        let ([fill, _], Vectors { solution, scratch, .. }) = (self.defect, self.vectors);
        let launch = Action::Launch(self.sweeps[usize::from(!is_first)]);
        let rest = [Action::Set(self.weight, weight), launch, Action::Swap(solution, scratch)];
        (!is_first).then_some(fill).into_iter().chain(rest).collect()
    }
}

/// What all levels share.
pub(super) struct Plan<'a> {
    pub name: &'a str,
    pub components: usize,
    pub periodic: [bool; 3],
    pub packing: Packing,
    pub weight: Param,
    /// The number of the kind of entry that is being summed into the coarser levels.
    pub entry: Param,
    pub scaling: Scaling,
}

impl Plan<'_> {
    /// The finest level, and the kernel that stores its matrices if they are stored.
    pub fn finest(&self, program: &mut ProgramBuilder, matrices: &[Matrix]) -> (Tier, Option<Kernel>) {
        let (level, vectors) = (Level::FINEST, self.vectors(program, Level::FINEST));
        let entries = matrices.iter().map(|matrix| {
            let centre = matrix.sides.iter().fold(matrix.sink, |sum, &side| sum + side);
            [&matrix.faces[..], &[centre]].concat()
        });
        let is_cheap = matrices.iter().all(|matrix| {
            let nodes = post_order(&matrix.entries().collect::<Vec<_>>());
            nodes.len() < CHEAP_OPERATIONS && !nodes.iter().any(|node| node.variation().reads_memory())
        });
        let (rows, stored, store) = if is_cheap {
            (entries.map(|entries| Row::new(&entries)).collect(), None, None)
        } else {
            let (stored, rows) = self.stored_rows(program, level);
            let words: Vec<_> = entries.flat_map(|entries| self.packing.pack(&entries)).collect();
            (rows, Some(stored), Some(update(program, "matrix", &[(stored, &words)])))
        };
        let chosen = |(matrix, row): (&Matrix, &Row)| {
            let entries = row.lower_faces().chain(matrix.entries().skip(row.faces.len()));
            let choose = |others, (number, entry): (usize, Expr)| {
                when(self.entry.expr().equals(number as f64), &[entry], &[others])[0]
            };
            entries.enumerate().fold(0.0.into(), choose) * self.scaling.factor()
        };
        let relay =
            update(program, "relay", &[(vectors.scratch, &matrices.iter().zip(&rows).map(chosen).collect::<Vec<_>>())]);
        (self.tier(program, level, vectors, rows, relay, stored), store)
    }

    pub fn coarse(&self, program: &mut ProgramBuilder, level: Level) -> Tier {
        let (vectors, (stored, rows)) = (self.vectors(program, level), self.stored_rows(program, level));
        let (axes, entry, summed) = (program.grid().dimensions() as f64, self.entry.expr(), vectors.rhs.all());
        let taken_in = |(row, &sum): (&Row, &Expr)| {
            let faces = row.lower_faces().enumerate().map(|(axis, held)| entry.equals(axis as f64).select(sum, held));
            // The sink comes first, and then the sides add to it.
            let centre = entry.lt(axes).select(row.centre, entry.equals(axes).select(sum, row.centre + sum));
            self.packing.pack(&faces.chain([centre]).collect::<Vec<_>>())
        };
        let words: Vec<_> = rows.iter().zip(&summed).flat_map(taken_in).collect();
        let scaled: Vec<_> = summed.iter().map(|&sum| sum * self.scaling.factor()).collect();
        let relay = update(program, "relay", &[(stored, &words), (vectors.scratch, &scaled)]);
        self.tier(program, level, vectors, rows, relay, Some(stored))
    }

    fn field(&self, program: &mut ProgramBuilder, level: Level, per_component: usize) -> Field {
        program.field_on(level, "multigrid", (0..self.components * per_component).map(|number| number.to_string()))
    }

    fn vectors(&self, program: &mut ProgramBuilder, level: Level) -> Vectors {
        let rhs = self.field(program, level, 1);
        Vectors { rhs, solution: program.twin(rhs), scratch: program.twin(rhs) }
    }

    /// Beyond a side the ghosts stay zero, and so does the conductance that leads there.
    fn fill(&self, program: &mut ProgramBuilder, level: Level, field: Field) -> Action {
        let walled = (0..3).filter(|&axis| !self.periodic[axis] || program.grid_of(level).cells()[axis] == 1);
        let boundary = walled
            .fold(Boundary::periodic(), |all, axis| all.with(axis, GhostRule::untouched(), GhostRule::untouched()));
        Action::Fill(program.fill(field, &boundary))
    }

    /// A field for the matrices, and the rows that read it.
    fn stored_rows(&self, program: &mut ProgramBuilder, level: Level) -> (Field, Vec<Row>) {
        let stored = self.field(program, level, self.packing.words());
        (stored, stored.all().chunks(self.packing.words()).map(|words| Row::new(&self.packing.unpack(words))).collect())
    }

    fn tier(
        &self,
        program: &mut ProgramBuilder,
        level: Level,
        vectors: Vectors,
        rows: Vec<Row>,
        relay: Kernel,
        stored: Option<Field>,
    ) -> Tier {
        let (Vectors { rhs, solution, scratch }, is_finest) = (vectors, level == Level::FINEST);
        let residuals: Vec<_> =
            rows.iter().enumerate().map(|(own, row)| row.residual(rhs.get(own), solution, own)).collect();
        let swept = |start: &[Expr], residuals: &[Expr]| {
            let value = |((&start, &residual), row): ((&Expr, &Expr), &Row)| {
                // A cell that takes no part must not keep what its parent has given it.
                let (idle, diagonal) = (if is_finest { 0.0.into() } else { start }, row.diagonal());
                diagonal.equals(0.0).select(idle, start + residual * (self.weight.expr() / diagonal))
            };
            start.iter().zip(residuals).zip(&rows).map(value).collect::<Vec<_>>()
        };
        let from_zero = swept(&vec![0.0.into(); self.components], &rhs.all());
        let sweep =
            program.kernel(&format!("smooth_{}", self.name)).store(scratch, &swept(&solution.all(), &residuals));
        let sweep = if is_finest { sweep } else { sweep.auxiliary() }.add();
        Tier {
            grid: program.grid_of(level).clone(),
            fill_rows: stored.map(|stored| self.fill(program, level, stored)),
            sweeps: [update(program, "first_sweep", &[(scratch, &from_zero)]), sweep],
            defect: [
                self.fill(program, level, solution),
                Action::Launch(update(program, "defect", &[(scratch, &residuals)])),
            ],
            weight: self.weight,
            vectors,
            rows,
            relay,
        }
    }
}
