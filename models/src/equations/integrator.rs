//! Explicit Runge-Kutta methods. Each has one kernel for all its stages, which parameters tell apart, so the
//! right-hand side is compiled once.

use sim_core::{Action, Expr, Kernel, Param, ProgramBuilder};

use super::keys::Method;
use super::state::State;

/// Most stages in a step of the stabilised method, whose rounding errors grow with their square.
pub(super) const MAX_STAGES: u32 = 2000;

/// One evaluation of the right-hand side: when it happens, in steps, and the weights of the method's kernel.
type StageRow = (f64, [f64; 4]);

pub(super) struct Integrator {
    method: Method,
    kernel: Kernel,
    /// 1 in a step's first stage, and else 0.
    is_first: Param,
    weights: [Param; 4],
    after_first: Vec<Action>,
    after_later: Vec<Action>,
}

/// What the kernels are made of.
struct Parts<'a> {
    state: &'a State,
    next: &'a State,
    rates: &'a [Expr],
    is_first: Expr,
    weights: [Expr; 4],
}

/// The next state, and the values that the kernel keeps for its later stages.
type Update = (Vec<Expr>, Option<(State, Vec<Expr>)>);

impl Integrator {
    pub fn new(program: &mut ProgramBuilder, method: Method, state: &State, rates: &[Expr]) -> Self {
        let (is_first, weights) = (program.param(), [(); 4].map(|()| program.param()));
        let next = state.twin(program);
        let parts =
            Parts { state, next: &next, rates, is_first: is_first.expr().gt(0.0), weights: weights.map(Param::expr) };
        let start = (method != Method::ForwardEuler).then(|| state.twin(program));
        let (values, kept) = match (method, &start) {
            (_, None) => parts.forward_euler(),
            (Method::Rk4, Some(start)) => parts.classic(start, state.twin(program)),
            (Method::Stabilized, Some(start)) => parts.legendre(start, state.twin(program)),
            (_, Some(start)) => parts.convex(start),
        };
        let kernel = next.store_finite(program.kernel(method.name()), &values, |name| format!("`{name}`"));
        let kernel = kept.iter().fold(kernel, |kernel, (state, values)| state.store(kernel, values)).add();
        // The first stage's input becomes the start of the step by a swap, not by a copy.
        let after_first = start.iter().flat_map(|start| state.swap(start)).chain(state.swap(&next)).collect();
        Self { method, kernel, is_first, weights, after_first, after_later: state.swap(&next) }
    }

    /// The actions of a step from `time`. `stages` counts only for the stabilised method.
    pub fn step(&self, fills: &[Action], time: f64, dt: f64, stages: u32) -> Vec<Action> {
        let mut actions = Vec::new();
        for (index, (fraction, weights)) in rows(self.method, stages).into_iter().enumerate() {
            if self.method != Method::ForwardEuler {
                actions.push(Action::Set(Param::TIME, time + fraction * dt));
                actions.push(Action::Set(self.is_first, f64::from(u8::from(index == 0))));
                actions.extend(self.weights.iter().zip(weights).map(|(&param, weight)| Action::Set(param, weight)));
            }
            actions.extend(fills);
            actions.push(Action::Launch(self.kernel));
            actions.extend(if index == 0 { &self.after_first } else { &self.after_later });
        }
        actions
    }
}

