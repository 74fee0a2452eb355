//! Decides where each of a kernel's stages lives, and inlines the others.

use std::array::from_fn;
use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use sim_core::expr::{Op, Rewriter, post_order};
use sim_core::program::{Inliner, KernelDefinition, Reach, Role, stages_read};
use sim_core::{Expr, Layout, Offset, Placement, Precision, Region, Stage};

use crate::order::certainly_needed;
use crate::sweeps::{Sweep, line_of, sweeps};

/// One graph that is evaluated over a box: a stage that is kept, or the kernel's own results.
#[derive(Clone)]
pub(crate) struct Part {
    pub stage: Option<Stage>,
    /// Which of the stage's values are needed.
    components: Vec<usize>,
    /// They read no stage but those of earlier parts.
    pub values: Vec<Expr>,
    /// Where it is needed, seen from a cell of the kernel.
    pub reach: Reach,
    /// The earliest place that is read while every part is at the far end of its reach.
    oldest: Offset,
}

impl Part {
    /// How many consecutive places along an axis must be at hand while marching along it.
    pub fn depth(&self, axis: usize) -> usize {
        (self.reach.most[axis] - self.oldest[axis] + 1) as usize
    }

    /// The position of one of the stage's values among those that are kept.
    pub fn slot(&self, component: usize) -> usize {
        self.components.binary_search(&component).expect("every value that is read is kept")
    }

    /// The stages that it reads, each with its offset.
    pub fn reads(&self) -> impl Iterator<Item = (Stage, usize, Offset)> {
        reads(&self.values)
    }
}

/// The condition of a guard around all of the values.
pub(crate) fn guard_around(values: &[Expr]) -> Option<Expr> {
    let condition = |value: &Expr| matches!(value.op(), Op::When(_)).then(|| value.operands()[0]);
    condition(values.first()?).filter(|&first| values.iter().all(|value| condition(value) == Some(first)))
}

pub(crate) fn reads(values: &[Expr]) -> impl Iterator<Item = (Stage, usize, Offset)> + use<> {
    post_order(values).into_iter().filter_map(|node| match node.op() {
        Op::Read { stage, component, offset } => Some((stage, component, offset)),
        _ => None,
    })
}

/// What one launch computes: either some stored stages, or the tiled stages and then the kernel's results.
#[derive(Clone)]
pub(crate) struct Pass {
    pub name: String,
    pub parts: Vec<Part>,
    /// The part of the kernel that it does, if that is cut by axis.
    pub sweep: Option<Sweep>,
}

impl Pass {
    /// What it stores and checks, given the kernel that it is a pass of.
    pub fn kernel<'a>(&'a self, whole: &'a KernelDefinition) -> &'a KernelDefinition {
        self.sweep.as_ref().map_or(whole, |sweep| &sweep.kernel)
    }

    pub fn stores_stages(&self) -> bool {
        self.parts.iter().all(|part| part.stage.is_some())
    }

    /// The tiled stages.
    pub fn tiles(&self) -> &[Part] {
        &self.parts[..if self.stores_stages() { 0 } else { self.parts.len() - 1 }]
    }

    pub fn tile(&self, stage: Stage) -> Option<(usize, &Part)> {
        self.tiles().iter().enumerate().find(|(_, part)| part.stage == Some(stage))
    }

    /// How far ahead of the sweep a part is computed.
    pub fn lead(&self, part: usize) -> Offset {
        self.tiles().get(part).map_or([0; 3], |part| part.reach.most)
    }

    /// The sum over the parts of some measure of their values.
    pub fn cost(&self, measure: fn(&[Expr]) -> usize) -> usize {
        self.parts.iter().map(|part| measure(&part.values)).sum()
    }

    /// How far beyond the kernel's cells the pass is launched.
    pub fn reach(&self) -> Reach {
        let launched = &self.parts[self.tiles().len()..];
        launched.iter().map(|part| part.reach).reduce(Reach::union).unwrap_or(Reach::CENTRE)
    }

    pub fn region(&self, cells: Region) -> Region {
        self.reach().around(cells)
    }
}

/// A stage, as a backend sees it when it decides whether tiling pays.
pub(crate) struct Candidate {
    pub reach: Reach,
    /// Operations of one evaluation.
    pub cost: usize,
    /// Those of them that no guard can skip.
    pub unguarded_cost: usize,
    /// Whether a guard can spare a cell from reading it, which tiling would compute all the same.
    pub is_optional: bool,
    /// Whether one guard is around all its values.
    pub is_guarded: bool,
    /// At how many offsets it is read.
    pub offsets: usize,
    pub components: usize,
}

impl Candidate {
    /// The operations for each cell that tiling saves, if half of the cells pass a guard.
    pub fn saving(&self) -> usize {
        let inline = self.cost * self.offsets;
        if self.is_optional { (inline / 2).saturating_sub(self.unguarded_cost) } else { inline - self.cost }
    }
}

pub(crate) struct Plan {
    pub passes: Vec<Pass>,
    /// Each stored stage, and its first component in the scratch field.
    stored: FxHashMap<Stage, (Part, usize)>,
    /// `None` if some stages are tiled and others are inline.
    pub placement: Option<Placement>,
}

