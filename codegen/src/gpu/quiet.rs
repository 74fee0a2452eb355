//! Quiet cells on a GPU: the survey's kernels, and the test by which a block leaves a launch that is not for it.
//!
//! A kernel and its copies for the states of rest are launched on the same blocks, and each block runs in exactly one of
//! them. So there is no list of boxes to make, and a step can be replayed as it was recorded.

use std::sync::Arc;

use sim_core::device::{Argument, Buffer, DeviceInfo, Function, Threads};
use sim_core::program::{BUSY, Rest};
use sim_core::{Device, Kernel, KernelSchedule, Layout, Program, Result};

use crate::print::{Printer, emit};

/// With fewer cells for each compute unit, the further launches cost more than they save.
const LEAST_UNIT_CELLS: usize = 8192;
/// Stands for a verdict to have every block run.
pub(super) const ANY_VERDICT: i32 = -1;
/// They follow the other parameters of a function that tests its block.
pub(super) const PARAMETERS: &str = ", GLOBAL const unsigned char *RESTRICT verdicts, i32 wanted";

/// The program's boxes, if a kernel is to spare the quiet ones.
pub(super) fn spared<'a>(
    program: &'a Program,
    kernel: Kernel,
    choices: KernelSchedule,
    device: &DeviceInfo,
) -> Option<&'a Rest> {
    program.rest_for(kernel, choices, program.grid().part().len() >= LEAST_UNIT_CELLS * device.compute_units)
}

/// Returns unless the block's verdict is the `wanted` one. It is busy unless all the boxes in its tile agree.
pub(super) fn leave_unless_wanted(out: &mut Printer, rest: &Rest, tile: [usize; 3]) {
    let [nx, ny, _] = rest.counts();
    emit!(out, "if (wanted != {ANY_VERDICT}) {{");
    emit!(out, "u32 all = 255, any = 0;");
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate().rev() {
        let (size, end) = (rest.size[axis], format!("min(block_{name} + {}, {name}1)", tile[axis]));
        // A count that is known lets all the loads be under way at once.
        emit!(out, "for (i32 n{name} = 0; n{name} < {}; n{name}++) {{", (tile[axis] + 2 * size - 2) / size);
        emit!(out, "const i32 {name} = min(block_{name} / {size} + n{name}, ({end} - 1) / {size});");
    }
    emit!(out, "const u32 verdict = verdicts[((i64)z * {ny} + y) * {nx} + x];");
    emit!(out, "all &= verdict; any |= verdict;");
    (0..3).for_each(|_| emit!(out, "}}"));
    emit!(out, "if ((all == any ? (i32)all : {BUSY}) != wanted) return;");
    emit!(out, "}}");
}

/// The verdicts, and the kernels that make them. Each thread takes one box.
pub(super) struct Survey {
    boxes: usize,
    own: Box<dyn Buffer>,
    pub verdicts: Box<dyn Buffer>,
    states: Box<dyn Buffer>,
    vicinities: Box<dyn Buffer>,
    functions: Vec<Arc<dyn Function>>,
}

impl Survey {
    pub fn new(device: &dyn Device, rest: &Rest, layout: &Layout) -> Result<Self> {
        let boxes = rest.counts().iter().product();
        let vicinities: Vec<u32> =
            rest.vicinities.iter().flatten().flat_map(|near| [near.first, near.count, near.calm]).collect();
        Ok(Self {
            boxes,
            own: device.allocate(boxes)?,
            verdicts: device.allocate(boxes)?,
            states: device.buffer_of(&rest.states.concat())?,
            vicinities: device.buffer_of(&vicinities)?,
            functions: device.compile(&text(rest, layout), &["look", "judge"])?,
        })
    }

    pub fn launch<'a>(
        &'a self,
        device: &dyn Device,
        fields: impl Iterator<Item = &'a dyn Buffer>,
        everywhere: bool,
    ) -> Result<()> {
        let threads = |function: &dyn Function| Threads::covering(self.boxes, function.max_threads().min(128));
        let buffers = fields.chain([&*self.states, &*self.verdicts, &*self.own]).map(Argument::Buffer);
        let (look, judge) = (&*self.functions[0], &*self.functions[1]);
        device.launch(look, threads(look), &buffers.chain([Argument::I32(everywhere.into())]).collect::<Vec<_>>())?;
        device.launch(judge, threads(judge), &[&*self.vicinities, &*self.own, &*self.verdicts].map(Argument::Buffer))
    }
}

fn text(rest: &Rest, layout: &Layout) -> String {
    let each_field = |text: &dyn Fn(usize) -> String| (0..rest.fields.len()).map(text).collect::<String>();
    let triples = [
        ("BOXES", rest.counts()),
        ("SIZE", rest.size),
        ("CELLS", layout.interior().size()),
        ("STRIDE", layout.strides()),
    ];
    let by_axis = triples.into_iter().flat_map(|(name, values)| {
        ["X", "Y", "Z"].into_iter().zip(values).map(move |(axis, value)| (format!("{name}_{axis}"), value))
    });
    let others = [
        ("FIRST", layout.index(0, [0; 3])),
        ("COMPONENT_STRIDE", layout.component_stride()),
        ("COMPONENTS", rest.fields[0].components()),
        ("STATES", rest.states.len()),
        ("BUSY", BUSY.into()),
    ];
    let numbers = by_axis.chain(others.map(|(name, value)| (name.into(), value)));
    format!(
        "{}typedef u{} word;\n#define FIELDS {}\n#define DIFFERENCES(i, bits) (0{})\n{}",
        numbers.map(|(name, value)| format!("#define {name} ((i64){value})\n")).collect::<String>(),
        8 * layout.precision().bytes(),
        each_field(&|n| format!("GLOBAL const word *field{n}, ")),
        each_field(&|n| format!(" | (field{n}[i] ^ (bits))")),
        include_str!("survey.c"),
    )
}
