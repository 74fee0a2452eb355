//! Grids large enough for the code that only they get: stores past the cache, prefetching and long marches.

use sim_core::{Action, Boundary, Grid, Precision, Program, Result, Stage, when};

use crate::support::{Subjects, compare_with_reference, paint_noise, values};

pub fn a_guarded_stencil_beyond_the_cache_gives_the_same_bits(backends: Subjects) -> Result<()> {
    let mut program = Program::builder(Grid::with_unit_spacing(&[203, 97, 111])?, Precision::F64);
    let field = program.field("u", ["gate", "value"]);
    let twin = program.twin(field);
    let faces = Stage::on_faces(2, &[(field.get(0) * field.at(0, [0, 0, -1])).abs().sqrt() / (field.get(0) + 2.0)]);
    let rare = [field.at(1, [1, 1, 0]) - field.at(1, [0, -1, 1]), field.get(1) * faces.difference(0)];
    let results = when(field.get(0).gt(0.8), &rare, &[field.get(0), faces.difference(0)]);
    let kernel = program.kernel("stencil").store(twin, &results).add();
    let fill = program.fill(field, &Boundary::periodic());
    compare_with_reference(backends, program.finish()?, |simulation| {
        paint_noise(simulation, field)?;
        simulation.run(&[Action::Fill(fill), Action::Launch(kernel)])?;
        values(simulation, twin)
    })
    .map(drop)
}
