//! Turns the keys into an [`Alloy`], refusing what the equations cannot use.

use sim_config::{At, Mistakes, Name, Result};

use super::alloy::{Alloy, Thermodynamics};
use super::keys::{AlloyKeys, PhaseKeys};
use super::{MAX_COMPONENTS, MAX_PHASES, interfaces};

impl Alloy {
    /// `listed` holds the keys of the phases in their order here.
    pub fn new(
        keys: &AlloyKeys,
        listed: &[&At<PhaseKeys>],
        Thermodynamics { components, phases, mu_far, path }: Thermodynamics,
        dimensions: usize,
        seed: u64,
    ) -> Result<Self> {
        Ok(Self {
            interfaces: interfaces::read(keys, listed, &phases, dimensions)?,
            has_melt: keys.melt.is_some(),
            components,
            phases,
            mu_far,
            path,
            epsilon: keys.epsilon.0,
            triple_penalty: keys.triple_penalty.0,
            anti_trapping: keys.anti_trapping && keys.melt.is_some(),
            noise: keys.noise.0,
            white_noise: keys.white_noise.0,
            // Philox has one word of key to spare.
            seed: (seed ^ seed >> 32) as u32,
        })
    }

    /// The position of the phase that a key names.
    pub fn phase_named(&self, name: &At<String>) -> Result<usize> {
        position(name, self.phases.iter().map(|phase| phase.name.as_str()))
    }
}

pub(super) fn position<'a>(name: &At<String>, phases: impl Iterator<Item = &'a str> + Clone) -> Result<usize> {
    let unknown = || name.error(format!("there is no phase named {:?}", name.value)).suggest(name, phases.clone());
    phases.clone().position(|known| known == name.value).ok_or_else(unknown)
}

fn check_distinct<'a>(names: impl Iterator<Item = &'a At<Name>>, what: &str) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    match names.into_iter().find(|name| !seen.insert(&name.value)) {
        Some(name) => Err(name.error(format!("two {what} are named `{}`", name.value)).help("rename one of them")),
        None => Ok(()),
    }
}

pub(super) fn check_components(components: &At<Vec<At<Name>>>) -> Result<()> {
    if !(1..=MAX_COMPONENTS).contains(&components.len()) {
        let count = components.len();
        return Err(
            components.error(format!("the model takes 1 to {MAX_COMPONENTS} components, but there are {count}"))
        );
    }
    check_distinct(components.iter(), "components")
}

pub(super) fn melt_last(keys: &AlloyKeys) -> Result<Vec<&At<PhaseKeys>>> {
    let mut phases: Vec<_> = keys.phases.iter().collect();
    let least = 1 + usize::from(keys.melt.is_some());
    if !(least..=MAX_PHASES).contains(&phases.len()) {
        let cause = format!("the model takes {least} to {MAX_PHASES} phases, but there are {}", phases.len());
        return Err(keys.phases.error(cause).note("a melt is one of them"));
    }
    check_distinct(phases.iter().map(|phase| &phase.name), "phases")?;
    let Some(melt) = &keys.melt else { return Ok(phases) };
    let melt = phases.remove(position(melt, keys.phases.iter().map(|phase| &**phase.name))?);
    if let Some(orientation) = &melt.orientation {
        return Err(orientation.error("the melt has no orientation").help("give it to a solid phase"));
    }
    phases.push(melt);
    Ok(phases)
}

/// Solute needs a diffusivity in each phase, and without solute no key may describe any.
pub(super) fn check_solute_keys(keys: &AlloyKeys) -> Result<()> {
    if keys.grains.is_none() || keys.components.is_some() || keys.alloy.is_some() {
        let lacks = |phase: &At<PhaseKeys>| {
            let remedy = "add `diffusivity`, a number: that of every component in this phase";
            phase.error(format!("`{}.diffusivity` is missing", phase.place.key())).help(remedy)
        };
        return Mistakes::refuse(keys.phases.iter().filter(|phase| phase.diffusivity.is_none()).map(lacks));
    }
    let given = keys.phases.iter().filter_map(|phase| phase.diffusivity.as_ref());
    Mistakes::refuse(
        given.map(|key| key.error("nothing diffuses without `components`").help("name them, or remove this")),
    )
}
