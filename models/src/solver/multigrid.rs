//! One V-cycle of weighted Jacobi sweeps, on levels that go down to a single cell.

use sim_core::expr::post_order;
use sim_core::{
    Action, Boundary, Expr, Field, GhostRule, Grid, Kernel, Level, Param, ProgramBuilder, Side, along, when,
};

use super::coarsening::{Entry, Scaling, paired_axes};
use super::{Matrix, update};

/// The weights of the sweeps on the way down. They come in the other order on the way up, which keeps the cycle symmetric.
const WEIGHTS: [f64; 2] = [0.56, 1.39];
/// A matrix of fewer operations than this that reads no field is recomputed, which is quicker than loading it.
const CHEAP_OPERATIONS: usize = 80;

/// An approximate inverse M of some matrices, one for each component. It is linear, symmetric and positive.
///
/// A cycle is a list of actions, so it never waits for the host, unless ranks share the grid.
pub struct Multigrid {
    vectors: Vectors,
    diagonals: Vec<Expr>,
    rebuild: Vec<Action>,
    cycle: Vec<Action>,
}

/// Three twins.
#[derive(Clone, Copy)]
struct Vectors {
    rhs: Field,
    solution: Field,
    scratch: Field,
}

/// A matrix's row for the current cell.
struct Row {
    /// For each axis, the lower face and the upper.
    faces: Vec<[Expr; 2]>,
    centre: Expr,
}

impl Row {
    fn new(faces: impl IntoIterator<Item = Expr>, centre: Expr) -> Self {
        let both = |(axis, face): (usize, Expr)| [face, face.shifted(along(axis, 1))];
        Self { faces: faces.into_iter().enumerate().map(both).collect(), centre }
    }

    fn diagonal(&self) -> Expr {
        self.faces.iter().flatten().fold(self.centre, |sum, &face| sum + face)
    }

    fn residual(&self, Vectors { rhs, solution, .. }: Vectors, component: usize) -> Expr {
        let here = solution.get(component);
        let inflow = |(axis, &[lower, upper]): (usize, &[Expr; 2])| {
            [(lower, -1), (upper, 1)].map(|(face, cell)| face * (solution.at(component, along(axis, cell)) - here))
        };
        self.faces
            .iter()
            .enumerate()
            .flat_map(inflow)
            .fold(rhs.get(component) - self.centre * here, |sum, one| sum + one)
    }
}

/// What all levels share.
struct Plan<'a> {
    name: &'a str,
    components: usize,
    periodic: [bool; 3],
    weight: Param,
    /// The number of the kind of entry that is being summed into the coarser levels.
    entry: Param,
    scaling: Scaling,
}

/// The fields and kernels of one level.
struct Tier {
    grid: Grid,
    vectors: Vectors,
    diagonals: Vec<Expr>,
    fill: Action,
    /// The sweep from zero, and any other. Both write the scratch.
    sweeps: [Kernel; 2],
    residual: Kernel,
    /// Takes in an entry from the finer level, and leaves it in the scratch, scaled for the coarser.
    relay: Kernel,
    fill_faces: Option<Action>,
}

