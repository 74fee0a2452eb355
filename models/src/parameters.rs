//! The table `[parameters]`.
//!
//! Kernels read a parameter while they run, so its value must never decide what is recorded. The host may use it for
//! checks and estimates: a model is built again for each new value.

use std::sync::Arc;

use sim_config::{At, Entries};
use sim_core::expr::{Op, post_order};
use sim_core::{Expr, Param, ProgramBuilder, Simulation};

use crate::host::HostFunction;

/// The config's parameters, each with its value.
#[derive(Clone, Default)]
pub struct Parameters(Arc<[(String, Param, f64)]>);

impl Parameters {
    /// Their handles are the first that a program gives out.
    pub(crate) fn new(entries: &Entries<f64>, program: &mut ProgramBuilder) -> Self {
        let entry = |(name, value): &(At<String>, f64)| (name.value.clone(), program.param(), *value);
        Self(entries.0.iter().map(entry).collect())
    }

    /// The value of a constant, or of a function of nothing but parameters. It serves to check what a config gives, and
    /// must not decide what a model records.
    pub fn value_of(&self, value: Expr) -> Option<f64> {
        let is_known = |node: &Expr| match node.op() {
            Op::Constant(_) => true,
            Op::Param(param) => self.get(param).is_some(),
            _ => !node.operands().is_empty(),
        };
        let evaluate = || self.on_host(&[value]).evaluate(|input| unreachable!("{input:?} is not known"))[0];
        let is_fixed = || self.occur_in(&[value]) && post_order(&[value]).iter().all(is_known);
        value.as_constant().or_else(|| is_fixed().then(evaluate))
    }

    /// Each name with its value, in the config's order.
    #[doc(hidden)]
    pub fn values(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0.iter().map(|(name, _, value)| (name.as_str(), *value))
    }

    /// Tells the kernels the values.
    #[doc(hidden)]
    pub fn publish(&self, simulation: &mut Simulation) {
        self.0.iter().for_each(|&(_, param, value)| simulation.set(param, value));
    }

    /// The one with this index, in a kernel.
    pub(crate) fn expr(&self, index: usize) -> Expr {
        self.0[index].1.expr()
    }

    /// The value of a program's parameter, if it is one of the config's.
    pub(crate) fn get(&self, param: Param) -> Option<f64> {
        self.0.iter().find(|(_, own, _)| *own == param).map(|&(.., value)| value)
    }

    /// Whether any occurs in these values, outside their stages.
    pub(crate) fn occur_in(&self, values: &[Expr]) -> bool {
        let is_own = |node: &Expr| matches!(node.op(), Op::Param(param) if self.get(param).is_some());
        !self.0.is_empty() && post_order(values).iter().any(is_own)
    }

    /// A function that has the values in place of the parameters.
    pub(crate) fn on_host(&self, values: &[Expr]) -> HostFunction {
        HostFunction::new(values).given(|param| self.get(param))
    }
}
