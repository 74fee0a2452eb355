//! From a config to the model: reads the material, chooses the step, and records the program.

use sim_config::{All, At, Config, Result};
use sim_core::{Action, Expr, ProgramBuilder};

use super::alloy::Alloy;
use super::database::RealAlloy;
use super::domain::Domain;
use super::heat::{Balance, Heat, Store};
use super::initial::{self, InitialKeys, Start};
use super::keys::Keys;
use super::scheme::{Fractions, Scheme};
use super::series::Series;
use super::stability::{Stability, Step};
use super::study::AlloyStudy;
use super::temperature::{Temperature, liquidus_quantity};
use super::window::Window;
use super::{Buffers, PhaseField, coefficients, dataset_names, doubts, validation};
use crate::{Expressions, Physics, Setup, Sides};

/// How the fault begins that a temperature outside [`Step::safe`] raises.
pub(super) const UNSAFE_TEMPERATURE: &str = "the temperature has left";

impl Physics for PhaseField {
    const NAME: &'static str = "phasefield";
    type Keys = Keys;
    type Initial = InitialKeys;

    fn build(config: &Config, setup: &Setup, keys: Keys, initial: Option<At<InitialKeys>>) -> Result<Self> {
        let (Keys { boundary, phasefield: keys }, grid, mut program) = (&keys, &setup.grid, setup.program());
        let (listed, offset) = (validation::melt_last(keys)?, program.param());
        let real = keys.alloy.as_ref().map(|real| RealAlloy::new(config, real, keys, &listed)).transpose()?;
        let liquidus = real.as_ref().map(|real| real.liquidus.temperature);
        let temperature = Temperature::new(&keys.temperature, config, setup, liquidus, offset)?;
        let tables = real.as_ref().map(|real| real.tabulate(keys, &listed, &temperature, setup)).transpose()?;
        let thermodynamics = match &tables {
            Some(tables) => Ok(tables.thermodynamics.clone()),
            None => coefficients::read(keys, &listed, &temperature),
        };
        let alloy = thermodynamics.and_then(|all| Alloy::new(keys, &listed, all, grid.dimensions(), setup.seed));
        let mut expressions = Expressions::new(config, setup)?;
        let (alloy, sides) = (alloy, Sides::new(boundary, &mut expressions)).all()?;
        let heat = keys.heat.as_ref().map(|heat| Heat::new(heat, config, setup, &temperature, &alloy, liquidus));
        let (heat, domain) =
            (heat.transpose(), Domain::new(config, setup, keys, &alloy, &temperature, &sides)).all()?;
        let has_window = keys.window.is_some();
        let time_step = Stability { alloy: &alloy, grid, heat: heat.as_ref(), temperature: &temperature, has_window }
            .choose_step(config, setup)?;

        let [phi_names, mu_names, _] = dataset_names(&alloy);
        let phi = Buffers::new(&mut program, "phi", phi_names, &domain.phi_boundary);
        let mu = Buffers::new(&mut program, "mu", mu_names, &domain.mu_boundary);
        let store = heat.map(|heat| heat.store(&mut program, &domain));
        let imposed = || temperature.imposed(domain.phi_boundary.periodic_axes(), alloy.is_real());
        let theta = store.map_or_else(imposed, Store::theta);
        let scheme =
            Scheme { alloy: &alloy, grid: grid.clone(), phi: Fractions::of(phi.now), mu: mu.now, offset, theta };
        let conducted = store.and_then(Store::field);
        let window = keys.window.as_ref().map(|keys| Window::new(keys, &mut program, &scheme, [phi, mu], conducted));
        let start = initial.map(|keys| Start::new(&keys, &mut program, &mut expressions, &scheme, &domain, phi));
        let (window, start) = (window.transpose(), start.transpose()).all()?;

        // Where the extremes lie at the grid's ends and no table bounds the step, the host watches the temperature.
        let is_plain = temperature.pulled.is_some() && heat.is_none() && !alloy.is_real();
        let watched = (!is_plain).then_some((&time_step, temperature.reference));
        let [step_phi, step_mu] = record_step(&mut program, &scheme, [phi, mu], watched);
        let shown = (!is_plain).then(|| theta.now + temperature.reference);
        let derive = program.kernel("concentration").store(mu.next, &scheme.concentration()).auxiliary();
        let derive = shown.into_iter().fold(derive, |kernel, shown| kernel.store_component(phi.next, 0, shown)).add();
        let fills = [phi, mu].into_iter().chain(conducted).map(|buffers| Action::Fill(buffers.fill));
        let check = initial::record_check(&mut program, phi.now, mu.now);
        let expressions = diagnostic_expressions(config, setup, &scheme, shown, liquidus)?;
        let study =
            real.zip(tables).map(|(real, tables)| AlloyStudy::new(real, tables, &alloy, &temperature, &time_step));
        let study = study.transpose()?;
        let stable_range = |phase: &super::alloy::Phase| phase.stable_range(temperature.at_top());
        Ok(Self {
            warnings: doubts::list(&alloy, &temperature, study.as_ref(), grid),
            begin: [Action::Launch(check)].into_iter().chain(fills).collect(),
            balance: heat.zip(store).map(|(heat, store)| {
                Balance::new(&heat, store, &mut program, &scheme, &Fractions::of(phi.next), &temperature)
            }),
            series: Series::new(setup, &mut program, &scheme, expressions, heat.is_some(), temperature.reference)?,
            stable: alloy.phases.iter().filter(|_| is_plain).map(stable_range).collect(),
            shows_temperature: !is_plain,
            program: setup.finish(config, program)?,
            alloy,
            temperature,
            time_step,
            study,
            phi,
            mu,
            start,
            step_phi,
            step_mu,
            window,
            derive,
        })
    }
}

