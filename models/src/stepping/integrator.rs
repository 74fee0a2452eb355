//! Runs a Runge-Kutta method. It has one kernel for all its stages, which parameters tell apart, so the right-hand
//! side is compiled once.

use sim_core::{Action, Expr, Kernel, KernelBuilder, Param, ProgramBuilder, Result, Simulation, Vector, when};

use super::{Method, State};

type Preparation<'a> = &'a mut dyn FnMut(&mut Simulation, usize) -> Result<()>;

/// The copies of a state, and the actions, with which a [`Method`] advances it.
pub struct Integrator {
    method: Method,
    state: State,
    /// Receives each stage's result. After a step it holds the last stage's input.
    next: State,
    /// Holds the start of the step from its second stage on. Forward Euler needs none.
    start: Option<State>,
    /// The classic method's sum of rates, or the stabilised one's first rates.
    kept: Option<State>,
    fills: Vec<Action>,
    /// 1 in a step's first stage, and else 0.
    is_first: Param,
    weights: [Param; 4],
    evaluations: u64,
}

impl Integrator {
    /// `fills` prepares the state for each evaluation of its rates.
    pub fn new(program: &mut ProgramBuilder, method: Method, state: &State, fills: &[Action]) -> Self {
        let (is_first, weights) = (program.param(), [(); 4].map(|()| program.param()));
        let next = state.twin(program);
        let start = (method != Method::ForwardEuler).then(|| state.twin(program));
        let kept = matches!(method, Method::Rk4 | Method::Stabilized).then(|| state.twin(program));
        Self { method, state: state.clone(), next, start, kept, fills: fills.into(), is_first, weights, evaluations: 0 }
    }

    /// Completes a kernel that takes any stage with these `rates`. `checks` adds what a stage's result must meet.
    pub fn record<'a>(
        &self,
        kernel: KernelBuilder<'a>,
        rates: &[Expr],
        checks: impl FnOnce(KernelBuilder<'a>, &[Expr]) -> KernelBuilder<'a>,
    ) -> Kernel {
        let rates = Vector::of(rates);
        let (values, kept) = match (self.method, &self.kept) {
            (Method::ForwardEuler, _) => (self.state.values() + Param::DT.expr() * &rates, Vector::default()),
            (_, None) => (self.convex(&rates), Vector::default()),
            (Method::Rk4, Some(sum)) => self.classic(&rates, sum),
            (_, Some(first_rates)) => self.legendre(&rates, first_rates),
        };
        let kernel = checks(self.next.store(kernel, &values), &values);
        self.kept.iter().fold(kernel, |kernel, state| state.store(kernel, &kept)).add()
    }

    /// The same for `Rk2` or `Rk3`, from the rates times the step. A scheme that has the step among its factors anyway
    /// so saves a product, and the first stage reads no second copy.
    pub(crate) fn record_changes<'a>(
        &self,
        kernel: KernelBuilder<'a>,
        changes: &[Expr],
        checks: impl FnOnce(KernelBuilder<'a>, &[Expr]) -> KernelBuilder<'a>,
    ) -> Kernel {
        assert!(matches!(self.method, Method::Rk2 | Method::Rk3), "only these are means of Euler steps");
        let (of_step, now) = (self.weights[2].expr(), self.state.values());
        let start = Vector::from(when(of_step.lt(1.0), &self.start().values(), &now));
        let values = &start + of_step * (now - &start + changes);
        checks(self.next.store(kernel, &values), &values).add()
    }

    /// A kernel that follows one from [`Integrator::record_changes`] in each stage, and adds further changes.
    pub(crate) fn record_further_changes<'a>(
        &self,
        mut kernel: KernelBuilder<'a>,
        changes: &[Expr],
        checks: impl FnOnce(KernelBuilder<'a>, &[Expr]) -> KernelBuilder<'a>,
    ) -> Kernel {
        let values = self.next.values() + self.weights[2].expr() * Vector::of(changes);
        for ((_, field, component), &value) in self.next.unknowns().zip(values.iter()) {
            if value != field.get(component) {
                kernel = kernel.store_component(field, component, value);
            }
        }
        checks(kernel, &values).add()
    }

    /// Queues a step of that kernel from `Param::TIME`. `stages` counts only for the stabilised method.
    pub fn step(&mut self, simulation: &mut Simulation, kernel: Kernel, dt: f64, stages: u32) -> Result<()> {
        self.step_in_parts(simulation, &[kernel], (dt, stages), None)
    }

