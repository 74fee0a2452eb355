//! Restriction and prolongation on a device: a thread for each cell that is written.

use std::sync::Arc;

use sim_core::backend::Launch;
use sim_core::device::{Argument, Buffer, Dialect, Function, Threads};
use sim_core::program::{Role, Transfer};
use sim_core::{Device, Precision, Program, Result};

use super::ROW_ALIGNMENT;
use super::generate::float_prelude;
use crate::levels::{GEOMETRY, cell, geometry};

const THREADS: usize = 256;

/// Both kernels, the prolongation first.
pub(super) struct Transfers(Vec<Arc<dyn Function>>);

/// Their texts from the parameter list on, if the program needs them.
pub(super) fn functions(program: &Program) -> Option<[String; 2]> {
    let numbers: String = GEOMETRY.split(", ").map(|name| format!("i64 {name}, ")).collect();
    let function = |is_restriction| {
        format!(
            "(GLOBAL real *RESTRICT fine_start, GLOBAL real *RESTRICT coarse_start, {numbers}\n    \
             i64 x0, i64 y0, i64 z0, i64 nx, i64 ny, i64 nz) {{\n  \
             const i64 n = (i64)BLOCK_X * BLOCK_SIZE_X + THREAD_X, rows = n / nx, planes = rows / ny;\n  \
             if (planes >= nz) return;\n  \
             const i64 x = x0 + n - rows * nx, y = y0 + rows - planes * ny, z = z0 + planes;\n  \
             GLOBAL real *const fine = fine_start + fine_first;\n  \
             GLOBAL real *const coarse = coarse_start + coarse_first;\n  \
             for (i64 c = 0; c < components; c++) {{{}  }}\n}}\n",
            cell(is_restriction)
        )
    };
    program.kernels().any(|(_, kernel)| matches!(kernel.role, Role::Transfer(_))).then(|| [false, true].map(function))
}

fn text([prolong, restrict]: [String; 2], dialect: Dialect, precision: Precision) -> String {
    format!("{}\nKERNEL void k0{prolong}\nKERNEL void k1{restrict}", float_prelude(dialect, precision))
}

impl Transfers {
    pub fn new(device: &dyn Device, program: &Program) -> Result<Self> {
        let compile = |both| device.compile(&text(both, device.dialect(), program.precision()), &["k0", "k1"]);
        functions(program).map_or(Ok(Vec::new()), compile).map(Self)
    }

    /// `fields` are the fine one and the coarse one.
    pub fn launch(
        &self,
        device: &dyn Device,
        program: &Program,
        (launch, transfer): (&Launch, &Transfer),
        fields: [&dyn Buffer; 2],
    ) -> Result<()> {
        let (function, region) = (&*self.0[usize::from(transfer.is_restriction)], launch.region());
        let cells = region.lower.into_iter().chain(region.size().map(|count| count as i64));
        let numbers = geometry(program, launch.kernel(), transfer, ROW_ALIGNMENT).into_iter().chain(cells);
        let arguments: Vec<_> = fields.map(Argument::Buffer).into_iter().chain(numbers.map(Argument::I64)).collect();
        let threads = THREADS.min(function.max_threads()).min(device.info().max_block[0]);
        device.launch(function, Threads::covering(region.len(), threads), &arguments)
    }
}
