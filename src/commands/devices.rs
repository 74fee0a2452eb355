//! `sim devices`.

use serde::Serialize;
use sim_core::backend::Provider;

use super::Context;
use crate::providers::AUTO;
use crate::{DeviceChoice, Result, console, units};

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
    backend: &'static str,
    device: Option<usize>,
    opened: sim_core::Result<std::sync::Arc<dyn sim_core::Backend>>,
) -> Entry {
    let entry =
        Entry { backend, available: opened.is_ok(), device, name: None, memory: None, version: None, note: None };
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
    let open = |name, number| context.providers.open(name, DeviceChoice::Number(number)).map(|(backend, _)| backend);
    let entries = |provider: &dyn Provider| match (provider.name(), provider.devices()) {
        (name, Ok(devices)) if devices.is_empty() => vec![entry(name, None, open(name, 0))],
        (name, Ok(devices)) => (0..devices.len()).map(|number| entry(name, Some(number), open(name, number))).collect(),
        (name, Err(error)) => vec![entry(name, None, Err(error))],
    };
    let listing =
        Listing { auto: open(AUTO, 0)?.name(), devices: context.providers.iter().flat_map(entries).collect() };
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
