//! Steps and time: how long each step is, and when a frame, a row of diagnostics or the end is due.
//!
//! With a fixed dt, time is a product and never a running sum, so a stop that is a whole number of steps away is met
//! by whole steps. Only a stop that lies between two steps shortens one. All of this is f64, in any precision.

use std::collections::BTreeMap;
use std::sync::Arc;

/// Times this close, relative to their size, differ only by the rounding of the user's decimal numbers.
const SAME_TIME: f64 = 1e-13;
/// Marks a saved state in which `time.until` has held.
const CONDITION_MET: &str = "until_has_held";

/// A length of a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Span {
    Steps(u64),
    Time(f64),
}

/// What `[time]` and `[output]` ask for.
#[derive(Clone, Debug)]
pub(crate) struct Timing {
    /// The fixed step, unless the model chooses each one.
    pub dt: Option<f64>,
    /// An infinite time if only a condition ends the run.
    pub end: Span,
    pub frames: Option<Span>,
    pub diagnostics: Option<Span>,
    /// Times with a frame, in rising order, and whether they have diagnostics too.
    pub times: Arc<[f64]>,
    pub samples_at_times: bool,
}

/// The next step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stride {
    pub dt: f64,
    /// The stop that it was shortened to land on.
    lands_on: Option<f64>,
    /// Whether that stop is the end alone, so that a longer run would not shorten this step.
    pub only_for_end: bool,
}

/// What is due at the present step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Due {
    pub frame: bool,
    pub diagnostics: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Clock {
    timing: Timing,
    step: u64,
    /// The step and time from which all steps have had the fixed length.
    anchor: (u64, f64),
    /// The next times of the frames and the diagnostics; infinite for those that go by steps.
    stops: [f64; 2],
    /// The next of the listed times, and a caller's own stop. Either is infinite if there is none.
    listed: f64,
    goal: f64,
    /// The stop that the present step has reached.
    reached: Option<f64>,
    is_condition_met: bool,
}

impl Clock {
    pub fn new(timing: Timing) -> Self {
        Self::at(timing, 0, (0, 0.0))
    }

    /// The clock that [`save`](Self::save)d these `scalars` at `step`.
    pub fn restore(timing: Timing, step: u64, scalars: &BTreeMap<String, f64>) -> Option<Self> {
        let anchor = (*scalars.get("clock_step")? as u64, *scalars.get("clock_time")?);
        let anchor = match (scalars.get("clock_dt"), timing.dt) {
            _ if anchor.0 > step => return None,
            // A model that derives its fixed step may come to another one for a later end.
            (Some(&earlier), Some(dt)) if earlier != dt => {
                let [from, to] = [earlier, dt].map(crate::units::number);
                tracing::warn!("the step changes from {from} to {to}, so the result is not that of an unbroken run");
                (step, anchor.1 + (step - anchor.0) as f64 * earlier)
            }
            _ => anchor,
        };
        Some(Self::at(timing, step, anchor))
    }

    pub fn save(&self, scalars: &mut BTreeMap<String, f64>) {
        scalars.extend([("clock_step".into(), self.anchor.0 as f64), ("clock_time".into(), self.anchor.1)]);
        scalars.extend(self.timing.dt.map(|dt| ("clock_dt".into(), dt)));
        scalars.extend(self.is_condition_met.then(|| (CONDITION_MET.into(), 1.0)));
    }

    /// Whether the clock that saved these had ended by its condition. A restored one has not, as that may have changed.
    pub fn had_met_condition(scalars: &BTreeMap<String, f64>) -> bool {
        scalars.contains_key(CONDITION_MET)
    }

    fn at(timing: Timing, step: u64, anchor: (u64, f64)) -> Self {
        let (cadences, listed, goal) = ([timing.frames, timing.diagnostics], f64::INFINITY, f64::INFINITY);
        let mut clock =
            Self { timing, step, anchor, stops: [0.0; 2], listed, goal, reached: None, is_condition_met: false };
        clock.stops = cadences.map(|cadence| next_stop(cadence, clock.time()));
        clock.listed = clock.timing.listed_after(clock.time());
        clock
    }

