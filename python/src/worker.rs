//! A thread pool that does requests in turn.
//!
//! A [`Case`](sim::Case) cannot leave its thread, so one of the pool's threads keeps it and serves the requests. Rayon's
//! global pool is never started: it would outlive the work, and a forked process would wait for its threads forever.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use sim::fmm::{self, Dataset, Points};
use sim::{Earlier, Job, Value};

use crate::answer::{Answer, Failure, from_numpy};
use crate::messages::Messages;
use crate::session::Session;
use crate::task::{Outcome, Shared, Task};

/// As much as the command's main thread has, since expressions are read by recursion.
const STACK_BYTES: usize = 8 << 20;

type Work = Box<dyn FnOnce(&mut Session, &Arc<Shared>) -> Outcome + Send>;

struct Request {
    work: Work,
    task: Arc<Shared>,
    /// A share in [`Line::busy`].
    ticket: Arc<()>,
}

/// The way to the serving thread.
struct Line {
    requests: Sender<Request>,
    /// Is shared with each request that has not ended.
    busy: Arc<()>,
    /// Closes once the session is freed.
    freed: Mutex<Receiver<()>>,
}

/// Threads that hold one job or case. They end when it is dropped.
#[pyclass(frozen, module = "sim._native")]
pub struct Worker {
    line: Option<Line>,
    messages: Messages,
    process: u32,
}

#[pymethods]
impl Worker {
    /// With 0 threads it takes all cores, or `RAYON_NUM_THREADS`.
    #[new]
    fn new(py: Python<'_>, threads: usize) -> PyResult<Self> {
        let (messages, (requests, inbox), (alive, freed)) = (Messages::default(), mpsc::channel(), mpsc::channel());
        let listener = messages.clone();
        let builder = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES);
        let pool = builder.start_handler(move |_| listener.listen()).build().map_err(|error| {
            let help = "help: ask for fewer `threads`, or close the cases that are done with";
            Failure::refusal(format!("cannot start the threads: {error}\n  {help}")).into_python(py)
        })?;
        pool.spawn(move || {
            sim::core::expr::scoped(|| serve(&inbox));
            drop(alive);
        });
        let line = Line { requests, busy: Arc::default(), freed: Mutex::new(freed) };
        Ok(Self { line: Some(line), messages, process: std::process::id() })
    }

    /// What has been logged since the last call, and whether each is a warning.
    fn messages(&self) -> Vec<(String, bool)> {
        self.messages.take()
    }

    /// Reads the config at `path`, or the `text` that stands in for it, and opens the backend.
    #[pyo3(signature = (path, text, overrides, backend, device))]
    fn load(
        &self,
        path: PathBuf,
        text: Option<String>,
        overrides: Vec<String>,
        backend: String,
        device: Option<usize>,
    ) -> Task {
        self.submit(move |session, _| {
            let overrides: Vec<_> = overrides.iter().map(String::as_str).collect();
            let job = text.map_or_else(|| Job::load(&path, &overrides), |text| Job::parse(&text, &path, &overrides))?;
            session.load(job, &backend, device)
        })
    }

    fn check(&self) -> Task {
        self.submit(|session, _| session.check())
    }

    fn run(&self, folder: PathBuf, resume: bool, force: bool) -> Task {
        let earlier = match (resume, force) {
            (true, _) => Earlier::Resume,
            (_, true) => Earlier::Replace,
            _ => Earlier::Refuse,
        };
        self.submit(move |session, task| session.run(&folder, earlier, task.clone()))
    }

    fn start(&self) -> Task {
        self.submit(|session, _| session.start())
    }

    #[pyo3(signature = (until, steps))]
    fn advance(&self, until: Option<f64>, steps: Option<u64>) -> Task {
        self.submit(move |session, task| session.advance(until, steps, task))
    }

    fn status(&self) -> Task {
        self.on_case(|case| {
            Ok(Answer::table([
                ("step", Answer::Count(case.step())),
                ("time", Answer::Number(case.time())),
                ("finished", Answer::Flag(case.is_finished())),
                ("parameters", Answer::numbers(case.parameters())),
            ]))
        })
    }

    fn field(&self, name: String) -> Task {
        self.on_case(move |case| case.field(&name).map(Answer::Floats))
    }

    fn set_field(&self, name: String, values: &Bound<'_, PyAny>) -> PyResult<Task> {
        let values = from_numpy(values)?;
        Ok(self.on_case(move |case| case.set_field(&name, values.view()).map(|()| Answer::Nothing)))
    }

    fn evaluate(&self, text: String) -> Task {
        self.on_case(move |case| match case.evaluate(&text)? {
            Value::Number(number) => Ok(Answer::Number(number)),
            Value::Array(values) => Ok(Answer::Floats(values)),
            _ => Err(sim::Error::Usage(format!("`{text}` is neither a number nor an array"))),
        })
    }

    fn diagnostics(&self) -> Task {
        self.on_case(|case| case.diagnostics().map(Answer::numbers))
    }

    fn reset(&self, parameters: Vec<(String, f64)>) -> Task {
        self.on_case(move |case| {
            let parameters: Vec<_> = parameters.iter().map(|(name, value)| (name.as_str(), *value)).collect();
            case.reset(&parameters).map(|()| Answer::Nothing)
        })
    }

    /// `options` is the table `[fmm]` in TOML.
    #[pyo3(signature = (points, charges, options))]
    fn laplace(&self, points: Cloud<'_>, charges: &Bound<'_, PyAny>, options: String) -> PyResult<Task> {
        let charges = from_numpy(charges)?;
        self.on_points(points, move |points, task| {
            let field = fmm::laplace(points, charges.view(), &options, &task.stop)?;
            let gradient = field.gradient.map_or(Answer::Nothing, |values| Answer::Floats(values.into_dyn()));
            Ok(Answer::List(vec![Answer::Floats(field.potential.into_dyn()), gradient]))
        })
    }

    fn cost(&self, points: Cloud<'_>, options: String) -> PyResult<Task> {
        self.on_points(points, move |points, task| {
            let cost = fmm::cost(points, &options, &task.stop)?;
            let datasets = cost.datasets.into_iter().map(|(name, dataset)| match dataset {
                Dataset::Float(values) => (name, Answer::Floats(values)),
                Dataset::Integer(values) => (name, Answer::Integers(values)),
                _ => unreachable!("the package and the library are built together"),
            });
            Ok(Answer::List(vec![Answer::Text(cost.report.to_string()), Answer::table(datasets)]))
        })
    }
}