/// A config's diagnostics may use the datasets, at positions that move with the window.
fn diagnostic_expressions(
    config: &Config,
    setup: &Setup,
    scheme: &Scheme,
    temperature: Option<Expr>,
    liquidus: Option<f64>,
) -> Result<Expressions> {
    let values = [scheme.phi.to_vec(), scheme.mu.all(), scheme.concentration()].concat();
    let mut quantities: Vec<_> = dataset_names(scheme.alloy).concat().into_iter().zip(values).collect();
    let is_taken = config.get("define.temperature").is_some();
    quantities.extend(temperature.filter(|_| !is_taken).map(|temperature| ("temperature".into(), temperature)));
    quantities.extend(liquidus_quantity(liquidus));
    Ok(Expressions::with_quantities(config, setup, &quantities)?.with_position(scheme.position()))
}

/// The two halves of a step. If they are to watch the temperature, they need its safe range and its reference.
fn record_step(
    program: &mut ProgramBuilder,
    scheme: &Scheme,
    [phi, mu]: [Buffers; 2],
    watched: Option<(&Step, f64)>,
) -> [Vec<Action>; 2] {
    let (alloy, next_phi) = (scheme.alloy, scheme.next_phi());
    let melt_first = [alloy.melt()].into_iter().chain(0..alloy.melt());
    program.rest_states(phi.now, &melt_first.map(|phase| alloy.pure(phase)).collect::<Vec<_>>());
    // The projection bounds every number, so one test of the sum finds all that can go wrong.
    let sum: Expr = next_phi.iter().copied().sum();
    let phi_kernel = program.kernel("phi").store(phi.next, &next_phi).require(sum.equals(sum), "`phi` is not finite");
    let (phi_kernel, mut mu_kernel) = (phi_kernel.keeps_rest().add(), program.kernel("mu"));
    if let Some((Step { safe, .. }, reference)) = watched {
        let (theta, [least, greatest]) = (scheme.theta.next, [safe.start(), safe.end()].map(|end| end + reference));
        let problem =
            format!("{UNSAFE_TEMPERATURE} the range from {least:.4e} to {greatest:.4e}, in which steps are stable,");
        mu_kernel = mu_kernel.require(theta.gt(*safe.start()) & theta.lt(*safe.end()), problem);
    }
    let mu_kernel = mu_kernel.store_finite(mu.next, &scheme.next_mu(&Fractions::of(phi.next))).add();
    // One fill serves both twins: φ is swapped for it, and back for the μ kernel, which reads both.
    let swap_phi = Action::Swap(phi.now, phi.next);
    [
        [&[Action::Launch(phi_kernel)], &phi.advance()[..], &[swap_phi]].concat(),
        [&[Action::Launch(mu_kernel), swap_phi], &mu.advance()[..]].concat(),
    ]
}
