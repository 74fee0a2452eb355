//! What the library logs on a worker's threads, kept until Python fetches it.

use std::cell::OnceCell;
use std::fmt::{self, Write as _};
use std::sync::{Arc, Mutex, Once, PoisonError};

use tracing::field::Field;
use tracing::{Event, Level, Metadata, Subscriber, span};

thread_local! {
    static OF_THIS_THREAD: OnceCell<Messages> = const { OnceCell::new() };
}

/// Each text, and whether it is a warning.
#[derive(Clone, Default)]
pub struct Messages(Arc<Mutex<Vec<(String, bool)>>>);

impl Messages {
    /// Has them gather all that this thread logs.
    pub fn listen(&self) {
        static SUBSCRIPTION: Once = Once::new();
        // The module has a copy of `tracing` to itself, so this is global to nothing else.
        SUBSCRIPTION.call_once(|| drop(tracing::subscriber::set_global_default(Gatherer)));
        OF_THIS_THREAD.with(|own| drop(own.set(self.clone())));
    }

    pub fn take(&self) -> Vec<(String, bool)> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

struct Gatherer;

impl Subscriber for Gatherer {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.is_event() && *metadata.level() <= Level::INFO
    }

    fn event(&self, event: &Event) {
        let Some(Messages(messages)) = OF_THIS_THREAD.with(|own| own.get().cloned()) else { return };
        let mut text = String::new();
        event.record(&mut |_: &Field, value: &dyn fmt::Debug| _ = write!(text, "{value:?}"));
        messages.lock().unwrap_or_else(PoisonError::into_inner).push((text, *event.metadata().level() <= Level::WARN));
    }

    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
