//! Free energies that the config types in, with coefficients that are linear in the temperature.

use sim_config::{All, At, Mistakes, Result};

use super::alloy::{Phase, Thermodynamics};
use super::curve::{Curve, Linear};
use super::dense::{Matrix, dot, solve_definite};
use super::keys::{AlloyKeys, Numbers, PhaseKeys};
use super::temperature::Temperature;
use super::validation::check_components;

const PER_COMPONENT: &str = "one for each of `components`";

pub(super) fn read(
    keys: &At<AlloyKeys>,
    listed: &[&At<PhaseKeys>],
    temperature: &Temperature,
) -> Result<Thermodynamics> {
    if keys.components.is_none() && keys.grains.is_none() {
        return Err(keys
            .error("`phasefield.components` is missing")
            .help("name them, or take them and the free energies from a database with [phasefield.alloy]"));
    }
    keys.components.iter().try_for_each(check_components)?;
    let components = keys.components.as_ref().map_or(&[][..], |names| names);
    let (size, at_start) =
        (components.len(), temperature.span(0.0)?.map(|theta| (theta, theta + temperature.reference)));
    let mut phases: Vec<Phase> = Mistakes::collect(listed.iter().map(|keys| {
        let phase = read_phase(keys, size)?;
        check_stable(&phase, keys, at_start).map(|()| phase)
    }))?;
    let melt = phases[phases.len() - 1].clone();
    if keys.melt.is_some() {
        phases.iter_mut().for_each(|phase| compare_with_melt(phase, &melt));
    }
    Ok(Thermodynamics {
        components: components.iter().map(|name| name.to_string()).collect(),
        mu_far: read_mu_far(keys, &melt, temperature.at_top())?,
        phases,
        path: None,
    })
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

fn read_phase(keys: &At<PhaseKeys>, size: usize) -> Result<Phase> {
    if let Some(name) = &keys.calphad {
        return Err(name.error("`calphad` needs a database").help("add the table [phasefield.alloy]"));
    }
    let is_given = [("composition", keys.composition.is_some()), ("susceptibility", keys.susceptibility.is_some())];
    let missing = is_given.into_iter().filter(|(_, is_given)| !is_given && size > 0);
    Mistakes::refuse(missing.map(|(key, _)| keys.error(format!("`{}.{key}` is missing", keys.place.key()))))?;
    let (m, m_slope, chi, chi_slope) = (
        read_vector(keys.composition.as_ref(), size),
        read_vector(keys.composition_slope.as_ref(), size),
        read_symmetric(keys.susceptibility.as_ref(), size),
        read_symmetric(keys.susceptibility_slope.as_ref(), size),
    )
        .all()?;
    let line = |at_reference: f64, slope: f64| Curve::Linear(Linear { at_reference, slope });
    let lines =
        |values: &[f64], slopes: &[f64]| values.iter().zip(slopes).map(|(&at, &slope)| line(at, slope)).collect();
    Ok(Phase {
        name: keys.name.to_string(),
        diffusivity: keys.diffusivity(),
        composition: lines(&m, &m_slope),
        susceptibility: chi.iter().zip(&chi_slope).map(|(row, slopes)| lines(row, slopes)).collect(),
        free_energy: line(keys.free_energy.value, keys.free_energy_slope.value),
        entropy: Curve::constant(f64::NAN),
        front_entropy: Curve::constant(f64::NAN),
        gap_energy: Curve::constant(f64::NAN),
    })
}

/// Sets S and `Δ·χ⁻¹Δ`, at the reference and μ = 0. They stay NaN if the melt is not stable there.
fn compare_with_melt(phase: &mut Phase, melt: &Phase) {
    let slope = |curve: &Curve| curve.linear().map_or(0.0, |line| line.slope);
    let gap: Vec<f64> = phase.composition.iter().zip(&melt.composition).map(|(a, b)| a.at(0.0) - b.at(0.0)).collect();
    let Some(potential) = solve_definite(&melt.susceptibility_at(0.0), &gap) else { return };
    // To keep its composition as m drifts, the melt changes its μ.
    let drift: Vec<f64> = melt.composition.iter().map(slope).collect();
    phase.entropy = Curve::constant(slope(&phase.free_energy) - slope(&melt.free_energy) + dot(&potential, &drift));
    phase.front_entropy = phase.entropy;
    phase.gap_energy = Curve::constant(dot(&gap, &potential));
}

/// `extremes` holds the least and the greatest θ at the start, each with its temperature.
fn check_stable(phase: &Phase, keys: &At<PhaseKeys>, extremes: [(f64, f64); 2]) -> Result<()> {
    let Some((_, temperature)) = extremes.into_iter().find(|&(theta, _)| !phase.is_stable_at(theta)) else {
        return Ok(());
    };
    let cause = format!("the susceptibility of `{}` is not positive definite", phase.name);
    Err(match &keys.susceptibility_slope {
        Some(slope) if phase.is_stable_at(0.0) => slope
            .error(format!("{cause} at the temperature {temperature:.6}, which the grid has at the start"))
            .help("make this slope smaller, or bring the temperature nearer to its reference"),
        _ => keys
            .susceptibility
            .as_ref()
            .map_or(&keys.place, |matrix| &matrix.place)
            .error(cause)
            .help("it is the inverse of the free energy's curvature, so all its eigenvalues must be above zero"),
    })
}

fn read_mu_far(keys: &AlloyKeys, melt: &Phase, theta: f64) -> Result<Vec<f64>> {
    let size = melt.composition.len();
    let Some(composition) = &keys.melt_composition else { return read_vector(keys.mu_far.as_ref(), size) };
    melt.potential_for(&read_vector(Some(composition), size)?, theta)
        .ok_or_else(|| composition.error("the melt's susceptibility is not positive definite at the upper end"))
}
