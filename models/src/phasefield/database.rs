//! Free energies from a CALPHAD database, as tables in the temperature.

use std::io::Read;
use std::path::{Path as FilePath, PathBuf};

use sim_calphad::{
    Database, ErrorKind, Freezing, Liquidus, PhaseRow, Row, SHIPPED, ScheilPoint, System, Table, shipped,
};
use sim_config::{At, Config, Either, Error, Mistakes, Name, Result};

use super::MAX_COMPONENTS;
use super::alloy::{Path, Phase, Thermodynamics};
use super::curve::{Curve, Nodes};
use super::keys::{AlloyKeys, PhaseKeys, RealAlloyKeys, ShippedDatabase};
use super::temperature::Temperature;
use crate::Setup;

/// The largest database. Published ones have a few megabytes.
const MAX_DATABASE_BYTES: u64 = 64 << 20;
/// The Scheil path is followed down to this share of the liquidus at least.
const LOWEST_SHARE: f64 = 0.6;
/// In m³/mol. Condensed matter lies well within this, and a value in cm³/mol well outside.
const MOLAR_VOLUMES: std::ops::RangeInclusive<f64> = 1e-7..=1e-3;

/// The bytes of a database's file.
pub fn read_database(path: &FilePath) -> std::result::Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_DATABASE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| format!("cannot read the database {}: {cause}", path.display()))?;
    if bytes.len() as u64 > MAX_DATABASE_BYTES {
        return Err(format!(
            "the database {} is larger than the limit of {} MiB",
            path.display(),
            MAX_DATABASE_BYTES >> 20
        ));
    }
    Ok(bytes)
}

/// The elements, phases and composition that a config takes from a database.
#[doc(hidden)]
pub struct RealAlloy {
    /// A path, or a shipped name.
    pub database: String,
    pub solvent: String,
    pub components: Vec<String>,
    /// c₀, in mole fractions.
    pub nominal: Vec<f64>,
    pub molar_volume: f64,
    /// The names of the system's phases, the melt last.
    pub phases: Vec<String>,
    pub system: System,
    pub liquidus: Liquidus,
    /// For each phase of the model, the system's.
    pub(super) sources: Vec<usize>,
}

/// The coefficients of a run, and where they come from.
pub(super) struct Tables {
    pub thermodynamics: Thermodynamics,
    pub freezing: Freezing,
    pub table: Table,
}

impl RealAlloy {
    pub(super) fn new(
        config: &Config,
        keys: &At<RealAlloyKeys>,
        all: &AlloyKeys,
        listed: &[&At<PhaseKeys>],
    ) -> Result<Self> {
        refuse_typed_coefficients(all, listed)?;
        if !MOLAR_VOLUMES.contains(&keys.molar_volume.0) {
            let cause =
                format!("`molar_volume` is {:e}, which no solid has in m³ per mole of atoms", keys.molar_volume.0);
            return Err(keys.molar_volume.error(cause).help("a metal has about 1e-5, which is 10 cm³/mol"));
        }
        let shares = keys.mole_fractions.as_ref().or(keys.weight_percent.as_ref()).expect("one of them is required");
        let mut solutes: Vec<_> = shares.0.iter().collect();
        solutes.sort_by_key(|(name, _)| name.to_lowercase());
        if !(1..=MAX_COMPONENTS).contains(&solutes.len()) {
            return Err(
                shares.error(format!("the model takes 1 to {MAX_COMPONENTS} solutes, but there are {}", solutes.len()))
            );
        }
        let components: Vec<String> = Mistakes::collect(solutes.iter().map(|(name, _)| Ok(Name::new(name)?.0)))?;
        let (phases, sources) = distinct_phases(listed)?;
        let (label, bytes) = open(&keys.database)?;
        config.identify(&keys.database.place, &bytes);

        let explain = |error: sim_calphad::Error| match &error.kind {
            ErrorKind::UnknownElement { index, known } => {
                let name = index.checked_sub(1).map_or(&keys.solvent, |solute| &solutes[solute].0);
                name.error(error.to_string()).suggest(&name.to_uppercase(), known)
            }
            ErrorKind::UnknownPhase { index, known } => {
                phases[*index].error(error.to_string()).suggest(&phases[*index].to_uppercase(), known)
            }
            ErrorKind::RefusedPhase { index } => phases[*index].error(error.to_string()),
            ErrorKind::Broken => keys.database.error(error.to_string()),
            _ => shares.error(error.to_string()),
        };
        let database = Database::parse(&bytes, &label).map_err(explain)?;
        let [solute_names, phase_names]: [Vec<&str>; 2] =
            [components.iter().map(String::as_str).collect(), phases.iter().map(|name| name.as_str()).collect()];
        let system = System::new(&database, &keys.solvent, &solute_names, &phase_names).map_err(explain)?;
        let given: Vec<f64> = solutes.iter().map(|(_, share)| share.0).collect();
        let nominal =
            if keys.weight_percent.is_some() { system.mole_fractions(&given).map_err(explain)? } else { given };
        Ok(Self {
            liquidus: system.liquidus(phases.len() - 1, &nominal).map_err(explain)?,
            database: label,
            solvent: keys.solvent.value.clone(),
            molar_volume: keys.molar_volume.0,
            phases: phases.iter().map(|name| name.to_uppercase()).collect(),
            components,
            nominal,
            system,
            sources,
        })
    }