    /// Has the steps land on one more time, or no longer.
    pub fn stop_at(&mut self, time: Option<f64>) {
        let is_end = |time| matches!(self.timing.end, Span::Time(end) if is_same(time, end));
        self.goal = time.filter(|&time| !is_end(time)).unwrap_or(f64::INFINITY);
    }

    pub fn set_condition_met(&mut self, is_met: bool) {
        self.is_condition_met = is_met;
    }

    pub fn has_reached(&self, time: f64) -> bool {
        has_reached(self.time(), time)
    }

    pub fn has_passed(&self, time: f64) -> bool {
        !has_reached(time, self.time())
    }

    pub fn step(&self) -> u64 {
        self.step
    }

    pub fn fixed_step(&self) -> Option<f64> {
        self.timing.dt
    }

    /// The time that the model sees.
    pub fn time(&self) -> f64 {
        self.anchor.1 + (self.step - self.anchor.0) as f64 * self.timing.dt.unwrap_or(0.0)
    }

    /// The time as the user would write it: 0.3 after three steps of 0.1.
    pub fn shown_time(&self) -> f64 {
        self.reached.unwrap_or_else(|| as_decimal(self.time()))
    }

    pub fn is_finished(&self) -> bool {
        self.is_condition_met || self.timing.is_reached(self.step, self.time())
    }

    /// How much of the run is done, from 0 to 1.
    pub fn progress(&self) -> f64 {
        let share = match self.timing.end {
            _ if self.is_condition_met => 1.0,
            Span::Steps(steps) => self.step as f64 / steps as f64,
            Span::Time(end) => self.time() / end,
        };
        share.min(1.0)
    }

    /// The next step: `longest`, unless that would pass a stop.
    pub fn stride(&self, longest: f64) -> Stride {
        match self.timing.end {
            Span::Time(end) if !has_reached(end, self.next_output()) && !self.has_reached(end) => {
                self.stride_until(end, true, longest)
            }
            _ => self.stride_beyond_end(longest),
        }
    }

    /// The next step of a run with a later end.
    pub fn stride_beyond_end(&self, longest: f64) -> Stride {
        self.stride_until(self.next_output(), false, longest)
    }

    fn next_output(&self) -> f64 {
        self.stops[0].min(self.stops[1]).min(self.listed).min(self.goal)
    }

    fn stride_until(&self, stop: f64, only_for_end: bool, longest: f64) -> Stride {
        if has_reached(stop, self.time() + longest) {
            Stride { dt: longest, lands_on: None, only_for_end: false }
        } else {
            Stride { dt: stop - self.time(), lands_on: Some(stop), only_for_end }
        }
    }

    /// Counts a step that has `taken` all of its stride, or less if the model had to retry it.
    pub fn advance(&mut self, stride: Stride, taken: f64) -> Due {
        let (before, next) = (self.time(), self.step + 1);
        match stride.lands_on {
            Some(stop) if taken == stride.dt => self.anchor = (next, stop),
            _ if Some(taken) == self.timing.dt => {}
            _ => self.anchor = (next, before + taken),
        }
        self.step = next;

        let time = self.time();
        self.reached = match self.timing.end {
            Span::Time(end) if is_same(time, end) => Some(end),
            _ => Some(self.goal).filter(|&goal| is_same(time, goal)),
        };
        // Where stops coincide, the frame's time is the one shown.
        let diagnostics = self.pass(1, self.timing.diagnostics, time);
        let (frame, is_listed) = (self.pass(0, self.timing.frames, time), has_reached(time, self.listed));
        if is_listed {
            self.reached = Some(std::mem::replace(&mut self.listed, self.timing.listed_after(time)));
        }
        Due { frame: frame || is_listed, diagnostics: diagnostics || is_listed && self.timing.samples_at_times }
    }

