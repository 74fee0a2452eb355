//! What `sim alloy` reports of a config.

use sim_calphad::Freezing;

use super::alloy::Alloy;
use super::database::{RealAlloy, Tables};
use super::dense::{dot, solve_definite};
use super::stability::Step;
use super::temperature::Temperature;

/// The tables end this many K beyond the Scheil path.
const NEAR_PATH: f64 = 50.0;

/// A real alloy, and the figures that follow from it and the config's interfaces. All are in SI units.
#[doc(hidden)]
pub struct AlloyStudy {
    pub alloy: RealAlloy,
    pub freezing: Freezing,
    /// Of the primary phase at the liquidus, as are the next two.
    pub latent_heat: f64,
    pub gibbs_thomson: f64,
    pub capillary_length: f64,
    pub fit_error: f64,
    /// The speed at which the interface number is 1, at the run's temperature nearest to the liquidus.
    pub fastest_front: f64,
    pub(super) warnings: Vec<String>,
}

impl AlloyStudy {
    pub(super) fn new(
        real: RealAlloy,
        tables: Tables,
        alloy: &Alloy,
        temperature: &Temperature,
        step: &Step,
    ) -> sim_config::Result<Self> {
        let (liquidus, volume) = (&real.liquidus, real.molar_volume);
        let primary = real.sources.iter().position(|&source| source == liquidus.phase).expect("every phase is in use");
        let energy = alloy.fronts().nth(primary).expect("each solid meets the melt").energy;
        let gap: Vec<f64> = liquidus.composition.iter().zip(&real.nominal).map(|(solid, melt)| solid - melt).collect();
        let gap_energy = solve_definite(&liquidus.melt_susceptibility, &gap).map_or(f64::NAN, |mu| dot(&mu, &gap));
        let nearest = (liquidus.temperature - temperature.reference).clamp(step.span[0], step.span[1]);
        let length_in_run = energy / alloy.phases[primary].gap_energy.at(nearest);
        let (Tables { freezing, table, .. }, [lowest, highest]) =
            (tables, step.span.map(|theta| theta + temperature.reference));
        let fit_error =
            freezing.fit_error(lowest, highest).map_err(|error| temperature.place.error(error.to_string()))?;
        let mut warnings =
            [real.system.warnings(), &freezing.warnings(lowest), &table.warnings_between(lowest, highest)].concat();
        let (last, hottest) =
            (freezing.path()[freezing.path().len() - 1].temperature, temperature.span(0.0)?[1] + temperature.reference);
        warnings.extend((hottest < last - NEAR_PATH).then(|| {
            format!("the run starts at {hottest:.1} K, far below the end of the Scheil path at {last:.1} K; temperatures are in K")
        }));
        warnings.extend(step.stiff_at.map(|theta| {
            format!(
                "the time step is short because of the interfaces at {:.1} K; does `phases` lack a solid that forms before then?",
                theta + temperature.reference
            )
        }));
        Ok(Self {
            latent_heat: liquidus.latent_heat / volume,
            gibbs_thomson: energy * volume / liquidus.entropy,
            capillary_length: energy * volume / gap_energy,
            fit_error,
            fastest_front: alloy.phases[alloy.melt()].diffusivity * length_in_run / alloy.epsilon.powi(2),
            warnings,
            freezing,
            alloy: real,
        })
    }
}