    /// The temperature down to which the Scheil path is followed, unless a run goes lower.
    pub fn lowest_temperature(&self) -> f64 {
        LOWEST_SHARE * self.liquidus.temperature
    }

    pub(super) fn tabulate(
        &self,
        keys: &AlloyKeys,
        listed: &[&At<PhaseKeys>],
        temperature: &Temperature,
        setup: &Setup,
    ) -> Result<Tables> {
        let follows_front = keys.window.is_some() && temperature.varies_in_space();
        let end = setup.end.or(setup.dt.zip(setup.steps).map(|(dt, steps)| dt * steps as f64));
        let lowest = temperature.span(end.filter(|_| !follows_front).unwrap_or(0.0))?[0] + temperature.reference;
        if lowest <= 0.0 {
            let cause = format!("the temperature falls to {lowest:.1} K");
            return Err(temperature.place.error(cause).help("give it in K, and end the run before it reaches 0"));
        }
        let explain = |error: sim_calphad::Error| temperature.place.error(error.to_string());
        let (melt, followed_to) = (self.phases.len() - 1, lowest.min(self.lowest_temperature()));
        let freezing = Freezing::new(&self.system, melt, &self.nominal, followed_to).map_err(explain)?;
        // A seed looks for the liquidus of its melt.
        let has_seeds = keys.grains.as_ref().is_some_and(|grains| !grains.nucleation.is_empty());
        let is_constant =
            !(keys.heat.is_some() || has_seeds || temperature.varies_in_space() || temperature.varies_in_time());
        // A table of the whole path also serves a run that is continued.
        let table = if is_constant { freezing.table(lowest, lowest) } else { freezing.table(0.0, f64::INFINITY) };
        let mut table = table.map_err(explain)?;
        table.rows.truncate(if is_constant { 1 } else { usize::MAX });
        Ok(Tables {
            thermodynamics: self.thermodynamics(&freezing, &table, listed, temperature.reference),
            freezing,
            table,
        })
    }

