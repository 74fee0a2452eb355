//! A GPU of one's own: a device with only the methods that every device must have.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use sim::Gpu;
use sim_conformance::checks::halos::{Kind, boundary};
use sim_conformance::checks::ranks::assert_parts;
use sim_conformance::support::{compare_with_reference, label, paint_noise, values};
use sim_core::device::{Argument, Buffer, DeviceInfo, Dialect, Function, Threads};
use sim_core::{Action, Backend, Device, Expr, Grid, Math, Precision, Program, Result, Schedule, Simulation, along};

use crate::support::compiled_backends;

/// Passes its work on to another device, and counts its launches.
struct Counting {
    device: Arc<dyn Device>,
    launches: AtomicUsize,
    /// Whether the texts are in [`PLAIN_C`], and so only checked by a C compiler.
    is_plain: bool,
}

impl Counting {
    fn around(device: Arc<dyn Device>, is_plain: bool) -> (Arc<Self>, Arc<dyn Backend>) {
        let counting = Arc::new(Self { device, launches: AtomicUsize::new(0), is_plain });
        (counting.clone(), Arc::new(Gpu::new("counting", counting)))
    }
}

/// It defines the words that the documentation lists, and no others.
const PLAIN_C: Dialect =
    Dialect::new(include_str!("plain_words.h"), include_str!("plain_numbers.h"), "BARRIER();", "c");

fn assert_is_plain_c(text: &str) {
    let file = tempfile::NamedTempFile::with_suffix(".c").unwrap();
    std::fs::write(&file, PLAIN_C.words.to_owned() + text).unwrap();
    let flags = ["-std=c99", "-fsyntax-only", "-Werror=implicit-function-declaration"];
    let checked = std::process::Command::new("cc").args(flags).arg(file.path()).output().unwrap();
    assert!(checked.status.success(), "{}", String::from_utf8_lossy(&checked.stderr));
}

impl Device for Counting {
    fn info(&self) -> &DeviceInfo {
        self.device.info()
    }

    fn dialect(&self) -> Dialect {
        if self.is_plain { PLAIN_C } else { self.device.dialect() }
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
        if !self.is_plain {
            return self.device.compile_capped(text, names, registers);
        }
        assert_is_plain_c(text);
        self.device.compile("KERNEL void nothing(i32 unused) {}", &vec!["nothing"; names.len()])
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
        compare_with_reference(compiled_backends(), program, |simulation| {
            paint_noise(simulation, field)?;
            simulation.run(&actions)?;
            values(simulation, twin)
        })?;
        for device in compiled_backends().iter().filter_map(|backend| backend.device()) {
            let (counting, backend) = Counting::around(device, false);
            let mut simulation = Simulation::new(&*backend, record()?.0, &Schedule::default())?;
            simulation.run(&actions[..1])?;
            simulation.take_fault()?;
            assert_eq!(counting.launches.load(Ordering::Relaxed), 1, "{} on {cells:?}", label(&*backend));
        }
    }
    Ok(())
}

#[test]
fn a_device_without_mirrors_exchanges_halos() -> Result<()> {
    let mut devices = compiled_backends().iter().filter_map(|backend| backend.device());
    devices.try_for_each(|device| assert_parts(&*Counting::around(device, false).1, [2, 1, 2]))
}

#[test]
fn the_models_kernels_need_only_the_words_of_a_dialect() -> sim::Result<()> {
    let Some(device) = compiled_backends().iter().find_map(|backend| backend.device()) else { return Ok(()) };
    let backend = Counting::around(device, true).1;
    let scenarios = [
        ("phasefield_31", include_str!("../../configs/phasefield_31.toml")),
        ("solve_poisson", include_str!("../../configs/solve_poisson.toml")),
        ("euler_sod", include_str!("../../configs/euler_sod.toml")),
    ];
    for (name, text) in scenarios {
        let (program, mut schedule) = (sim::Scenario::parse(text, name, &[])?.program(), Schedule::default());
        (schedule.math, schedule.all.quiet_cells) = (Math::Fast, Some(true));
        (schedule.all.streaming, schedule.all.queue) = (Some(true), (name == "phasefield_31").then_some(true));
        Simulation::new(&*backend, program, &schedule)?;
    }
    Ok(())
}