impl Parts<'_> {
    /// `first` in the first stage. What `later` holds then is left from the step before, and must not reach the result.
    fn staged(&self, first: &[Expr], later: &State) -> Vec<Expr> {
        first.iter().zip(later.values()).map(|(&first, later)| self.is_first.select(first, later)).collect()
    }

    fn each(&self, value: impl Fn(usize) -> Expr) -> Vec<Expr> {
        (0..self.rates.len()).map(value).collect()
    }

    fn forward_euler(&self) -> Update {
        let now = self.state.values();
        (self.each(|k| now[k] + Param::DT.expr() * self.rates[k]), None)
    }

    /// A mean of the start and an Euler step. Shu and Osher, J. Comput. Phys. 77 (1988) 439.
    fn convex(&self, start: &State) -> Update {
        let [of_start, of_rate, ..] = self.weights;
        let now = self.state.values();
        let start = self.staged(&now, start);
        (self.each(|k| now[k] + (of_start * (start[k] - now[k]) + (of_rate * Param::DT) * self.rates[k])), None)
    }

    fn classic(&self, start: &State, sum: State) -> Update {
        let [in_sum, of_rate, of_sum, _] = self.weights.map(|weight| weight * Param::DT);
        let start = self.staged(&self.state.values(), start);
        let so_far = self.staged(&self.each(|_| 0.0.into()), &sum);
        let sums = self.each(|k| so_far[k] + in_sum * self.rates[k]);
        let is_last = of_sum.gt(0.0);
        (self.each(|k| start[k] + is_last.select(sums[k], of_rate * self.rates[k])), Some((sum, sums)))
    }

    /// The three-term recurrence of Meyer, Balsara and Aslam, J. Comput. Phys. 257 (2014) 594, in increments from the
    /// start so that a steady state stays steady. Each stage overwrites the one before the last.
    fn legendre(&self, start: &State, first_rates: State) -> Update {
        let [of_last, of_older, of_rate, of_first_rate] = self.weights;
        let now = self.state.values();
        let (start, first) = (self.staged(&now, start), self.staged(self.rates, &first_rates));
        let older = self.next.values();
        let values = self.each(|k| {
            let older = of_older.equals(0.0).select(0.0, older[k] - start[k]);
            let pushed = (of_rate * Param::DT) * self.rates[k] + (of_first_rate * Param::DT) * first[k];
            start[k] + (of_last * (now[k] - start[k]) + of_older * older + pushed)
        });
        (values, Some((first_rates, first)))
    }
}

fn rows(method: Method, stages: u32) -> Vec<StageRow> {
    let convex = |fraction, of_start: f64| (fraction, [of_start, 1.0 - of_start, 0.0, 0.0]);
    match method {
        Method::ForwardEuler => vec![convex(0.0, 0.0)],
        Method::Rk2 => vec![convex(0.0, 0.0), convex(1.0, 0.5)],
        Method::Rk3 => vec![convex(0.0, 0.0), convex(1.0, 0.75), convex(0.5, 1.0 / 3.0)],
        Method::Rk4 => vec![
            (0.0, [1.0 / 6.0, 0.5, 0.0, 0.0]),
            (0.5, [1.0 / 3.0, 0.5, 0.0, 0.0]),
            (0.5, [1.0 / 3.0, 1.0, 0.0, 0.0]),
            (1.0, [1.0 / 6.0, 0.0, 1.0, 0.0]),
        ],
        Method::Stabilized => legendre_rows(stages),
    }
}

/// `j² + j - 2`, to which both the reach and the time of stage `j` are proportional.
fn growth(j: u32) -> f64 {
    f64::from(j) * f64::from(j + 1) - 2.0
}

fn legendre_rows(stages: u32) -> Vec<StageRow> {
    let w = 4.0 / growth(stages);
    let b = |j: u32| if j < 2 { 1.0 / 3.0 } else { growth(j) / (2.0 * (growth(j) + 2.0)) };
    let later = (2..=stages).map(|j| {
        let of_last = f64::from(2 * j - 1) / f64::from(j) * b(j) / b(j - 1);
        // The stage before the last is still the start when j is 2, so its increment is zero.
        let of_older = if j == 2 { 0.0 } else { -f64::from(j - 1) / f64::from(j) * b(j) / b(j - 2) };
        let fraction = if j == 2 { w / 3.0 } else { growth(j - 1) / growth(stages) };
        (fraction, [of_last, of_older, of_last * w, (b(j - 1) - 1.0) * of_last * w])
    });
    [(0.0, [0.0, 0.0, w / 3.0, 0.0])].into_iter().chain(later).collect()
}

/// The largest stable product of the step and an eigenvalue's size: on the negative real axis, or anywhere to the left
/// if the equations may oscillate and the method can follow that.
pub(super) fn reach(method: Method, stages: u32, may_oscillate: bool) -> f64 {
    match (method, may_oscillate) {
        (Method::ForwardEuler | Method::Rk2, _) => 2.0,
        (Method::Rk3, false) => 2.51,
        (Method::Rk3, true) => 1.73,
        (Method::Rk4, false) => 2.78,
        (Method::Rk4, true) => 2.61,
        (Method::Stabilized, _) => growth(stages) / 2.0,
    }
}

/// The fewest stages of the stabilised method that have this reach, if the limit allows them.
pub(super) fn stages_for(needed: f64) -> Option<u32> {
    (2..=MAX_STAGES).find(|&stages| reach(Method::Stabilized, stages, false) >= needed)
}