impl Plan<'_> {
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

    /// Fields for the faces and the centres, and the rows that read them.
    fn stored_rows(&self, program: &mut ProgramBuilder, level: Level) -> ([Field; 2], Vec<Row>) {
        let axes = program.grid().dimensions();
        let (faces, centres) = (self.field(program, level, axes), self.field(program, level, 1));
        let row =
            |component| Row::new((0..axes).map(|axis| faces.get(component * axes + axis)), centres.get(component));
        ([faces, centres], (0..self.components).map(row).collect())
    }

    /// The finest level, and the kernel that stores its matrices if they are stored.
    fn finest(&self, program: &mut ProgramBuilder, matrices: &[Matrix]) -> (Tier, Option<Kernel>) {
        let (level, vectors) = (Level::FINEST, self.vectors(program, Level::FINEST));
        let centre = |matrix: &Matrix| matrix.sides.iter().fold(matrix.sink, |sum, &side| sum + side);
        let is_cheap = matrices.iter().all(|matrix| {
            let nodes = post_order(&matrix.entries().collect::<Vec<_>>());
            nodes.len() < CHEAP_OPERATIONS && !nodes.iter().any(|node| node.variation().reads_memory())
        });
        let (rows, faces, store) = if is_cheap {
            (matrices.iter().map(|matrix| Row::new(matrix.faces.clone(), centre(matrix))).collect(), None, None)
        } else {
            let ([faces, centres], rows) = self.stored_rows(program, level);
            let of_faces: Vec<_> = matrices.iter().flat_map(|matrix| matrix.faces.clone()).collect();
            let of_centres: Vec<_> = matrices.iter().map(centre).collect();
            (rows, Some(faces), Some(update(program, "matrix", &[(faces, &of_faces), (centres, &of_centres)])))
        };
        let chosen = |(matrix, row): (&Matrix, &Row)| {
            let entries = row.faces.iter().map(|face| face[0]).chain(matrix.entries().skip(row.faces.len()));
            let choose = |others, (number, entry): (usize, Expr)| {
                when(self.entry.expr().equals(number as f64), &[entry], &[others])[0]
            };
            entries.enumerate().fold(0.0.into(), choose) * self.scaling.factor()
        };
        let relay =
            update(program, "relay", &[(vectors.scratch, &matrices.iter().zip(&rows).map(chosen).collect::<Vec<_>>())]);
        (self.tier(program, level, vectors, &rows, relay, faces), store)
    }

    fn coarse(&self, program: &mut ProgramBuilder, level: Level) -> Tier {
        let (vectors, ([faces, centres], rows)) = (self.vectors(program, level), self.stored_rows(program, level));
        let (axes, entry, summed) = (program.grid().dimensions(), self.entry.expr(), vectors.rhs.all());
        let face = |slot: usize| entry.equals((slot % axes) as f64).select(summed[slot / axes], faces.get(slot));
        // The sink comes first, and then the sides add to it.
        let centre = |(held, &sum): (Expr, &Expr)| {
            entry.lt(axes as f64).select(held, entry.equals(axes as f64).select(sum, held + sum))
        };
        let of_faces: Vec<_> = (0..faces.components()).map(face).collect();
        let of_centres: Vec<_> = centres.all().into_iter().zip(&summed).map(centre).collect();
        let scaled: Vec<_> = summed.iter().map(|&sum| sum * self.scaling.factor()).collect();
        let relay = update(program, "relay", &[(faces, &of_faces), (centres, &of_centres), (vectors.scratch, &scaled)]);
        self.tier(program, level, vectors, &rows, relay, Some(faces))
    }

    fn tier(
        &self,
        program: &mut ProgramBuilder,
        level: Level,
        vectors: Vectors,
        rows: &[Row],
        relay: Kernel,
        faces: Option<Field>,
    ) -> Tier {
        let (diagonals, is_finest): (Vec<_>, _) = (rows.iter().map(Row::diagonal).collect(), level == Level::FINEST);
        let residuals: Vec<_> =
            rows.iter().enumerate().map(|(component, row)| row.residual(vectors, component)).collect();
        let swept = |start: &[Expr], residuals: &[Expr]| {
            let value = |((&start, &residual), &diagonal): ((&Expr, &Expr), &Expr)| {
                // A cell that takes no part must not keep what its parent has given it.
                let idle = if is_finest { 0.0.into() } else { start };
                diagonal.equals(0.0).select(idle, start + residual * (self.weight.expr() / diagonal))
            };
            start.iter().zip(residuals).zip(&diagonals).map(value).collect::<Vec<_>>()
        };
        let from_zero = swept(&vec![0.0.into(); self.components], &vectors.rhs.all());
        let sweep = program.kernel(&format!("smooth_{}", self.name));
        let sweep = sweep.store(vectors.scratch, &swept(&vectors.solution.all(), &residuals));
        let sweep = if is_finest { sweep } else { sweep.auxiliary() }.add();
        Tier {
            grid: program.grid_of(level).clone(),
            fill: self.fill(program, level, vectors.solution),
            fill_faces: faces.map(|faces| self.fill(program, level, faces)),
            sweeps: [update(program, "first_sweep", &[(vectors.scratch, &from_zero)]), sweep],
            residual: update(program, "defect", &[(vectors.scratch, &residuals)]),
            vectors,
            diagonals,
            relay,
        }
    }

    fn sweep(&self, tier: &Tier, weight: f64, is_first: bool) -> Vec<Action> {
        let Tier { vectors, sweeps, fill, .. } = tier;
        let launch = [Action::Set(self.weight, weight), Action::Launch(sweeps[usize::from(!is_first)])];
        (!is_first)
            .then_some(*fill)
            .into_iter()
            .chain(launch)
            .chain([Action::Swap(vectors.solution, vectors.scratch)])
            .collect()
    }

    /// `links` holds the restriction and the prolongation between each tier and the next.
    fn cycle(&self, tiers: &[Tier], links: &[[Action; 2]]) -> Vec<Action> {
        let (tier, [outer, inner]) = (&tiers[0], WEIGHTS);
        let Some(&[restrict, prolong]) = links.first() else {
            // Twice, so that the twins are back in their places and a GPU finds the same launches in each cycle.
            return [self.sweep(tier, 1.0, true), self.sweep(tier, 1.0, true)].concat();
        };
        [
            self.sweep(tier, outer, true),
            self.sweep(tier, inner, false),
            vec![tier.fill, Action::Launch(tier.residual), restrict],
            self.cycle(&tiers[1..], &links[1..]),
            vec![prolong],
            self.sweep(tier, inner, false),
            self.sweep(tier, outer, false),
        ]
        .concat()
    }
}

