//! Generated code has no bounds checks. These are the checks that keep safe Rust from making it leave its arrays.

use std::panic::{AssertUnwindSafe, catch_unwind};

use sim_core::{
    Action, Boundary, Expr, Field, GhostRule, Grid, Level, Param, Precision, Program, ProgramBuilder, Region, Result,
    Schedule, Simulation, Stage,
};

use crate::support::all_backends;

/// A program with one field of one component.
fn small(precision: Precision) -> (ProgramBuilder, Field) {
    let mut program = Program::builder(Grid::with_unit_spacing(&[5, 3]).unwrap(), precision);
    let field = program.field("own", ["own"]);
    (program, field)
}

/// Fields of other programs that would not fit: too many components, a wider type, an index that is not there.
fn foreign_fields() -> [Field; 3] {
    let mut wide = Program::builder(Grid::with_unit_spacing(&[5, 3]).unwrap(), Precision::F32);
    let names = (0..100).map(|component| component.to_string());
    [wide.field("wide", names), small(Precision::F64).1, [(); 9].map(|()| wide.field("late", ["late"]))[8]]
}

fn foreign_param() -> Param {
    let (mut program, _) = small(Precision::F32);
    [(); 50].map(|()| program.param())[49]
}

/// Asserts an error or a panic with this phrase.
#[track_caller]
fn assert_refused<T>(phrase: &str, misuse: impl FnOnce() -> Result<T>) {
    let message = match catch_unwind(AssertUnwindSafe(misuse)) {
        Ok(Ok(_)) => panic!("it was accepted"),
        Ok(Err(error)) => error.to_string(),
        Err(panic) => (panic.downcast_ref::<String>().cloned())
            .unwrap_or_else(|| panic.downcast_ref::<&str>().unwrap().to_string()),
    };
    assert!(message.contains(phrase), "{phrase:?} is not in {message:?}");
}

#[track_caller]
fn assert_not_recorded<T>(phrase: &str, record: impl FnOnce(&mut ProgramBuilder, Field) -> T) {
    assert_refused(phrase, || {
        let (mut program, own) = small(Precision::F32);
        record(&mut program, own);
        program.finish()
    });
}

/// Adds a kernel that reads the ghosts of a field, and a rule for them.
fn with_rule(program: &mut ProgramBuilder, field: Field, rule: GhostRule) {
    let next = program.twin(field);
    program.kernel("k").store(next, &[field.at(0, [1, 0, 0])]).add();
    program.fill(field, &Boundary::everywhere(rule));
}

#[test]
fn a_program_takes_no_field_or_parameter_of_another() {
    const FOREIGN: &str = "belongs to another program";
    for foreign in foreign_fields() {
        let last = foreign.components() - 1;
        assert_not_recorded(FOREIGN, |program, _| program.kernel("k").store_component(foreign, last, 1.0.into()).add());
        assert_not_recorded(FOREIGN, |program, _| program.fill(foreign, &Boundary::periodic()));
        assert_not_recorded(FOREIGN, |program, _| program.twin(foreign));
    }
    for value in foreign_fields().map(|field| field.get(0)).into_iter().chain([foreign_param().into()]) {
        let value = value.cast(Precision::F32);
        let staged = Stage::on_cells(&[value * value]).at(0, [1, 0, 0]);
        for value in [value, staged] {
            assert_not_recorded(FOREIGN, |program, own| program.kernel("k").store(own, &[value]).add());
            assert_not_recorded(FOREIGN, |program, _| program.kernel("k").require(value.gt(0.0), "").add());
            assert_not_recorded(FOREIGN, |program, _| program.reduction("r", &[sim_core::Reduce::Sum(value)]));
        }
        assert_not_recorded(FOREIGN, |program, own| with_rule(program, own, GhostRule::given(vec![value])));
    }
}

#[test]
fn a_kernel_stays_within_its_components_and_halo() {
    assert_not_recorded("no component 1", |_, own| own.get(1));
    assert_not_recorded("no component 1", |program, own| program.kernel("k").store_component(own, 1, 0.0.into()).add());
    assert_not_recorded("a value for each", |program, own| program.kernel("k").store(own, &[Expr::from(0.0); 2]).add());
    assert_not_recorded("reads neighbours", |program, own| {
        program.kernel("k").store(own, &[own.at(0, [1, 0, 0])]).add()
    });
    for far in [65, -65, i32::MAX, -i32::MAX] {
        assert_not_recorded("the limit is 64", |program, own| {
            let next = program.twin(own);
            program.kernel("k").store(next, &[own.at(0, [0, far, 0])]).add()
        });
    }
    assert_not_recorded("the limit is 64", |program, own| {
        let next = program.twin(own);
        program.kernel("k").store(next, &[own.at(0, [1, 0, 0])]).margin(usize::MAX).add()
    });
    assert_not_recorded("beyond the halo", |program, own| {
        let other = program.field("other", ["other"]);
        with_rule(program, own, GhostRule::given(vec![other.at(0, [0, 9, 0])]));
    });
    assert_not_recorded("only inward", |program, own| {
        with_rule(program, own, GhostRule::new(|ghost| ghost.field.all_at([0, 1, 0])));
    });
}

#[test]
fn a_simulation_takes_no_foreign_handle_and_no_region_beyond_its_arrays() -> Result<()> {
    for backend in all_backends() {
        let (mut program, own) = small(Precision::F32);
        let pair = program.field("pair", ["a", "b"]);
        let mut simulation = Simulation::new(backend, program.finish()?, &Schedule::default())?;
        let (mut other, field) = small(Precision::F64);
        let (twin, whole) = (other.twin(field), simulation.grid().whole());
        let actions = [
            // These two have the indices of `own` and `pair`, which differ in size.
            Action::Swap(field, twin),
            Action::Set(foreign_param(), 1.0),
            Action::Launch(other.kernel("k").store(field, &[1.0.into()]).add()),
            Action::Fill(other.fill(field, &Boundary::periodic())),
        ];
        for action in actions {
            assert_refused("another program", || simulation.run(&[action]));
        }
        assert_refused("only twins", || simulation.run(&[Action::Swap(own, pair)]));
        for foreign in foreign_fields() {
            let last = foreign.components() - 1;
            assert_refused("another program", || simulation.write(foreign, last, whole, &[0.0; 15]));
            assert_refused("another program", || simulation.array(foreign, last));
        }
        assert_refused("cannot move", || simulation.write(own, 1, whole, &[0.0; 15]));
        assert_refused("cannot move", || simulation.write(own, 0, whole, &[0.0; 16]));
        assert_refused("cannot move", || simulation.write(own, 0, Region::of_size([5, 4, 1]), &[0.0; 20]));
        assert_refused("cannot move", || simulation.read(own, 0, whole, &mut [0.0; 14]));
    }
    Ok(())
}

#[test]
fn a_kernel_cannot_mix_levels() -> Result<()> {
    let mut program = Program::builder(Grid::with_unit_spacing(&[5, 3])?, Precision::F64);
    let level = program.coarsen(Level::FINEST, [true; 3]);
    let (fine, coarse) = (program.field("u", ["u"]), program.field_on(level, "v", ["v"]));
    program.kernel("mixed").store(fine, &coarse.all()).auxiliary().add();
    assert!(program.finish().is_err_and(|error| error.to_string().contains("several levels")));
    Ok(())
}
