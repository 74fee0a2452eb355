//! Reads the interface of each pair of phases, and derives the τ that is not given.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use sim_config::{All, At, Either, Mistakes, NonNegative, Place, Positive, Result};

use super::alloy::{Interface, Phase, rotation};
use super::curve::Curve;
use super::keys::{AlloyKeys, Angles, InterfaceKeys, PhaseKeys};
use super::validation::position;

/// Missing pairs beyond this many are counted, not named.
const NAMED_PAIRS: usize = 4;
/// The integral of `h (1 - h)` across a flat interface, over ε.
const OVERLAP: f64 = PI * PI / 16.0 * (1.0 - FRAC_1_SQRT_2);

pub(super) fn read(
    keys: &AlloyKeys,
    listed: &[&At<PhaseKeys>],
    phases: &[Phase],
    dimensions: usize,
) -> Result<Vec<Interface>> {
    let (entries, melt) = (listed_pairs(keys, phases)?, phases.len() - usize::from(keys.melt.is_some()));
    let nearest = usize::from(keys.grains.is_none());
    let pairs = (0..melt).flat_map(|a| (a + nearest..phases.len()).map(move |b| [a, b]));
    let entry = |pair: [usize; 2]| entries.iter().find(|(known, _)| *known == pair).map(|&(_, entry)| entry);
    let missing: Vec<_> = pairs.clone().filter(|&pair| entry(pair).is_none()).collect();
    if keys.interface_defaults.is_none() && !missing.is_empty() {
        let named = |&[a, b]: &[usize; 2]| format!("`{}` and `{}`", phases[a].name, phases[b].name);
        let mut pairs: Vec<_> = missing.iter().take(NAMED_PAIRS).map(named).collect();
        pairs.extend((missing.len() > NAMED_PAIRS).then(|| format!("{} more pairs", missing.len() - NAMED_PAIRS)));
        return Err(keys
            .interfaces
            .error(format!("the interface is missing between {}", pairs.join(", and between ")))
            .help("list every pair of phases in `interfaces`, or add `interface_defaults = { energy = … }`"));
    }
    // One mistake in the defaults would otherwise be reported for every pair.
    let fronts = (0..melt)
        .filter_map(|solid| Some(tau_against_melt(keys, entry([solid, melt]), &phases[solid], phases.get(melt)?)));
    let fronts: Vec<Tau> = fronts.collect::<Result<_>>()?;
    pairs
        .map(|[a, b]| {
            let (entry, orientation) = (entry([a, b]), listed[a].orientation.as_ref().filter(|_| b == melt));
            let tau = match (given_tau(keys, entry), entry.and_then(|entry| entry.kinetic_coefficient.as_ref())) {
                _ if b == melt => vec![fronts[a].clone()],
                (_, Some(coefficient)) => {
                    let cause = "only an interface with the melt has a `kinetic_coefficient`";
                    return Err(coefficient.error(cause).help("give this one a `tau`, or neither"));
                }
                (Some(tau), _) => vec![tau],
                (None, _) if fronts.is_empty() => {
                    let place = entry.map_or(&keys.interfaces.place, |entry| &entry.place);
                    let cause =
                        format!("the interface between `{}` and `{}` has no `tau`", phases[a].name, phases[b].name);
                    return Err(place.error(cause).note("without a melt, none can be derived"));
                }
                (None, _) => vec![fronts[a].clone(), fronts[b].clone()],
            };
            let (energy, anisotropy, angles) = read_surface(keys, entry, orientation)?;
            let is_boundary = keys.grains.is_some() && b != melt;
            if let Some(entry) = entry.filter(|_| is_boundary && anisotropy != 0.0) {
                return Err(entry
                    .anisotropy
                    .error("in a polycrystal, only an interface with the melt has `anisotropy`")
                    .help("see `grains.misorientation`"));
            }
            Ok(Interface {
                between: [a, b],
                energy,
                tau,
                is_in_equilibrium: b == melt && given_tau(keys, entry).is_none(),
                // That of `interface_defaults` is for the fronts.
                anisotropy: if is_boundary { 0.0 } else { anisotropy },
                // A grain may be turned out of the grid's plane.
                rotation: rotation(
                    read_angles(angles, dimensions)?,
                    if keys.grains.is_some() { 3 } else { dimensions },
                ),
            })
        })
        .collect()
}

/// A sum of curves, each with its factor.
type Tau = Vec<(Curve, f64)>;

fn given_tau(keys: &AlloyKeys, entry: Option<&At<InterfaceKeys>>) -> Option<Tau> {
    let default = keys.interface_defaults.as_ref().and_then(|all| all.tau);
    let tau = entry.map_or(default, |entry| entry.tau.or(default.filter(|_| entry.kinetic_coefficient.is_none())));
    tau.map(|Positive(tau)| vec![(Curve::constant(tau), 1.0)])
}