/// The sources, the targets and their radii.
type Cloud<'py> = (Bound<'py, PyAny>, Option<Bound<'py, PyAny>>, Option<Bound<'py, PyAny>>);

impl Worker {
    fn submit(&self, work: impl FnOnce(&mut Session, &Arc<Shared>) -> Outcome + Send + 'static) -> Task {
        let task = Arc::<Shared>::default();
        let line = self.line.as_ref().filter(|_| self.process == std::process::id());
        let send = |line: &Line| {
            line.requests.send(Request { work: Box::new(work), task: task.clone(), ticket: line.busy.clone() }).ok()
        };
        if line.and_then(send).is_none() {
            let help = "help: make the case in the process that uses it";
            task.end(Err(Failure::refusal(format!(
                "this case was made before a fork, and its threads stayed behind\n  {help}"
            ))));
        }
        Task(task)
    }

    fn on_case(&self, work: impl FnOnce(&mut sim::Case) -> sim::Result<Answer> + Send + 'static) -> Task {
        self.submit(|session, _| session.with_case(work))
    }

    fn on_points(
        &self,
        (sources, targets, radii): Cloud<'_>,
        work: impl FnOnce(&Points, &Shared) -> Outcome + Send + 'static,
    ) -> PyResult<Task> {
        let copy = |array: Option<Bound<'_, PyAny>>| array.as_ref().map(from_numpy).transpose();
        let (sources, targets, radii) = (from_numpy(&sources)?, copy(targets)?, copy(radii)?);
        Ok(self.submit(move |_, task| {
            let mut points = Points::new(sources.view());
            points.targets = targets.as_ref().map(|targets| targets.view());
            points.target_radii = radii.as_ref().map(|radii| radii.view());
            work(&points, task)
        }))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            // Its locks may be held by threads that this process does not have.
            return std::mem::forget(self.line.take());
        }
        let Some(Line { requests, busy, freed }) = self.line.take() else { return };
        drop(requests);
        // The memory is then free for the next case, and no driver is called while the process exits. Only work that
        // has been given up is left to end by itself.
        if let (1, Ok(freed)) = (Arc::strong_count(&busy), freed.into_inner()) {
            _ = freed.recv();
        }
    }
}

fn serve(inbox: &Receiver<Request>) {
    let mut session = Session::default();
    for Request { work, task, ticket } in inbox {
        let outcome = catch_unwind(AssertUnwindSafe(|| work(&mut session, &task))).unwrap_or_else(|panic| {
            // What it holds may be in any state, even one that cannot be dropped.
            std::mem::forget(std::mem::take(&mut session));
            let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(Failure::breakdown(format!("this is a bug in sim: {}", cause.unwrap_or("a panic"))))
        });
        drop(ticket);
        task.end(outcome);
    }
}