    fn pass(&mut self, stop: usize, cadence: Option<Span>, time: f64) -> bool {
        match cadence {
            Some(Span::Steps(every)) => self.step.is_multiple_of(every),
            Some(Span::Time(_)) if has_reached(time, self.stops[stop]) => {
                self.reached = Some(std::mem::replace(&mut self.stops[stop], next_stop(cadence, time)));
                true
            }
            _ => false,
        }
    }
}

impl Timing {
    /// A run with no frames or diagnostics between its first and its last.
    pub fn new(dt: Option<f64>, end: Span) -> Self {
        Self { dt, end, frames: None, diagnostics: None, times: Arc::default(), samples_at_times: true }
    }

    /// Whether the end is no earlier than a time, as far as that is known.
    pub fn reaches(&self, time: f64) -> bool {
        !matches!(self.end, Span::Time(end) if !has_reached(end, time))
    }

    fn listed_after(&self, time: f64) -> f64 {
        let passed = self.times.partition_point(|&listed| has_reached(time, listed));
        self.times.get(passed).copied().unwrap_or(f64::INFINITY)
    }

    /// Whether a run that stands here has come to its end.
    pub fn is_reached(&self, step: u64, time: f64) -> bool {
        match self.end {
            Span::Steps(steps) => step >= steps,
            Span::Time(end) => has_reached(time, end),
        }
    }

    /// The number of steps, leaving out those that landing on stops adds, if they are `dt` long.
    pub fn step_count(&self, dt: Option<f64>) -> Option<f64> {
        count(self.end, Span::Steps(1), dt)
    }

    /// The number of frames, the first and last included, if steps are `dt` long.
    pub fn frame_count(&self, dt: Option<f64>) -> Option<f64> {
        self.count_of(self.frames, &self.times, dt)
    }

    /// The same for the rows of diagnostics.
    pub fn row_count(&self, dt: Option<f64>) -> Option<f64> {
        self.count_of(self.diagnostics, if self.samples_at_times { &self.times } else { &[] }, dt)
    }

    fn count_of(&self, cadence: Option<Span>, times: &[f64], dt: Option<f64>) -> Option<f64> {
        let later = cadence.map_or(Some(f64::from(!self.is_reached(0, 0.0))), |every| count(self.end, every, dt))?;
        let end = match self.end {
            Span::Time(end) => end,
            Span::Steps(steps) => dt.map_or(f64::INFINITY, |dt| steps as f64 * dt),
        };
        Some(1.0 + later + times.iter().filter(|&&time| time > 0.0 && !has_reached(time, end)).count() as f64)
    }
}

/// How many times `every` starts within `whole`.
fn count(whole: Span, every: Span, dt: Option<f64>) -> Option<f64> {
    let ratio = match (whole, every) {
        (Span::Steps(whole), Span::Steps(every)) => return Some(whole.div_ceil(every) as f64),
        (Span::Time(whole), Span::Time(every)) => whole / every,
        (Span::Steps(whole), Span::Time(every)) => whole as f64 * dt?.min(every) / every,
        (Span::Time(whole), Span::Steps(every)) => whole / (every as f64 * dt?),
    };
    ratio.is_finite().then(|| (ratio * (1.0 - SAME_TIME)).ceil())
}

fn has_reached(time: f64, stop: f64) -> bool {
    time >= stop * (1.0 - SAME_TIME)
}

fn is_same(a: f64, b: f64) -> bool {
    has_reached(a, b) && has_reached(b, a)
}

fn next_stop(cadence: Option<Span>, time: f64) -> f64 {
    let Some(Span::Time(every)) = cadence else { return f64::INFINITY };
    let stop = |count: f64| as_decimal(count * every);
    let count = (time / every).floor() + 1.0;
    if has_reached(time, stop(count)) { stop(count + 1.0) } else { stop(count) }
}

