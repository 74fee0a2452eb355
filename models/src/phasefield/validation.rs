//! Turns the keys into an [`Alloy`], refusing what the equations cannot use.

use sim_config::{All, At, Either, Mistakes, Name, NonNegative, Result};
use sim_core::Grid;

use super::alloy::{Alloy, Interface, Linear, Matrix, Phase, Temperature, rotation};
use super::keys::{AlloyKeys, Angles, InterfaceKeys, Numbers, PhaseKeys};
use super::{MAX_COMPONENTS, MAX_PHASES};

const PER_COMPONENT: &str = "one for each of `components`";

/// Missing pairs beyond this many are counted, not named.
const NAMED_PAIRS: usize = 4;

impl Alloy {
    pub fn new(keys: &AlloyKeys, grid: &Grid, seed: u32) -> Result<Self> {
        let (listed, ()) = (melt_last(keys), check_components(&keys.components)).all()?;
        let temperature = Temperature {
            theta_at_origin: keys.temperature.at_origin.map_or(0.0, |at| at - keys.temperature.reference),
            gradient: keys.temperature.gradient.value,
            velocity: keys.temperature.velocity,
            reference: keys.temperature.reference,
        };
        let ends = temperature.at_ends(grid, 0, 0.0);
        let phases = listed.iter().map(|phase| {
            let checked = read_phase(phase, keys.components.len())?;
            check_stable(&checked, phase, ends.map(|theta| (theta, theta + temperature.reference))).map(|()| checked)
        });
        let (phases, interfaces): (Vec<_>, _) =
            (Mistakes::collect(phases), read_interfaces(keys, &listed, grid.dimensions())).all()?;
        Ok(Self {
            components: keys.components.iter().map(|name| name.to_string()).collect(),
            mu_far: read_mu_far(keys, &phases[phases.len() - 1], ends[1])?,
            phases,
            interfaces,
            epsilon: keys.epsilon.0,
            triple_penalty: keys.triple_penalty.0,
            anti_trapping: keys.anti_trapping,
            noise: keys.noise.0,
            seed,
            temperature,
        })
    }

    /// The position of the phase that a key names.
    pub fn phase_named(&self, name: &At<String>) -> Result<usize> {
        position(name, self.phases.iter().map(|phase| phase.name.as_str()))
    }
}

fn position<'a>(name: &At<String>, phases: impl Iterator<Item = &'a str> + Clone) -> Result<usize> {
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

fn check_components(components: &At<Vec<At<Name>>>) -> Result<()> {
    if !(1..=MAX_COMPONENTS).contains(&components.len()) {
        let count = components.len();
        return Err(
            components.error(format!("the model takes 1 to {MAX_COMPONENTS} components, but there are {count}"))
        );
    }
    check_distinct(components.iter(), "components")
}

fn melt_last(keys: &AlloyKeys) -> Result<Vec<&PhaseKeys>> {
    let mut phases: Vec<_> = keys.phases.iter().collect();
    if !(2..=MAX_PHASES).contains(&phases.len()) {
        let cause = format!("the model takes 2 to {MAX_PHASES} phases, but there are {}", phases.len());
        return Err(keys.phases.error(cause).note("the melt is one of them"));
    }
    check_distinct(phases.iter().map(|phase| &phase.name), "phases")?;
    let melt = phases.remove(position(&keys.melt, keys.phases.iter().map(|phase| &**phase.name))?);
    if let Some(orientation) = &melt.orientation {
        return Err(orientation.error("the melt has no orientation").help("give it to a solid phase"));
    }
    phases.push(melt);
    Ok(phases)
}

fn read_vector(numbers: Option<&Numbers>, size: usize) -> Result<Vec<f64>> {
    let Some(numbers) = numbers else { return Ok(vec![0.0; size]) };
    numbers.expect_length(size, PER_COMPONENT).map(|()| numbers.value.clone())
}

fn read_symmetric(rows: Option<&At<Vec<Numbers>>>, size: usize) -> Result<Matrix> {
    let Some(rows) = rows else { return Ok(vec![vec![0.0; size]; size]) };
    rows.expect_length(size, "a row for each of `components`")?;
    let matrix: Matrix = Mistakes::collect(rows.iter().map(|row| read_vector(Some(row), size)))?;
    for (i, j) in (0..size).flat_map(|i| (0..i).map(move |j| (i, j))) {
        let (below, above) = (matrix[i][j], matrix[j][i]);
        // A matrix that another program inverted is symmetric only to rounding.
        if (below - above).abs() > 1e-12 * below.abs() {
            let cause =
                format!("`{}` is not symmetric: it has {above} and {below} across its diagonal", rows.place.key());
            return Err(rows[i].error(cause).help(format!("make entries [{j}][{i}] and [{i}][{j}] equal")));
        }
    }
    Ok(matrix)
}

fn read_phase(keys: &PhaseKeys, size: usize) -> Result<Phase> {
    let (m, m_slope, chi, chi_slope) = (
        read_vector(Some(&keys.composition), size),
        read_vector(keys.composition_slope.as_ref(), size),
        read_symmetric(Some(&keys.susceptibility), size),
        read_symmetric(keys.susceptibility_slope.as_ref(), size),
    )
        .all()?;
    let linear = |values: &[f64], slopes: &[f64]| {
        values.iter().zip(slopes).map(|(&at_reference, &slope)| Linear { at_reference, slope }).collect()
    };
    Ok(Phase {
        name: keys.name.to_string(),
        diffusivity: keys.diffusivity.0,
        composition: linear(&m, &m_slope),
        susceptibility: chi.iter().zip(&chi_slope).map(|(row, slopes)| linear(row, slopes)).collect(),
        free_energy: Linear { at_reference: keys.free_energy, slope: keys.free_energy_slope },
    })
}

/// `ends` holds θ and the temperature at both ends of the grid.
fn check_stable(phase: &Phase, keys: &PhaseKeys, ends: [(f64, f64); 2]) -> Result<()> {
    let Some((_, temperature)) = ends.into_iter().find(|&(theta, _)| !phase.is_stable_at(theta)) else { return Ok(()) };
    let cause = format!("the susceptibility of `{}` is not positive definite", phase.name);
    Err(match &keys.susceptibility_slope {
        Some(slope) if phase.is_stable_at(0.0) => slope
            .error(format!("{cause} at the temperature {temperature:.6}, which the grid has at the start"))
            .help("make this slope smaller, or bring the temperature nearer to its reference"),
        _ => keys
            .susceptibility
            .error(cause)
            .help("it is the inverse of the free energy's curvature, so all its eigenvalues must be above zero"),
    })
}

fn read_mu_far(keys: &AlloyKeys, melt: &Phase, theta: f64) -> Result<Vec<f64>> {
    let size = keys.components.len();
    let Some(composition) = &keys.melt_composition else { return read_vector(keys.mu_far.as_ref(), size) };
    Ok(melt.potential_for(&read_vector(Some(composition), size)?, theta).expect("the melt was found to be stable"))
}

fn read_interfaces(keys: &AlloyKeys, phases: &[&PhaseKeys], dimensions: usize) -> Result<Vec<Interface>> {
    let listed = listed_pairs(keys, phases)?;
    let pairs = (0..phases.len()).flat_map(|a| (a + 1..phases.len()).map(move |b| [a, b]));
    let entry = |pair: [usize; 2]| listed.iter().find(|(known, _)| *known == pair).map(|&(_, entry)| entry);
    let missing: Vec<_> = pairs.clone().filter(|&pair| entry(pair).is_none()).collect();
    if keys.interface_defaults.is_none() && !missing.is_empty() {
        let named = |&[a, b]: &[usize; 2]| format!("`{}` and `{}`", phases[a].name.value, phases[b].name.value);
        let mut pairs: Vec<_> = missing.iter().take(NAMED_PAIRS).map(named).collect();
        pairs.extend((missing.len() > NAMED_PAIRS).then(|| format!("{} more pairs", missing.len() - NAMED_PAIRS)));
        return Err(keys
            .interfaces
            .error(format!("the interface is missing between {}", pairs.join(", and between ")))
            .help("list every pair of phases in `interfaces`, or add `interface_defaults = { energy = …, tau = … }`"));
    }
    // One mistake in the defaults would otherwise be reported for every pair.
    pairs
        .map(|pair| {
            let orientation = phases[pair[0]].orientation.as_ref().filter(|_| pair[1] == phases.len() - 1);
            read_interface(keys, pair, entry(pair), orientation, dimensions)
        })
        .collect()
}

type Listed<'a> = ([usize; 2], &'a At<InterfaceKeys>);

