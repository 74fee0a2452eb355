//! What a fill asks of a GPU.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use sim_codegen::gpu::Gpu;
use sim_core::device::{Argument, Buffer, DeviceInfo, Function, Threads};
use sim_core::{Action, Backend, Device, Expr, Grid, Precision, Program, Result, Schedule, Simulation, along};

use super::{Kind, boundary};
use crate::support::{compare_with_reference, compiled_backends, label, paint_noise, values};

/// A device with only the methods that every device must have, which counts its launches.
pub struct Counting {
    device: Arc<dyn Device>,
    launches: AtomicUsize,
}

impl Counting {
    pub fn around(device: Arc<dyn Device>) -> (Arc<Self>, Arc<dyn Backend>) {
        let counting = Arc::new(Self { device, launches: AtomicUsize::new(0) });
        (counting.clone(), Arc::new(Gpu::new(counting)))
    }
}

impl Device for Counting {
    fn info(&self) -> &DeviceInfo {
        self.device.info()
    }

    fn free_memory(&self) -> u64 {
        self.device.free_memory()
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>> {
        self.device.allocate(bytes)
    }

    fn upload(&self, buffer: &dyn Buffer, data: &[u8]) -> Result<()> {
        self.device.upload(buffer, data)
    }

    fn download(&self, buffer: &dyn Buffer, data: &mut [u8]) -> Result<()> {
        self.device.download(buffer, data)
    }

    fn compile_capped(&self, text: &str, names: &[&str], registers: Option<usize>) -> Result<Vec<Arc<dyn Function>>> {
        self.device.compile_capped(text, names, registers)
    }

    fn launch(&self, function: &dyn Function, threads: Threads, arguments: &[Argument<'_>]) -> Result<()> {
        self.launches.fetch_add(1, Ordering::Relaxed);
        self.device.launch(function, threads, arguments)
    }

    fn synchronize(&self) -> Result<()> {
        self.device.synchronize()
    }

    fn time(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<f64> {
        self.device.time(work)
    }
}

#[test]
fn a_fill_is_one_launch_with_and_without_corners() -> Result<()> {
    for (cells, diagonal) in [(&[37, 21, 19][..], [0; 3]), (&[300, 270], [1, -1, 0])] {
        let record = || {
            let mut program = Program::builder(Grid::with_unit_spacing(cells)?, Precision::F32);
            let field = program.field("u", ["a", "b"]);
            let twin = program.twin(field);
            let across = |axis| field.at(0, along(axis, 1)) - field.at(1, along(axis, -2));
            let read = [(0..cells.len()).map(across).sum::<Expr>(), field.at(1, diagonal)];
            let kernel = program.kernel("reader").store(twin, &read).add();
            let fill = program.fill(field, &boundary([Kind::WallAndOutflow, Kind::InflowAndWall, Kind::Periodic]));
            Result::Ok((program.finish()?, [field, twin], [Action::Fill(fill), Action::Launch(kernel)]))
        };
        let (program, [field, twin], actions) = record()?;
        compare_with_reference(program, |simulation| {
            paint_noise(simulation, field)?;
            simulation.run(&actions)?;
            values(simulation, twin)
        })?;
        for device in compiled_backends().iter().filter_map(|backend| backend.device()) {
            let (counting, backend) = Counting::around(device);
            let mut simulation = Simulation::new(&*backend, record()?.0, &Schedule::default())?;
            simulation.run(&actions[..1])?;
            simulation.take_fault()?;
            assert_eq!(counting.launches.load(Ordering::Relaxed), 1, "{} on {cells:?}", label(&*backend));
        }
    }
    Ok(())
}