/// The decimal of at most 14 digits that a product has missed by rounding, if there is one.
fn as_decimal(product: f64) -> f64 {
    let decimal = format!("{product:.13e}").parse().unwrap_or(product);
    if (decimal - product).abs() <= 2.0 * f64::EPSILON * product { decimal } else { product }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn timing(dt: f64, every: f64, end: f64) -> Timing {
        Timing { frames: Some(Span::Time(every)), ..Timing::new(Some(dt), Span::Time(end)) }
    }

    /// Each step's length, and the time of each frame after the first.
    fn run(clock: &mut Clock, longest: f64) -> (Vec<f64>, Vec<f64>) {
        let (mut steps, mut frames) = (Vec::new(), Vec::new());
        while !clock.is_finished() {
            let stride = clock.stride(longest);
            steps.push(stride.dt);
            if clock.advance(stride, stride.dt).frame || clock.is_finished() {
                frames.push(clock.shown_time());
            }
        }
        (steps, frames)
    }

    #[test]
    fn a_stop_between_steps_shortens_one() {
        let (steps, frames) = run(&mut Clock::new(timing(0.75, 2.0, 4.5)), 0.75);
        assert_eq!((steps, frames), (vec![0.75, 0.75, 0.5, 0.75, 0.75, 0.5, 0.5], vec![2.0, 4.0, 4.5]));
    }

    #[test]
    fn a_retried_step_does_not_land() {
        let mut clock = Clock::new(Timing { dt: None, ..timing(0.0, 1.0, 2.0) });
        let stride = clock.stride(4.0);
        assert_eq!((stride.dt, clock.advance(stride, 0.5).frame, clock.time()), (1.0, false, 0.5));
    }

    #[test]
    fn a_clock_that_is_restored_with_another_step_keeps_its_time() {
        let (mut clock, mut scalars) = (Clock::new(timing(0.5, 2.0, 2.0)), BTreeMap::new());
        clock.advance(clock.stride(0.5), 0.5);
        clock.save(&mut scalars);
        let mut restored = Clock::restore(timing(0.25, 2.0, 2.0), 1, &scalars).unwrap();
        assert_eq!((restored.time(), run(&mut restored, 0.25).0.len()), (0.5, 6));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn decimal_multiples_are_met_by_whole_steps(digits in 1..999_u64, power in -12..4, every in 1..30_u64, frames in 1..99_u64) {
            let decimal = |multiple: u64| format!("{}e{power}", digits * multiple).parse::<f64>().unwrap();
            let timing = timing(decimal(1), decimal(every), decimal(every * frames));
            let (steps, times) = run(&mut Clock::new(timing.clone()), decimal(1));
            prop_assert_eq!(steps, vec![decimal(1); (every * frames) as usize]);
            prop_assert_eq!(times, (1..=frames).map(|frame| decimal(every * frame)).collect::<Vec<_>>());
            prop_assert_eq!(timing.frame_count(timing.dt), Some(frames as f64 + 1.0));
        }

        #[test]
        fn a_restored_clock_goes_on_alike(dt in 0.01..1.0, every in 0.05..2.0, end in 3.0..9.0, pause in 0..3_usize) {
            let timing = timing(dt, every, end);
            let mut clock = Clock::new(timing.clone());
            for _ in 0..pause {
                let stride = clock.stride(dt);
                clock.advance(stride, stride.dt);
            }
            let mut scalars = BTreeMap::new();
            clock.save(&mut scalars);
            let restored = run(&mut Clock::restore(timing, clock.step(), &scalars).unwrap(), dt);
            prop_assert!(restored.0.iter().all(|&step| step > 0.0 && step <= dt));
            prop_assert_eq!(restored.1.last(), Some(&end));
            prop_assert_eq!(restored, run(&mut clock, dt));
        }
    }
}