/// Unless it is given, the τ whose drag makes up for the fall of μ across a wide interface.
fn tau_against_melt(keys: &AlloyKeys, entry: Option<&At<InterfaceKeys>>, solid: &Phase, melt: &Phase) -> Result<Tau> {
    if let Some(tau) = given_tau(keys, entry) {
        return Ok(tau);
    }
    if melt.diffusivity == 0.0 {
        let place: &Place = entry.map_or(&keys.interfaces.place, |entry| &entry.place);
        let cause = format!("the `tau` of `{}` cannot be derived, since nothing diffuses in the melt", solid.name);
        return Err(place.error(cause).help("give the melt a `diffusivity`, or the interface a `tau`"));
    }
    let default = keys.interface_defaults.as_ref().and_then(|all| all.kinetic_coefficient.as_ref());
    let coefficient = entry.and_then(|entry| entry.kinetic_coefficient.as_ref()).or(default);
    let attachment = coefficient.map(|coefficient| (solid.front_entropy, 1.0 / coefficient.0));
    Ok([(solid.gap_energy, OVERLAP * keys.epsilon.0 / melt.diffusivity)].into_iter().chain(attachment).collect())
}

type Listed<'a> = ([usize; 2], &'a At<InterfaceKeys>);

fn listed_pairs<'a>(keys: &'a AlloyKeys, phases: &[Phase]) -> Result<Vec<Listed<'a>>> {
    let mut seen = Vec::new();
    Mistakes::collect(keys.interfaces.iter().map(|entry| {
        let [first, second] = &entry.between.value;
        let names = phases.iter().map(|phase| phase.name.as_str());
        let (a, b) = (position(first, names.clone()), position(second, names)).all()?;
        let pair = [a.min(b), a.max(b)];
        if a == b && (keys.grains.is_none() || keys.melt.as_ref().is_some_and(|melt| melt.value == first.value)) {
            let error = entry.between.error("an interface lies between two different phases");
            return Err(error.note("only a solid with [phasefield.grains] has boundaries within it"));
        }
        if seen.contains(&pair) {
            let cause = format!("the interface between `{}` and `{}` is listed twice", first.value, second.value);
            return Err(entry.between.error(cause).help("remove one: the order within a pair does not matter"));
        }
        seen.push(pair);
        Ok((pair, entry))
    }))
}

/// γ, δ and the rotation.
fn read_surface<'a>(
    keys: &'a AlloyKeys,
    entry: Option<&'a At<InterfaceKeys>>,
    orientation: Option<&'a Angles>,
) -> Result<(f64, f64, Option<&'a Angles>)> {
    let defaults = keys.interface_defaults.as_ref();
    let (energy, anisotropy, angles) = match (entry, defaults) {
        (Some(entry), _) => {
            if let (Some(rotation), Some(orientation)) = (&entry.rotation, orientation) {
                let cause = format!("`{}` already gives this rotation", orientation.place.key());
                return Err(rotation.error(cause).help("remove one of them"));
            }
            let lacks =
                || entry.error("this interface has no `energy`").help("add it here, or in `interface_defaults`");
            let energy = entry.energy.or(defaults.map(|all| all.energy)).ok_or_else(lacks)?;
            (energy, &entry.anisotropy, entry.rotation.as_ref())
        }
        (None, Some(all)) => (all.energy, &all.anisotropy, all.rotation.as_ref()),
        (None, None) => unreachable!("missing pairs were refused"),
    };
    Ok((energy.0, read_anisotropy(anisotropy)?, orientation.or(angles)))
}

fn read_anisotropy(anisotropy: &At<NonNegative>) -> Result<f64> {
    if anisotropy.0 < 1.0 / 15.0 {
        return Ok(anisotropy.0);
    }
    Err(anisotropy
        .error(format!("`anisotropy` must be below 1/15 = 0.0667, but is {}", anisotropy.0))
        .note("beyond that, some orientations of an interface are unstable"))
}

/// The angles about x, y and z.
fn read_angles(angles: Option<&Angles>, dimensions: usize) -> Result<[f64; 3]> {
    let Some(angles) = angles else { return Ok([0.0; 3]) };
    let given = match &angles.value {
        Either::Left(angle) => std::slice::from_ref(angle),
        Either::Right(list) => list,
    };
    match (dimensions, given) {
        (2, &[angle]) => Ok([0.0, 0.0, angle]),
        (3, &[x, y, z]) => Ok([x, y, z]),
        (1, _) => Err(angles.error("nothing can be rotated on a grid of one axis")),
        (2, _) => Err(angles.error("a rotation in 2D is one angle").help("give the degrees counter-clockwise")),
        _ => Err(angles.error("a rotation in 3D is three angles").help("give the degrees [about x, about y, about z]")),
    }
}
