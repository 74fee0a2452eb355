//! Kernels on device arrays.

use std::marker::PhantomData;

use super::{DeviceArray, Runner, x_first};
use crate::backend::Access;
use crate::{Error, Expr, Field, Kernel, Layout, Param, Real, Result};

/// One input of a stencil, seen from the cell that is being computed.
#[derive(Clone, Copy, Debug)]
pub struct Neighbours<const N: usize>(Field);

impl<const N: usize> Neighbours<N> {
    /// The value `offset` cells away, in ndarray's order of axes.
    pub fn at(self, offset: [i32; N]) -> Expr {
        self.0.at(0, x_first(offset, 0))
    }
}

/// A formula that gives each interior cell of some arrays from the cells around it in others.
pub struct Stencil<T, const N: usize> {
    runner: Runner,
    kernel: Kernel,
    layout: Layout,
    numbers: Vec<Param>,
    counts: [usize; 2],
    element: PhantomData<T>,
}

impl<T: Real, const N: usize> Stencil<T, N> {
    /// Compiles a formula for arrays with the backend, shape and halo of `like`.
    pub fn new<const INPUTS: usize, const OUTPUTS: usize>(
        like: &DeviceArray<T, N>,
        formula: impl FnOnce([Neighbours<N>; INPUTS]) -> [Expr; OUTPUTS],
    ) -> Result<Self> {
        Self::with_numbers(like, |inputs, [], _| formula(inputs))
    }

    /// The same for a formula that also gets numbers and the index of its cell.
    ///
    /// [`Stencil::apply_with`] gives the numbers their values, so a new one compiles nothing.
    pub fn with_numbers<const INPUTS: usize, const NUMBERS: usize, const OUTPUTS: usize>(
        like: &DeviceArray<T, N>,
        formula: impl FnOnce([Neighbours<N>; INPUTS], [Expr; NUMBERS], [Expr; N]) -> [Expr; OUTPUTS],
    ) -> Result<Self> {
        let mut program = like.program();
        let inputs = std::array::from_fn(|_| Neighbours(program.field("input", ["input"])));
        let numbers = std::array::from_fn(|_| program.param());
        let values = formula(inputs, numbers.map(Param::expr), std::array::from_fn(|axis| Expr::index(N - 1 - axis)));
        let outputs = values.map(|_| program.field("output", ["output"]));
        let kernel = outputs
            .into_iter()
            .zip(values)
            .fold(program.kernel("stencil"), |kernel, (field, value)| kernel.store(field, &[value]))
            .add();
        let program = program.finish()?;
        if program.halo() != like.layout.halo() {
            let needed: Vec<_> = program.halo().into_iter().take(N).rev().collect();
            return Err(Error::Invalid(format!(
                "the stencil needs a halo of {needed:?}, but the array has {:?}",
                like.halo
            )));
        }
        let (runner, counts) = (Runner::new(&*like.backend, program)?, [INPUTS, OUTPUTS]);
        Ok(Self { runner, kernel, layout: like.layout, numbers: numbers.into(), counts, element: PhantomData })
    }

    /// Queues the stencil. It reads the inputs' halos, and leaves the outputs' as they are.
    pub fn apply<'a>(
        &mut self,
        inputs: impl IntoIterator<Item = &'a DeviceArray<T, N>>,
        outputs: impl IntoIterator<Item = &'a mut DeviceArray<T, N>>,
    ) -> Result<()> {
        self.apply_with(inputs, &[], outputs)
    }

    /// The same with a value for each of the formula's numbers. It refuses a NaN.
    pub fn apply_with<'a>(
        &mut self,
        inputs: impl IntoIterator<Item = &'a DeviceArray<T, N>>,
        numbers: &[f64],
        outputs: impl IntoIterator<Item = &'a mut DeviceArray<T, N>>,
    ) -> Result<()> {
        let (inputs, outputs): (Vec<_>, Vec<_>) = (inputs.into_iter().collect(), outputs.into_iter().collect());
        let (counts, refuse) = ([inputs.len(), outputs.len()], |reason| Err(Error::Invalid(reason)));
        if counts != self.counts {
            return refuse(format!("the stencil takes {:?} inputs and outputs, not {counts:?}", self.counts));
        } else if numbers.len() != self.numbers.len() {
            return refuse(format!("the stencil takes {} numbers, not {}", self.numbers.len(), numbers.len()));
        } else if let Some(position) = numbers.iter().position(|number| number.is_nan()) {
            return refuse(format!("number {position} of the stencil is NaN"));
        }
        let mut arrays = inputs.iter().copied().chain(outputs.iter().map(|array| &**array));
        if let Some(DeviceArray { shape, halo, .. }) = arrays.find(|array| array.layout != self.layout) {
            return refuse(format!(
                "an array of {shape:?} with a halo of {halo:?} has another shape or backend than the stencil"
            ));
        }
        self.numbers.iter().zip(numbers).for_each(|(&param, &value)| self.runner.set(param, value));
        let inputs = inputs.into_iter().map(|array| Access::Shared(&*array.storage));
        let outputs = outputs.into_iter().map(|array| Access::Exclusive(&mut *array.storage));
        self.runner.run(&[self.kernel], inputs.chain(outputs).collect())
    }
}