fn listed_pairs<'a>(keys: &'a AlloyKeys, phases: &[&PhaseKeys]) -> Result<Vec<Listed<'a>>> {
    let mut seen = Vec::new();
    Mistakes::collect(keys.interfaces.iter().map(|entry| {
        let [first, second] = &entry.between.value;
        let names = phases.iter().map(|phase| &**phase.name);
        let (a, b) = (position(first, names.clone()), position(second, names)).all()?;
        let pair = [a.min(b), a.max(b)];
        if a == b {
            return Err(entry.between.error("an interface lies between two different phases"));
        }
        if seen.contains(&pair) {
            let cause = format!("the interface between `{}` and `{}` is listed twice", first.value, second.value);
            return Err(entry.between.error(cause).help("remove one: the order within a pair does not matter"));
        }
        seen.push(pair);
        Ok((pair, entry))
    }))
}

fn read_interface(
    keys: &AlloyKeys,
    between: [usize; 2],
    entry: Option<&At<InterfaceKeys>>,
    orientation: Option<&Angles>,
    dimensions: usize,
) -> Result<Interface> {
    let defaults = keys.interface_defaults.as_ref();
    let (energy, tau, anisotropy, angles) = match (entry, defaults) {
        (Some(entry), _) => {
            if let (Some(rotation), Some(orientation)) = (&entry.rotation, orientation) {
                let cause = format!("`{}` already gives this rotation", orientation.place.key());
                return Err(rotation.error(cause).help("remove one of them"));
            }
            let lacks = |key: &str| {
                entry.error(format!("this interface has no `{key}`")).help("add it here, or in `interface_defaults`")
            };
            let energy = entry.energy.or(defaults.map(|all| all.energy)).ok_or_else(|| lacks("energy"))?;
            let tau = entry.tau.or(defaults.map(|all| all.tau)).ok_or_else(|| lacks("tau"))?;
            (energy, tau, &entry.anisotropy, entry.rotation.as_ref())
        }
        (None, Some(all)) => (all.energy, all.tau, &all.anisotropy, all.rotation.as_ref()),
        (None, None) => unreachable!("missing pairs were refused"),
    };
    Ok(Interface {
        between,
        energy: energy.0,
        tau: tau.0,
        anisotropy: read_anisotropy(anisotropy)?,
        rotation: rotation(read_angles(orientation.or(angles), dimensions)?, dimensions),
    })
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
