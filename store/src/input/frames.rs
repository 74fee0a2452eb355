//! Which moment of a file is read, and how to say so.

use super::axes::Axis;
use super::short;
use crate::Reader;

/// The index of the frame that is `wanted`, or of the last.
pub fn choose(frames: usize, wanted: Option<i64>) -> Result<usize, String> {
    let wanted = wanted.unwrap_or(-1);
    let frame = usize::try_from(if wanted < 0 { frames as i64 + wanted } else { wanted });
    frame
        .ok()
        .filter(|&frame| frame < frames)
        .ok_or_else(|| format!("has {frames} frames, counted from 0, so no frame {wanted}"))
}

pub fn describe(file: Option<&Reader>, time: &Axis, frame: usize) -> String {
    let output = file.filter(|file| file.has_attribute("/", "format_version"));
    let step = output.and_then(|file| file.values::<u64>("step").ok()?.get(frame).map(|step| format!(", step {step}")));
    let when = time.coordinates.get(frame).map(|&time| format!(", t = {}", short(time)));
    format!("frame {frame} of {}{}{}", time.size, step.unwrap_or_default(), when.unwrap_or_default())
}

/// The dataset and the moment of a run's saved state, if that is newer than its last frame or the frames lack some of it.
pub fn saved_state(file: &Reader, name: &str) -> Option<(String, String)> {
    let dataset = Some(format!("restart/{name}")).filter(|dataset| file.contains(dataset))?;
    let (step, time) = (file.number::<u64>("restart", "step").ok()?, file.number("restart", "time").ok()?);
    let is_newer = file.values::<u64>("step").ok()?.last().is_none_or(|&last| last < step);
    (is_newer || !file.contains(name) || frames_lack_state(file))
        .then(|| (dataset, format!("the state saved at step {step}, t = {}", short(time))))
}

/// The fields of one state must be of one step, so if the frames lack any, all come from the saved state.
fn frames_lack_state(file: &Reader) -> bool {
    file.list("/", "state_names").is_ok_and(|names| !names.iter().all(|name| file.contains(name)))
}