impl Plan {
    /// Where the placement is open, a stage is tiled if `pays` says so.
    pub fn new(
        kernel: &KernelDefinition,
        precision: Precision,
        placement: Option<Placement>,
        pays: impl Fn(&Candidate) -> bool,
    ) -> Self {
        // Memory holds the program's precision only. Stages in another depend on no field, and are cheap to repeat.
        let keepable = |stage: &Stage| kernel.role == Role::Step && stage.values()[0].ty() == precision.into();
        let stages: Vec<_> = stages_read(&kernel.roots).into_iter().filter(keepable).collect();
        let shared: Vec<_> =
            stages.iter().copied().filter(|stage| kernel.footprint.stages[stage].spread() != [0; 3]).collect();
        let kept = match placement {
            Some(Placement::Inline) => FxHashSet::default(),
            Some(Placement::Stored) => return Self::stored(kernel, &stages.into_iter().collect()),
            Some(Placement::Tiled) => if shared.is_empty() { &stages } else { &shared }.iter().copied().collect(),
            None => worth_tiling(kernel, &shared, pays),
        };
        let (suffix, placement) = match kept.len() {
            0 if stages.is_empty() => ("", Some(Placement::Inline)),
            0 => ("_full", Some(Placement::Inline)),
            count => ("_tiled", (count >= shared.len()).then_some(Placement::Tiled)),
        };
        let pass = Pass { name: format!("{}{suffix}", kernel.name), parts: parts(kernel, &kept), sweep: None };
        Self { passes: vec![pass], stored: FxHashMap::default(), placement }
    }

    /// One pass for each axis, which tiles the stages along that axis and the inputs that they share, if the kernel can
    /// be cut so.
    pub fn swept(kernel: &KernelDefinition, precision: Precision) -> Option<Self> {
        let pass = |sweep: Sweep| {
            let is_kept = |&(stage, &reach): &(&Stage, &Reach)| {
                line_of(reach) == Some(sweep.axis) && stage.values()[0].ty() == precision.into()
            };
            let kept = sweep.kernel.footprint.stages.iter().filter(is_kept).map(|(&stage, _)| stage).collect();
            let name = format!("{}_stream_{}", kernel.name, ["x", "y", "z"][sweep.axis]);
            Pass { name, parts: with_tiled_inputs(parts(&sweep.kernel, &kept), sweep.axis), sweep: Some(sweep) }
        };
        let passes = sweeps(kernel, precision.into()).filter(|_| kernel.role == Role::Step)?.into_iter().map(pass);
        Some(Self { passes: passes.collect(), stored: FxHashMap::default(), placement: Some(Placement::Tiled) })
    }

    /// One pass for each level of stages, and one for the kernel.
    fn stored(kernel: &KernelDefinition, kept: &FxHashSet<Stage>) -> Self {
        let (mut passes, mut stored, mut levels) = (Vec::<Pass>::new(), FxHashMap::default(), FxHashMap::default());
        let mut components = 0;
        for part in parts(kernel, kept) {
            let level = part.reads().map(|(stage, ..)| levels[&stage] + 1).max().unwrap_or(0);
            if let Some(stage) = part.stage {
                levels.insert(stage, level);
                stored.insert(stage, (part.clone(), components));
                components += part.values.len();
            }
            if level == passes.len() {
                let name =
                    if kept.is_empty() { kernel.name.clone() } else { format!("{}_partial{}", kernel.name, level + 1) };
                passes.push(Pass { name, parts: Vec::new(), sweep: None });
            }
            passes[level].parts.push(part);
        }
        Self { passes, stored, placement: Some(Placement::Stored) }
    }

    pub fn has_scratch(&self) -> bool {
        !self.stored.is_empty()
    }

    /// The size of the scratch field that holds the stored stages.
    pub fn scratch_bytes(&self, layout: &Layout) -> u64 {
        if self.has_scratch() { layout.bytes(self.stored.values().map(|(part, _)| part.values.len()).sum()) } else { 0 }
    }

    /// The component of the scratch field that holds a stored value.
    pub fn scratch_component(&self, stage: Stage, component: usize) -> usize {
        let (part, first) = &self.stored[&stage];
        first + part.slot(component)
    }

    /// The component of the scratch field that holds a stored stage's first value.
    pub fn first_scratch_component(&self, stage: Stage) -> usize {
        self.stored[&stage].1
    }
}

