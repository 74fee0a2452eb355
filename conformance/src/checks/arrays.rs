//! Device arrays and stencils, as a newcomer uses them.

use std::sync::Arc;

use ndarray::{Array2, Array3, ShapeBuilder, s};
use sim_core::array::{ArakawaA, DeviceArray, Edge, Stencil};
use sim_core::{Backend, Result};

use crate::support::{Subjects, with_reference};

fn one_of_each(backends: Subjects) -> Vec<Arc<dyn Backend>> {
    let mut backends = with_reference(backends);
    backends.dedup_by_key(|backend| backend.name());
    backends
}

fn numbered((k, j, i): (usize, usize, usize)) -> f32 {
    (i + 100 * j + 10_000 * k) as f32
}

pub fn uploads_take_any_memory_order_with_or_without_the_halo(backends: Subjects) -> Result<()> {
    for backend in one_of_each(backends) {
        let mut array = DeviceArray::zeros(&backend, [3, 5, 7], [1, 0, 2])?;
        let (fortran, padded) =
            (Array3::from_shape_fn((3, 5, 7).f(), numbered), Array3::from_shape_fn((5, 5, 11), numbered));
        array.upload(&fortran)?;
        let earlier = array.download_async()?;
        array.upload(&padded.slice(s![..;-1, .., ..]))?;
        assert_eq!(array.download()?, padded.slice(s![1..4;-1, .., 2..9]), "{}", backend.name());
        assert_eq!(earlier.wait()?, fortran, "{}", backend.name());

        let error = array.upload(&Array3::zeros((7, 5, 3))).unwrap_err().to_string();
        assert!(["[7, 5, 3]", "[3, 5, 7]", "[5, 5, 11]"].iter().all(|shape| error.contains(shape)), "{error}");
    }
    Ok(())
}

pub fn a_stencil_maps_one_set_of_variables_to_another(backends: Subjects) -> Result<()> {
    let start = Array2::from_shape_fn((4, 19), |(j, i)| f64::from(numbered((0, j, i))));
    for backend in one_of_each(backends) {
        let [mut old, mut new] = [(); 2].map(|()| ArakawaA::zeros(&backend, 2, [4, 19], [1, 2]).unwrap());
        for (index, edge) in [Edge::Periodic, Edge::Nearest].into_iter().enumerate() {
            old.get_mut(index)?.upload(&start)?;
            old.get_mut(index)?.fill_halo(edge)?;
        }
        let mut stencil = Stencil::new(old.get(0)?, |[a, b]| [a.at([1, -2]), b.at([-1, 2]) * 2.0])?;
        stencil.apply(old.iter(), new.iter_mut())?;
        let wrapped = Array2::from_shape_fn((4, 19), |(j, i)| start[[(j + 1) % 4, (i + 17) % 19]]);
        let clamped = Array2::from_shape_fn((4, 19), |(j, i)| 2.0 * start[[j.saturating_sub(1), (i + 2).min(18)]]);
        assert_eq!(new.download()?, [wrapped, clamped], "{}", backend.name());

        let mut other = DeviceArray::zeros(&backend, [4, 18], [1, 2])?;
        let errors = [
            (old.get(2).err(), "no variable 2 in a set of 2"),
            (Stencil::new(&other, |[a]| [a.at([2, 0])]).err(), "needs a halo of [2, 2]"),
            (stencil.apply(old.iter(), [&mut other]).err(), "not [2, 1]"),
            (stencil.apply(old.iter(), [&mut other, new.get_mut(0)?]).err(), "another shape"),
        ];
        for (error, phrase) in errors {
            assert!(error.as_ref().is_some_and(|error| error.to_string().contains(phrase)), "{error:?}");
        }
    }
    Ok(())
}

pub fn a_stencil_takes_numbers_and_its_cell_and_each_axis_its_own_edge(backends: Subjects) -> Result<()> {
    for backend in one_of_each(backends) {
        let [mut ramp, mut corner] = [(); 2].map(|()| DeviceArray::<f64, 2>::zeros(&backend, [3, 5], [1, 1]).unwrap());
        let mut paint =
            Stencil::with_numbers(&ramp, |[], [slope, first], [row, column]| [slope * row + column + first])?;
        paint.apply_with([], &[7.0, 0.0], [&mut ramp])?;
        paint.apply_with([], &[10.0, 1.0], [&mut ramp])?;
        let value = |row: usize, column: usize| (10 * row + column + 1) as f64;
        assert_eq!(ramp.download()?, Array2::from_shape_fn((3, 5), |(row, column)| value(row, column)));

        let mut shift = Stencil::new(&ramp, |[u]| [u.at([-1, 1])])?;
        ramp.fill_halo(Edge::Nearest)?;
        ramp.fill_halo_by_axis([Edge::Negated, Edge::Periodic])?;
        shift.apply([&ramp], [&mut corner])?;
        let expected = Array2::from_shape_fn((3, 5), |(row, column)| match row {
            0 => -value(0, (column + 1) % 5),
            _ => value(row - 1, (column + 1) % 5),
        });
        assert_eq!(corner.download()?, expected, "{}", backend.name());
        // The halo, which now holds negative numbers, does not count.
        assert_eq!([ramp.sum()?, ramp.min()?, ramp.max()?], [195.0, 1.0, 25.0], "{}", backend.name());

        for (numbers, phrase) in [(&[1.0][..], "takes 2 numbers, not 1"), (&[1.0, f64::NAN], "number 1")] {
            let error = paint.apply_with([], numbers, [&mut ramp]).err();
            assert!(error.as_ref().is_some_and(|error| error.to_string().contains(phrase)), "{error:?}");
        }
        paint.apply_with([], &[f64::INFINITY, 0.0], [&mut ramp])?;
        assert!([ramp.sum()?, ramp.min()?, ramp.max()?].iter().all(|total| total.is_nan()), "{}", backend.name());
    }
    Ok(())
}
