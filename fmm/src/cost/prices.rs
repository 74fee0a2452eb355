use super::{Orders, Stage, TranslationModel};
use crate::Tree;

/// What one operation of each stage costs on each level of a tree.
#[derive(Debug, Clone, PartialEq)]
pub struct Prices {
    /// Operations are paid for in whole vectors of this many. The plain model has 1.
    pub(crate) lanes: usize,
    /// By level and stage. The level is the box's own, or the listed box's for lists 3 and 4.
    pub(crate) per_operation: Vec<[f64; 8]>,
    /// By level and stage: paid once by each box that has any work in the stage.
    pub(crate) per_box: Vec<[f64; 8]>,
    /// Paid by each target for each box that is summed directly.
    pub(crate) per_direct_entry: f64,
}

impl Prices {
    /// Each operation costs its stage's constant times the model's factor, and nothing else costs anything.
    pub fn new(tree: &Tree, model: &dyn TranslationModel, orders: &Orders, constants: [f64; 8]) -> Self {
        let dimensions = tree.dimensions();
        let on_level = |level: usize| {
            let (above, order, below) = (orders.at(level.saturating_sub(1)), orders.at(level), orders.at(level + 1));
            let factor = |stage| match stage {
                Stage::FormMultipoles => model.p2m(dimensions, order),
                Stage::CoarsenMultipoles => model.m2m(dimensions, below, order),
                Stage::EvalDirect => 1.0,
                Stage::MultipoleToLocal => model.m2l(dimensions, order, order),
                Stage::EvalMultipoles => model.m2p(dimensions, order),
                Stage::FormLocals => model.p2l(dimensions, order),
                Stage::RefineLocals => model.l2l(dimensions, above, order),
                Stage::EvalLocals => model.l2p(dimensions, order),
            };
            Stage::ALL.map(|stage| constants[stage as usize] * factor(stage))
        };
        Self {
            lanes: 1,
            per_operation: (0..tree.levels()).map(on_level).collect(),
            per_box: vec![[0.0; 8]; tree.levels()],
            per_direct_entry: 0.0,
        }
    }

    pub(super) fn assert_covers(&self, tree: &Tree) {
        assert!(self.per_operation.len() >= tree.levels(), "the prices belong to a tree with fewer levels");
    }
}