/// Goes from the inputs towards the results, so that a stage's cost includes what is inlined into it.
fn worth_tiling(kernel: &KernelDefinition, shared: &[Stage], pays: impl Fn(&Candidate) -> bool) -> FxHashSet<Stage> {
    let stages = stages_read(&kernel.roots);
    let mut offsets = FxHashMap::<Stage, FxHashSet<Offset>>::default();
    let readers: Vec<_> = stages.iter().map(|stage| stage.values()).chain([kernel.roots[..].into()]).collect();
    for (stage, _, offset) in readers.iter().flat_map(|values| reads(values)) {
        offsets.entry(stage).or_default().insert(offset);
    }
    let certain: Vec<_> = readers
        .iter()
        .flat_map(|values| certainly_needed(values, &|_| false))
        .filter(|node| matches!(node.op(), Op::Read { .. }))
        .collect();
    let certain: FxHashSet<_> = reads(&certain).map(|(stage, ..)| stage).collect();
    let (mut kept, mut inline_costs) = (FxHashSet::default(), FxHashMap::<Stage, [usize; 2]>::default());
    for stage in stages {
        let inputs: FxHashSet<_> = reads(&stage.values()).map(|(input, _, offset)| (input, offset)).collect();
        let own = [crate::work::cost(&stage.values()), crate::work::unguarded_cost(&stage.values())];
        let costs = from_fn(|kind| {
            inputs.iter().fold(own[kind], |cost, (input, _)| cost + inline_costs[input][kind]).min(1 << 30)
        });
        let [cost, unguarded_cost] = costs;
        // A stage with a single reader that is itself repeated is needed at least at both ends of its reach.
        let (reach, offsets) = (kernel.footprint.stages[&stage], offsets[&stage].len().max(2));
        let is_tiled = shared.contains(&stage)
            && pays(&Candidate {
                reach,
                cost,
                unguarded_cost,
                is_optional: !certain.contains(&stage),
                is_guarded: guard_around(&stage.values()).is_some(),
                offsets,
                components: stage.components(),
            });
        inline_costs.insert(stage, if is_tiled { [0; 2] } else { costs });
        kept.extend(is_tiled.then_some(stage));
    }
    kept
}

/// The kept stages that are needed, each after those that it reads, and last the kernel's results.
fn parts(kernel: &KernelDefinition, kept: &FxHashSet<Stage>) -> Vec<Part> {
    let mut inliner = Inliner::new(&kernel.roots, |stage| !kept.contains(&stage));
    let values = inliner.apply(&kernel.roots);
    let mut parts = vec![Part { stage: None, components: Vec::new(), values, reach: Reach::CENTRE, oldest: [0; 3] }];
    let mut demands = FxHashMap::default();
    add_demands(&mut demands, &parts[0]);
    for stage in stages_read(&kernel.roots).into_iter().rev() {
        let Some(Demand { components, reach, oldest }) = demands.remove(&stage) else { continue };
        let values = inliner.apply(&components.iter().map(|&component| stage.values()[component]).collect::<Vec<_>>());
        let part = Part { stage: Some(stage), components: components.into_iter().collect(), values, reach, oldest };
        add_demands(&mut demands, &part);
        parts.push(part);
    }
    parts.reverse();
    parts
}

/// Adds a first part, which holds the values of fields that a stage loads at three or more places of its line.
fn with_tiled_inputs(mut parts: Vec<Part>, axis: usize) -> Vec<Part> {
    let on_line = |node: Expr| match node.op() {
        Op::Load { field, component, offset } if (0..3).all(|other| other == axis || offset[other] == 0) => {
            Some((field.get(component), offset))
        }
        _ => None,
    };
    let (mut inputs, mut demands, tiles) = (Vec::new(), FxHashMap::default(), parts.len() - 1);
    let shared_by = |part: &Part| {
        let loads: Vec<_> = post_order(&part.values).into_iter().filter_map(on_line).map(|(input, _)| input).collect();
        loads.iter().copied().filter(|input| loads.iter().filter(|&other| other == input).count() > 2).collect()
    };
    let shared: Vec<Vec<Expr>> = parts[..tiles].iter().map(shared_by).collect();
    for input in shared.concat() {
        inputs.extend((!inputs.contains(&input)).then_some(input));
    }
    if inputs.is_empty() {
        return parts;
    }
    let stage = Stage::on_cells(&inputs);
    for (part, own) in parts.iter_mut().zip(&shared) {
        part.values = Rewriter::default().rewrite(&part.values, |node, operands| {
            let Some((input, offset)) = on_line(node).filter(|(input, _)| own.contains(input)) else {
                return node.with_operands(operands);
            };
            let component = inputs.iter().position(|&known| known == input).expect("every shared input is listed");
            Expr::exact(Op::Read { stage, component, offset }, node.ty(), &[])
        });
        add_demands(&mut demands, part);
    }
    let Demand { components, reach, oldest } = demands.remove(&stage).expect("the inputs are read");
    parts.insert(0, Part { stage: Some(stage), components: Vec::from_iter(components), values: inputs, reach, oldest });
    parts
}

struct Demand {
    components: BTreeSet<usize>,
    reach: Reach,
    oldest: Offset,
}

fn add_demands(demands: &mut FxHashMap<Stage, Demand>, reader: &Part) {
    for (stage, component, offset) in reader.reads() {
        let reach = reader.reach.shifted(offset);
        let demand = demands.entry(stage).or_insert(Demand { components: BTreeSet::new(), reach, oldest: reach.most });
        demand.components.insert(component);
        demand.reach = demand.reach.union(reach);
        demand.oldest = from_fn(|axis| demand.oldest[axis].min(reach.most[axis]));
    }
}
