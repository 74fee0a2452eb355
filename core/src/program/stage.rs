//! Values on cells or faces that several cells read.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::expr::pool::{Handle, List, Pool};
use crate::expr::{Op, Rewriter, Type, fuse_products, post_order};
use crate::{Expr, Offset, along};

/// A set of values on cells, or on the faces of one axis, that kernels and later stages read at fixed offsets.
///
/// The schedule decides whether it is recomputed, stored or tiled. Outside the grid it is evaluated from the fields'
/// ghosts. A face stage's values belong to the *lower* face of the cell that they are written for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stage(Handle<Definition>);

/// The axis of its faces, and its values.
type Definition = List<Option<usize>, Expr>;

pub(crate) static STAGES: Pool<Definition> = Pool::new();

impl Stage {
    /// A stage of numbers at the centres of cells.
    pub fn on_cells(values: &[Expr]) -> Self {
        Self::new(None, values)
    }

    /// A stage of numbers on the face between each cell and the one before it along `axis`.
    pub fn on_faces(axis: usize, values: &[Expr]) -> Self {
        Self::new(Some(axis), values)
    }

    fn new(face_axis: Option<usize>, values: &[Expr]) -> Self {
        let ty = if values.iter().any(|value| value.ty() == Type::F32) { Type::F32 } else { Type::F64 };
        let values = fuse_products(&values.iter().map(|value| value.cast(ty)).collect::<Vec<_>>());
        Self(STAGES.intern_list(FxBuildHasher.hash_one((face_axis, &values)), face_axis, &values))
    }

    /// The number of values.
    pub fn components(self) -> usize {
        self.values().len()
    }

    /// One value in the cell `offset` away, or on that cell's lower face.
    ///
    /// # Panics
    ///
    /// If the stage has no such value.
    pub fn at(self, component: usize, offset: Offset) -> Expr {
        let value = self.values()[component];
        if value.operands().is_empty() {
            return value.shifted(offset);
        }
        Expr::exact(Op::Read { stage: self, component, offset }, value.ty(), &[])
    }

    /// One value in the current cell, or on its lower face.
    pub fn get(self, component: usize) -> Expr {
        self.at(component, [0; 3])
    }

    /// Every value in the cell `offset` away, or on that cell's lower face.
    pub fn all_at(self, offset: Offset) -> Vec<Expr> {
        (0..self.components()).map(|component| self.at(component, offset)).collect()
    }

    /// One value of a face stage on the current cell's upper face.
    ///
    /// # Panics
    ///
    /// If the stage lies on cells, or has no such value.
    pub fn upper(self, component: usize) -> Expr {
        self.at(component, along(self.face_axis().expect("only a face stage has an upper face"), 1))
    }

    /// One value of a face stage on the current cell's upper face, less that on its lower face.
    ///
    /// # Panics
    ///
    /// As [`Stage::upper`] does.
    pub fn difference(self, component: usize) -> Expr {
        self.upper(component) - self.get(component)
    }

    /// The axis on whose faces it lies, unless it lies on cells.
    pub fn face_axis(self) -> Option<usize> {
        self.0.with_list(|face_axis, _| face_axis)
    }

    /// The graph of each of its values, as seen from the current cell.
    pub fn values(self) -> Arc<[Expr]> {
        self.0.with_list(|_, values| values.clone())
    }
}

impl std::fmt::Debug for Stage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Stage(#{:x})", self.0.fingerprint())
    }
}

/// The stages that `roots` read, directly or not, each after those that it reads.
#[doc(hidden)]
pub fn stages_read(roots: &[Expr]) -> Vec<Stage> {
    let direct = |values: &[Expr]| {
        let nodes = post_order(values).into_iter().rev();
        nodes.filter_map(|node| if let Op::Read { stage, .. } = node.op() { Some((stage, false)) } else { None })
    };
    let (mut order, mut seen) = (Vec::new(), rustc_hash::FxHashSet::default());
    let mut stack: Vec<_> = direct(roots).collect();
    while let Some((stage, inputs_done)) = stack.pop() {
        if inputs_done {
            order.push(stage);
        } else if seen.insert(stage) {
            stack.push((stage, true));
            stack.extend(direct(&stage.values()));
        }
    }
    order
}

/// The values of those stages.
#[doc(hidden)]
pub fn staged_values(roots: &[Expr]) -> Vec<Expr> {
    stages_read(roots).into_iter().flat_map(|stage| stage.values().to_vec()).collect()
}

/// Replaces reads of some stages by the stages' own arithmetic, which changes no bits.
#[doc(hidden)]
pub struct Inliner {
    /// The values of each inlined stage, which themselves read no inlined stage.
    flat: FxHashMap<Stage, Vec<Expr>>,
    shifted: FxHashMap<(Stage, Offset), Vec<Expr>>,
}

impl Inliner {
    /// Prepares to inline those of the stages that `roots` read which `inlined` picks.
    pub fn new(roots: &[Expr], inlined: impl Fn(Stage) -> bool) -> Self {
        let mut inliner = Self { flat: FxHashMap::default(), shifted: FxHashMap::default() };
        for stage in stages_read(roots).into_iter().filter(|&stage| inlined(stage)) {
            let values = inliner.apply(&stage.values());
            inliner.flat.insert(stage, values);
        }
        inliner
    }

    pub fn apply(&mut self, values: &[Expr]) -> Vec<Expr> {
        Rewriter::default().rewrite(values, |node, operands| match node.op() {
            Op::Read { stage, component, offset } if self.flat.contains_key(&stage) => {
                self.shifted.entry((stage, offset)).or_insert_with(|| Expr::all_shifted(&self.flat[&stage], offset))
                    [component]
            }
            _ => node.with_operands(operands),
        })
    }

    /// `roots` without any stage.
    pub fn everything(roots: &[Expr]) -> Vec<Expr> {
        Self::new(roots, |_| true).apply(roots)
    }
}