    /// The same with several kernels in each stage. `prepare` is given each stage's number after the fills and before
    /// the kernels, to [update reductions](crate::Totals::update) or to [solve](crate::solver) for what the rates read.
    pub fn step_in_parts(
        &mut self,
        simulation: &mut Simulation,
        kernels: &[Kernel],
        (dt, stages): (f64, u32),
        mut prepare: Option<Preparation<'_>>,
    ) -> Result<()> {
        let (time, mut actions) = (simulation.get(Param::TIME), Vec::new());
        for (index, (fraction, weights)) in self.method.rows(stages).into_iter().enumerate() {
            if self.method != Method::ForwardEuler {
                actions.push(Action::Set(Param::TIME, time + fraction * dt));
                actions.push(Action::Set(self.is_first, f64::from(u8::from(index == 0))));
                actions.extend(self.weights.iter().zip(weights).map(|(&param, weight)| Action::Set(param, weight)));
            }
            actions.extend(&self.fills);
            if let Some(prepare) = &mut prepare {
                simulation.run(&std::mem::take(&mut actions))?;
                prepare(simulation, index)?;
            }
            actions.extend(kernels.iter().copied().map(Action::Launch));
            // The first stage's input becomes the start of the step by a swap, not by a copy.
            actions.extend(self.start.iter().filter(|_| index == 0).flat_map(|start| self.state.swap(start)));
            actions.extend(self.state.swap(&self.next));
            self.evaluations += 1;
        }
        simulation.run(&actions)
    }

    /// Returns to the state before the last step.
    pub fn undo(&self, simulation: &mut Simulation) -> Result<()> {
        simulation.run(&self.state.swap(self.start()))
    }

    /// The number of stages taken.
    pub fn evaluations(&self) -> u64 {
        self.evaluations
    }

    /// A copy of the state that is idle between steps.
    pub(crate) fn scratch(&self) -> &State {
        &self.next
    }

    /// Where a step leaves the state that it started from.
    pub(crate) fn start(&self) -> &State {
        self.start.as_ref().unwrap_or(&self.next)
    }

    /// An estimate of the last step's error: its distance from a result of lower order. The stabilised method needs the
    /// new state's rates in [`Integrator::scratch`]; Sommeijer, Shampine and Verwer, J. Comput. Appl. Math. 88 (1998) 315.
    pub(crate) fn error(&self) -> Option<Vector> {
        let (now, start, scratch) = (self.state.values(), self.start().values(), self.next.values());
        match self.method {
            Method::ForwardEuler => None,
            Method::Rk2 | Method::Rk4 => Some(now - scratch),
            Method::Rk3 => Some((now - &scratch) - (scratch - start)),
            Method::Stabilized => {
                Some((scratch + self.kept.as_ref()?.values()) * (0.4 * Param::DT.expr()) - (now - start) * 0.8)
            }
        }
    }

    /// `first` in the first stage. What `later` holds then is left from the step before, and must not reach the result.
    fn staged(&self, first: &Vector, later: &State) -> Vector {
        first.with(&later.values(), |first, later| self.is_first.expr().gt(0.0).select(first, later))
    }

    /// A mean of the start and an Euler step. Shu and Osher, J. Comput. Phys. 77 (1988) 439.
    fn convex(&self, rates: &Vector) -> Vector {
        let ([of_start, of_rate, ..], now) = (self.weights.map(Param::expr), self.state.values());
        let start = self.staged(&now, self.start());
        &now + (of_start * (start - &now) + (of_rate * Param::DT) * rates)
    }

    /// The next state, and the sum so far.
    fn classic(&self, rates: &Vector, sum: &State) -> (Vector, Vector) {
        let [in_sum, of_rate, of_sum, _] = self.weights.map(|weight| weight.expr() * Param::DT);
        let start = self.staged(&self.state.values(), self.start());
        let sums = self.staged(&rates.map(|_| 0.0.into()), sum) + in_sum * rates;
        (start + sums.with(rates, |sum, rate| of_sum.gt(0.0).select(sum, of_rate * rate)), sums)
    }

    /// The three-term recurrence of Meyer, Balsara and Aslam, J. Comput. Phys. 257 (2014) 594, in increments from the
    /// start so that a steady state stays steady. Each stage overwrites the one before the last.
    fn legendre(&self, rates: &Vector, first_rates: &State) -> (Vector, Vector) {
        let ([of_last, of_older, of_rate, of_first_rate], now) = (self.weights.map(Param::expr), self.state.values());
        let (start, first) = (self.staged(&now, self.start()), self.staged(rates, first_rates));
        let older = (self.next.values() - &start).map(|increment| of_older.equals(0.0).select(0.0, increment));
        let pushed = (of_rate * Param::DT) * rates + (of_first_rate * Param::DT) * &first;
        (&start + (of_last * (now - &start) + of_older * older + pushed), first)
    }
}
