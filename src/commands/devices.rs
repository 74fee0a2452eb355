//! `sim devices`.

use serde::Serialize;

use super::Context;
use crate::{BackendChoice, DeviceChoice, Result, console, units};

/// A device, or a backend that has none.
#[derive(Serialize)]
struct Entry {
    backend: &'static str,
    available: bool,
    device: Option<usize>,
    name: Option<String>,
    memory: Option<u64>,
    version: Option<String>,
    /// Why it is unavailable, or what to beware of.
    note: Option<String>,
}

#[derive(Serialize)]
struct Listing {
    auto: &'static str,
    devices: Vec<Entry>,
}

fn entry(
    choice: BackendChoice,
    device: Option<usize>,
    opened: sim_core::Result<std::sync::Arc<dyn sim_core::Backend>>,
) -> Entry {
    let entry = Entry {
        backend: choice.name(),
        available: opened.is_ok(),
        device,
        name: None,
        memory: None,
        version: None,
        note: None,
    };
    match opened {
        Ok(backend) => {
            let info = backend.device().map(|device| device.info().clone());
            let note = info
                .as_ref()
                .filter(|info| !info.exact_f32)
                .map(|_| "its f32 results may differ in the last bits".into());
            Entry {
                name: Some(backend.device_name()),
                memory: info.as_ref().map(|info| info.memory),
                version: info.map(|info| info.version),
                note,
                ..entry
            }
        }
        Err(sim_core::Error::Unavailable { reason, .. }) => Entry { note: Some(reason), ..entry },
        Err(error) => Entry { note: Some(error.to_string()), ..entry },
    }
}

pub(crate) fn execute(context: &Context) -> Result<()> {
    let entries = |choice: BackendChoice| match choice.device_count() {
        Ok(count) => (0..count)
            .map(|number| entry(choice, Some(number), choice.open_device(DeviceChoice::Number(number))))
            .collect(),
        Err(error) => vec![entry(choice, None, Err(error))],
    };
    let listing = Listing {
        auto: BackendChoice::Auto.open()?.name(),
        devices: BackendChoice::NAMED.into_iter().flat_map(entries).collect(),
    };
    let line = |entry: &Entry| {
        let facts = [
            entry.name.clone(),
            entry.memory.map(|bytes| units::bytes(bytes as f64)),
            entry.version.clone(),
            entry.note.clone(),
        ];
        let facts = facts.into_iter().flatten().collect::<Vec<_>>().join("; ");
        let number = entry.device.map_or("-".into(), |number| number.to_string());
        [entry.backend.into(), number, if entry.available { facts } else { format!("unavailable: {facts}") }]
    };
    let rows: Vec<_> =
        [["backend", "device", ""].map(String::from)].into_iter().chain(listing.devices.iter().map(line)).collect();
    context.print(&listing, format_args!("{}\n\n--backend auto takes {}", console::table(&rows), listing.auto))
}
