//! Which keys go together with grains, with a melt and with solute.

use sim_config::{At, Config, Error, Mistakes, Place, Result};

use crate::phasefield::alloy::Alloy;
use crate::phasefield::initial::InitialKeys;
use crate::phasefield::keys::{AlloyKeys, BoxKeys, ShapeKeys, SphereKeys};

/// The `triple_penalty` at which junctions move freely, in units of the greatest energy.
const SOUND_PENALTIES: std::ops::RangeInclusive<f64> = 5.0..=20.0;

pub(in crate::phasefield) fn check_keys(
    config: &Config,
    keys: &At<AlloyKeys>,
    initial: Option<&At<InitialKeys>>,
) -> Result<()> {
    if keys.grains.is_none() {
        return Mistakes::refuse(without_grains(keys, initial));
    }
    let mut errors = with_grains(keys);
    if config.get("phasefield.triple_penalty").is_none() {
        let remedy = "give about 12 times the greatest `energy`; without it, stray grains flood the boundaries";
        errors.push(keys.error("grains need `phasefield.triple_penalty`").help(remedy));
    }
    errors.extend(keys.melt.is_none().then(|| without_melt(keys)).into_iter().flatten());
    Mistakes::refuse(errors)
}

fn without_grains(keys: &At<AlloyKeys>, initial: Option<&At<InitialKeys>>) -> Vec<Error> {
    let shapes = initial.iter().flat_map(|initial| initial.shapes.iter().flatten());
    let shapes = shapes.filter_map(|shape| match &shape.value {
        ShapeKeys::Grains(_) => Some((&shape.place, "the shape `grains`")),
        ShapeKeys::Box(BoxKeys { orientation, .. }) | ShapeKeys::Sphere(SphereKeys { orientation, .. }) => {
            Some((&orientation.as_ref()?.place, "a shape's `orientation`"))
        }
        _ => None,
    });
    let map = initial.and_then(|initial| initial.grain_map.as_ref()).map(|map| (&map.place, "`grain_map`"));
    let refusal = |(place, what): (&Place, &str)| {
        place.error(format!("{what} needs grains")).help("add the table [phasefield.grains], which may be empty")
    };
    let melt = keys.melt.is_none().then(|| {
        keys.error("`phasefield.melt` is missing")
            .help("name the liquid phase; only with [phasefield.grains] may all be solid")
    });
    melt.into_iter().chain(shapes.chain(map).map(refusal)).collect()
}

fn with_grains(keys: &AlloyKeys) -> Vec<Error> {
    let of_phases = keys.phases.iter().map(|phase| &phase.orientation);
    let of_interfaces = keys.interfaces.iter().map(|interface| &interface.rotation);
    let angles = of_phases.chain(of_interfaces).chain(keys.interface_defaults.iter().map(|all| &all.rotation));
    let refusal = |place: &Place| {
        place
            .error(format!("`{}` cannot stand beside grains, each of which has its own orientation", place.key()))
            .help("give `orientation` to the shapes, or to the entries of `nucleation`")
    };
    angles.flatten().map(|angles| refusal(&angles.place)).collect()
}

fn without_melt(keys: &AlloyKeys) -> Vec<Error> {
    let places = [
        keys.alloy.as_ref().map(|key| &key.place),
        keys.melt_composition.as_ref().map(|key| &key.place),
        keys.heat.as_ref().map(|key| &key.place),
        keys.window.as_ref().map(|key| &key.place),
        keys.grains.as_ref().and_then(|grains| grains.nucleation.first()).map(|key| &key.place),
    ];
    let refusal = |place: &Place| {
        place.error(format!("`{}` needs a melt", place.key())).help("name the liquid phase in `phasefield.melt`")
    };
    places.into_iter().flatten().map(refusal).collect()
}

pub(super) fn doubt_of_triple_penalty(alloy: &Alloy) -> Option<String> {
    let ratio = alloy.triple_penalty / alloy.interfaces.iter().map(|pair| pair.energy).fold(0.0, f64::max);
    let (least, most) = SOUND_PENALTIES.into_inner();
    let harm = if ratio < least { "stray grains flood the boundaries" } else { "junctions stick to the grid" };
    (!(least * (1.0 - 1e-9)..=most * (1.0 + 1e-9)).contains(&ratio)).then(|| {
        format!("`triple_penalty` is {ratio:.1} times the greatest `energy`, so {harm}; {least} to {most} times suits")
    })
}
