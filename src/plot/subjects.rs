//! Which fields and diagnostics go into which panel, and in which colours.

use sim_config::{Config, Read};
use sim_plot::colors::{Color, MELT, MUTED, category};
use sim_store::Layout;

use super::grains::{BOUNDARY, GRAIN};
use crate::Result;

/// The name under which all phases are drawn together.
const PHASES: &str = "phases";
/// That of a polycrystal in the colours of its orientations.
const GRAINS: &str = "grains";
const PHASE_PREFIX: &str = "phi_";
/// The phase-field model's diagnostics that share a panel.
const FAMILIES: [&str; 2] = ["fraction_", "solute_"];

/// One dataset of a panel.
pub(crate) struct Member {
    pub dataset: String,
    pub label: String,
    pub color: Color,
    pub is_melt: bool,
}

impl Member {
    /// The melt is pale in an image, which a line could not be.
    pub fn area_color(&self) -> Color {
        if self.is_melt { MELT } else { self.color }
    }
}

/// What one panel shows.
pub(crate) struct Subject {
    pub name: String,
    pub members: Vec<Member>,
    pub kind: Kind,
}

/// How an image colours the members.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Scale,
    /// They are shares of a whole, whose colours are mixed.
    Mixture,
    Ids,
    Orientations,
}

impl Subject {
    fn single(dataset: &str) -> Self {
        let member = Member { dataset: dataset.into(), label: dataset.into(), color: category(0), is_melt: false };
        Self { name: dataset.into(), members: vec![member], kind: Kind::Scale }
    }

    /// The datasets whose names share a prefix, if there are several.
    fn family(name: &str, prefix: &str, datasets: &[String], layout: &Layout) -> Option<Self> {
        if layout.provenance.model != "phasefield" {
            return None;
        }
        let melt = melt(layout);
        // Colours follow the state, so that a phase has the same one whichever fields were written.
        let phases = layout.state.iter().filter_map(|name| name.strip_prefix(PHASE_PREFIX));
        let solids: Vec<_> = phases.filter(|phase| Some(*phase) != melt.as_deref()).collect();
        let member = |(index, (dataset, label)): (usize, (&String, &str))| {
            let is_melt = Some(label) == melt.as_deref();
            let color = if is_melt {
                MUTED
            } else {
                category(solids.iter().position(|solid| *solid == label).unwrap_or(index))
            };
            Member { dataset: dataset.clone(), label: label.into(), color, is_melt }
        };
        let labelled = datasets.iter().filter_map(|dataset| Some((dataset, dataset.strip_prefix(prefix)?)));
        let members: Vec<_> = labelled.enumerate().map(member).collect();
        let kind = if prefix == PHASE_PREFIX { Kind::Mixture } else { Kind::Scale };
        (members.len() > 1).then(|| Self { name: name.into(), members, kind })
    }

    /// The fields of these names, or all.
    pub fn fields(layout: &Layout, names: &[String]) -> Result<Vec<Self>> {
        let families = || {
            Self::grains(layout).into_iter().chain(Self::family(PHASES, PHASE_PREFIX, &layout.fields, layout)).collect()
        };
        let mut subjects = choose("field", &layout.fields, families, names)?;
        subjects
            .iter_mut()
            .filter(|subject| layout.holds_ids(&subject.name))
            .for_each(|subject| subject.kind = Kind::Ids);
        Ok(subjects)
    }

    fn grains(layout: &Layout) -> Option<Self> {
        let members = [GRAIN, BOUNDARY].into_iter().filter(|name| layout.fields.iter().any(|field| field == name));
        let members = members.flat_map(|name| Self::single(name).members).collect();
        let has_image = layout.holds_ids(GRAIN) && layout.grid.dimensions() > 1;
        has_image.then(|| Self { name: GRAINS.into(), members, kind: Kind::Orientations })
    }

    /// The diagnostics of these names, or all.
    pub fn diagnostics(layout: &Layout, names: &[String]) -> Result<Vec<Self>> {
        let family = |prefix: &&str| Self::family(prefix.trim_end_matches('_'), prefix, &layout.diagnostics, layout);
        choose("diagnostic", &layout.diagnostics, || FAMILIES.iter().filter_map(family).collect(), names)
    }
}

fn choose(
    kind: &str,
    datasets: &[String],
    families: impl Fn() -> Vec<Subject>,
    names: &[String],
) -> Result<Vec<Subject>> {
    if names.is_empty() {
        let mut subjects = families();
        let is_drawn = |dataset: &&String| {
            subjects.iter().flat_map(|family| &family.members).any(|member| member.dataset == **dataset)
        };
        let singles: Vec<_> =
            datasets.iter().filter(|dataset| !is_drawn(dataset)).map(|dataset| Subject::single(dataset)).collect();
        subjects.extend(singles);
        return Ok(subjects);
    }
    let named = |name: &String| {
        let single = datasets.contains(name).then(|| Subject::single(name));
        single.or_else(|| families().into_iter().find(|family| family.name == *name)).ok_or_else(|| {
            let known = families().into_iter().map(|family| family.name).chain(datasets.iter().cloned());
            sim_config::Error::new(format!("the output has no {kind} `{name}`")).suggest(name, known).into()
        })
    };
    names.iter().map(named).collect()
}

fn melt(layout: &Layout) -> Option<String> {
    let config = Config::parse(&layout.provenance.config, "config.toml", &[]).ok()?;
    String::read(config.get("phasefield.melt")?, &config).ok()
}
