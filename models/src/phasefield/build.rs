//! From a config to the model: reads the material, chooses the step, and records the program.

use sim_config::{All, At, Config, Result};
use sim_core::{Action, Expr};

use super::alloy::Alloy;
use super::database::RealAlloy;
use super::domain::Domain;
use super::formulas::Formulas;
use super::grains::census::Census;
use super::grains::{self, Grains, Nucleation, Surroundings};
use super::heat::{Balance, Heat, Store};
use super::initial::{self, InitialKeys, Start};
use super::keys::Keys;
use super::outputs::Outputs;
use super::scheme::Scheme;
use super::series::Series;
use super::stability::Stability;
use super::step::{self, fractions};
use super::study::AlloyStudy;
use super::temperature::Temperature;
use super::window::Window;
use super::{Buffers, PhaseField, coefficients, dataset_names, doubts, validation};
use crate::{DefinedFields, Expressions, Physics, Setup, Sides};

impl Physics for PhaseField {
    const NAME: &'static str = "phasefield";
    type Keys = Keys;
    type Initial = InitialKeys;

    fn build(config: &Config, setup: &Setup, keys: Keys, initial: Option<At<InitialKeys>>) -> Result<Self> {
        let (Keys { boundary, phasefield: keys }, grid, mut program) = (&keys, &setup.grid, setup.program());
        (grains::check_keys(config, keys, initial.as_ref()), validation::check_solute_keys(keys)).all()?;
        let (listed, offset) = (validation::melt_last(keys)?, program.param());
        let real = keys.alloy.as_ref().map(|real| RealAlloy::new(config, real, keys, &listed)).transpose()?;
        let formulas = Formulas::new(config, setup, keys, real.as_ref().map(|real| real.liquidus.temperature));
        let temperature = Temperature::new(&keys.temperature, formulas, offset)?;
        let tables = real.as_ref().map(|real| real.tabulate(keys, &listed, &temperature, setup)).transpose()?;
        let thermodynamics = match &tables {
            Some(tables) => Ok(tables.thermodynamics.clone()),
            None => coefficients::read(keys, &listed, &temperature),
        };
        let alloy = thermodynamics.and_then(|all| Alloy::new(keys, &listed, all, grid.dimensions(), setup.seed));
        let mut expressions = Expressions::new(config, setup)?;
        let (alloy, sides) = (alloy, Sides::new(boundary, &mut expressions)).all()?;
        let heat = keys.heat.as_ref().map(|heat| Heat::new(heat, formulas, &temperature, &alloy));
        let (heat, domain) =
            (heat.transpose(), Domain::new(config, setup, keys, &alloy, &temperature, &sides)).all()?;
        let has_window = keys.window.is_some();
        let time_step = Stability { alloy: &alloy, grid, heat: heat.as_ref(), temperature: &temperature, has_window }
            .choose_step(config, setup)?;

        let (periodic, dt) =
            (domain.phi_boundary.periodic_axes(), setup.dt.or(time_step.derived).unwrap_or(time_step.bound));
        let around = Surroundings { setup, keys, alloy: &alloy, periodic, dt, theta: temperature.at_top() };
        let mut grains = keys.grains.as_ref().map(|keys| Grains::new(keys, initial.as_ref(), around)).transpose()?;

        let [phi_names, mu_names, _] = dataset_names(&alloy);
        let phi_names = grains.as_ref().map_or(phi_names, |grains| grains.slots.names(&alloy));
        let phi = Buffers::new(&mut program, "phi", phi_names, &domain.phi_boundary);
        let mu = Buffers::new(&mut program, "mu", mu_names, &domain.mu_boundary);
        let store = heat.as_ref().map(|heat| heat.store(&mut program, &domain));
        let imposed = || temperature.imposed(periodic, alloy.is_real());
        let theta = store.map_or_else(imposed, Store::theta);
        let scheme = Scheme {
            alloy: &alloy,
            grid: grid.clone(),
            phi: fractions(phi.now, grains.as_ref()),
            mu: mu.now,
            offset,
            theta,
        };
        let conducted = store.and_then(Store::field);
        let window = keys.window.as_ref().map(|keys| Window::new(keys, &mut program, &scheme, [phi, mu], conducted));
        let start = initial.map(|keys| match &mut grains {
            Some(grains) => Start::of_grains(&keys, &mut program, &mut expressions, &scheme, grains, phi.now),
            None => Start::of_phases(&keys, &mut program, &mut expressions, &scheme, &domain, phi),
        });
        let (window, start) = (window.transpose(), start.transpose()).all()?;
        let nucleation =
            grains.as_mut().and_then(|grains| Nucleation::new(grains, &mut program, &scheme, [phi, mu], heat.as_ref()));

        // Where the extremes lie at the grid's ends and no table bounds the step, the host watches the temperature.
        let is_plain = temperature.pulled.is_some() && heat.is_none() && !alloy.is_real();
        let watched = (!is_plain).then_some((&time_step, temperature.reference));
        let [step_phi, step_mu] =
            step::record(&mut program, &scheme, [phi, mu], grains.as_ref(), watched, heat.is_some());
        let shown = (!is_plain).then(|| theta.now + temperature.reference);
        let outputs = Outputs::new(&mut program, &scheme, [phi, mu], conducted, shown, grains.as_ref());
        let fills = [phi, mu].into_iter().chain(conducted).map(|buffers| Action::Fill(buffers.fill));
        let check = initial::record_check(&mut program, phi.now, mu.now, grains.as_ref());
        let of_grains = grains.iter().flat_map(|grains| grains.quantities(phi.now)).collect();
        let mut expressions = diagnostic_expressions(formulas, &scheme, of_grains, shown)?;
        expressions.inputs.has_window = has_window;
        let defined = DefinedFields::new(setup, &mut program, &expressions, None, &outputs.datasets)?;
        let balance = heat.as_ref().zip(store).map(|(heat, store)| {
            let step = (&scheme, &fractions(phi.next, grains.as_ref()));
            Balance::new(heat, store, &mut program, step, &temperature, expressions.clone())
        });
        let balance = balance.transpose()?;
        let census = grains.as_ref().map(|grains| Census::new(grains, &mut program, &scheme, phi.now));
        let mut warnings = grains.as_ref().map_or(Vec::new(), |grains| grains.warnings.clone());
        let study =
            real.zip(tables).map(|(real, tables)| AlloyStudy::new(real, tables, &alloy, &temperature, &time_step));
        let study = study.transpose()?;
        let stable_range = |phase: &super::alloy::Phase| phase.stable_range(temperature.at_top());
        warnings.extend(doubts::list(&alloy, &temperature, study.as_ref(), grid));
        Ok(Self {
            begin: [Action::Launch(check)].into_iter().chain(fills).collect(),
            balance,
            series: Series::new(
                setup,
                &mut program,
                &scheme,
                expressions,
                heat.is_some(),
                temperature.reference,
                census,
            )?,
            stable: alloy.phases.iter().filter(|_| is_plain).map(stable_range).collect(),
            program: setup.finish(config, program)?,
            alloy,
            temperature,
            time_step,
            study,
            warnings,
            grains,
            start,
            step_phi,
            step_mu,
            window,
            nucleation,
            outputs,
            defined,
        })
    }
}

/// A config's diagnostics may use the datasets, at positions that move with the window.
fn diagnostic_expressions(
    formulas: Formulas,
    scheme: &Scheme,
    mut quantities: Vec<(String, Expr)>,
    temperature: Option<Expr>,
) -> Result<Expressions> {
    let values = [scheme.phi.to_vec(), scheme.mu.all(), scheme.concentration()].concat();
    quantities.retain(|(name, _)| !formulas.config.defines(name));
    quantities.extend(dataset_names(scheme.alloy).concat().into_iter().zip(values));
    Ok(formulas.of(quantities, temperature)?.with_position(scheme.position()))
}