    /// Energies become energies per volume.
    fn thermodynamics(
        &self,
        freezing: &Freezing,
        table: &Table,
        listed: &[&At<PhaseKeys>],
        reference: f64,
    ) -> Thermodynamics {
        let nodes = Nodes { first: table.first - reference, spacing: table.spacing, count: table.rows.len() };
        let (size, volume) = (self.components.len(), self.molar_volume);
        let curves =
            |entries: &dyn Fn(&Row) -> Vec<f64>| nodes.curves(&table.rows.iter().map(entries).collect::<Vec<_>>());
        let phase = |(keys, &source): (&&At<PhaseKeys>, &usize)| {
            let curves: Vec<Curve> = curves(&|row| {
                let PhaseRow { offset, susceptibility, energy, entropy, front, gap_energy, .. } = &row.phases[source];
                let energies = [energy, entropy, &front.entropy, gap_energy].map(|energy| energy / volume);
                let susceptibility = susceptibility.iter().flatten().map(|chi| chi * volume);
                energies.into_iter().chain(offset.iter().copied()).chain(susceptibility).collect()
            });
            Phase {
                name: keys.name.to_string(),
                diffusivity: keys.diffusivity(),
                free_energy: curves[0],
                entropy: curves[1],
                front_entropy: curves[2],
                gap_energy: curves[3],
                composition: curves[4..4 + size].to_vec(),
                susceptibility: curves[4 + size..].chunks(size).map(<[Curve]>::to_vec).collect(),
            }
        };
        let potential = curves(&|row| row.shift.iter().map(|shift| shift / volume).collect());
        let latent_heat = self.liquidus.latent_heat / volume;
        let released = |point: &ScheilPoint| (point.temperature - reference, (1.0 - point.melt_fraction) * latent_heat);
        let released = freezing.path().iter().map(released).collect();
        Thermodynamics {
            components: self.components.clone(),
            phases: listed.iter().zip(&self.sources).map(phase).collect(),
            mu_far: vec![0.0; size],
            path: Some(Path { nodes, potential, released, latent_heat }),
        }
    }
}

/// What messages call the database, and its bytes.
fn open(key: &At<Either<ShippedDatabase, PathBuf>>) -> Result<(String, Vec<u8>)> {
    match &key.value {
        Either::Left(choice) => {
            let name = SHIPPED[*choice as usize];
            Ok((name.into(), shipped(name).expect("it is listed").into()))
        }
        Either::Right(path) if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("tdb")) => {
            Ok((path.display().to_string(), read_database(path).map_err(|cause| key.error(cause))?))
        }
        Either::Right(path) => Err(key
            .error("a database is a path that ends in .tdb, or a shipped name")
            .suggest(&path.file_name().unwrap_or_default().to_string_lossy(), SHIPPED)),
    }
}

fn refuse_typed_coefficients(keys: &AlloyKeys, phases: &[&At<PhaseKeys>]) -> Result<()> {
    let mut places = vec![keys.components.as_ref().map(|key| &key.place)];
    places.extend([&keys.mu_far, &keys.melt_composition].map(|key| key.as_ref().map(|key| &key.place)));
    for phase in phases {
        places.extend([&phase.composition, &phase.composition_slope].map(|key| key.as_ref().map(|key| &key.place)));
        places
            .extend([&phase.susceptibility, &phase.susceptibility_slope].map(|key| key.as_ref().map(|key| &key.place)));
        places
            .extend([&phase.free_energy, &phase.free_energy_slope].map(|key| (key.value != 0.0).then_some(&key.place)));
    }
    let refusal = |place: &sim_config::Place| -> Error {
        place
            .error(format!("`{}` cannot stand beside `phasefield.alloy`, which gives it", place.key()))
            .help("remove it")
    };
    Mistakes::refuse(places.into_iter().flatten().map(refusal))
}

/// The database's phases that are named, the melt last, and for each phase of the model which of them it is.
fn distinct_phases<'a>(listed: &[&'a At<PhaseKeys>]) -> Result<(Vec<&'a At<String>>, Vec<usize>)> {
    let names: Vec<_> = Mistakes::collect(listed.iter().map(|phase| {
        let lacks =
            || phase.error(format!("`{}` has no `calphad`", phase.name.value)).help("give its name in the database");
        phase.calphad.as_ref().ok_or_else(lacks)
    }))?;
    let (mut distinct, mut sources) = (Vec::<&At<String>>::new(), Vec::new());
    for (number, &name) in names.iter().enumerate() {
        let known = distinct.iter().position(|known| known.eq_ignore_ascii_case(name));
        if let Some(solid) = known.filter(|_| number == names.len() - 1) {
            return Err(distinct[solid].error(format!("`{}` is the melt, so no solid can be it", name.value)));
        }
        sources.push(known.unwrap_or(distinct.len()));
        distinct.extend(known.is_none().then_some(name));
    }
    Ok((distinct, sources))
}