/// A matrix whose faces join only different cells of the grid.
fn confined(matrix: &Matrix, grid: &Grid, periodic: [bool; 3]) -> Matrix {
    let face = |(axis, &face): (usize, &Expr)| match (grid.cells()[axis], periodic[axis]) {
        (1, _) => 0.0.into(),
        (_, true) => face.with_index(axis, grid.wrapped_index(axis)),
        (_, false) => Expr::any(Side::BOTH.map(|side| grid.is_boundary_face(axis, side))).select(0.0, face),
    };
    Matrix { faces: matrix.faces.iter().enumerate().map(face).collect(), ..matrix.clone() }
}

impl Multigrid {
    /// Adds the levels and kernels. No entry of the `matrices` may be negative. `name` tells its kernels from others'.
    ///
    /// # Panics
    ///
    /// If a matrix lacks a face or a side for some axis.
    pub fn new(program: &mut ProgramBuilder, name: &str, matrices: &[Matrix], periodic: [bool; 3]) -> Self {
        let (grid, axes) = (program.grid().clone(), program.grid().dimensions());
        let is_whole = |matrix: &Matrix| matrix.faces.len() == axes && matrix.sides.len() == axes;
        assert!(matrices.iter().all(is_whole), "a matrix needs a face and a side for each axis");
        let matrices: Vec<_> = matrices.iter().map(|matrix| confined(matrix, &grid, periodic)).collect();
        let (weight, entry, scaling) = (program.param(), program.param(), Scaling::new(program));
        let plan = Plan { name, components: matrices.len(), periodic, weight, entry, scaling };

        let (finest, store) = plan.finest(program, &matrices);
        let (mut level, mut tiers, mut links) = (Level::FINEST, vec![finest], Vec::new());
        while program.grid_of(level).whole().len() > 1 {
            level = program.coarsen(level, paired_axes(program.grid_of(level)));
            let (fine, tier) = (tiers[tiers.len() - 1].vectors, plan.coarse(program, level));
            let restriction = program.restriction(fine.scratch, tier.vectors.rhs);
            links.push([restriction, program.prolongation(tier.vectors.solution, fine.solution)].map(Action::Launch));
            tiers.push(tier);
        }

        // One kind of entry at a time goes down through the vectors, so the sides need no memory of their own.
        let mut rebuild: Vec<_> = store.map(Action::Launch).into_iter().collect();
        for (number, kind) in Entry::all(axes).enumerate() {
            let is_zero = |matrix: &Matrix| matrix.entries().nth(number).and_then(Expr::as_constant) == Some(0.0);
            if matches!(kind, Entry::Sink) || !matrices.iter().all(is_zero) {
                rebuild.push(Action::Set(entry, number as f64));
                for (depth, tier) in tiers.iter().enumerate() {
                    rebuild.extend(scaling.set(kind, &tier.grid, &grid).chain([Action::Launch(tier.relay)]));
                    rebuild.extend(links.get(depth).map(|&[restrict, _]| restrict));
                }
            }
        }
        rebuild.extend(tiers.iter().filter_map(|tier| tier.fill_faces));
        Self {
            vectors: tiers[0].vectors,
            diagonals: tiers[0].diagonals.clone(),
            rebuild,
            cycle: plan.cycle(&tiers, &links),
        }
    }

    /// The field that a cycle reads. It and the next two are twins, whose ghosts nothing else may write.
    pub fn rhs(&self) -> Field {
        self.vectors.rhs
    }

    /// The field in which a cycle leaves its result. That is 0 where a matrix's diagonal is.
    pub fn solution(&self) -> Field {
        self.vectors.solution
    }

    /// A field that is free between cycles.
    pub fn scratch(&self) -> Field {
        self.vectors.scratch
    }

    /// The actions that take in the matrices' present values. They come before the first cycle.
    pub fn rebuild(&self) -> &[Action] {
        &self.rebuild
    }

    /// The actions of one cycle.
    pub fn cycle(&self) -> &[Action] {
        &self.cycle
    }

    /// Whether a component of the current cell is in touch with anything.
    pub(super) fn is_active(&self, component: usize) -> Expr {
        self.diagonals[component].gt(0.0)
    }
}
