//! The datasets that the model can write, and the kernel that computes those which are not state.

use sim_core::{Expr, Field, Kernel, ProgramBuilder};

use super::grains::{COLORS, Grains};
use super::heat::SUPERHEAT;
use super::scheme::Scheme;
use super::{Buffers, dataset_names};
use crate::Dataset;

pub(super) struct Outputs {
    pub datasets: Vec<Dataset>,
    /// The names of those that frames show only on request.
    pub optional: Vec<String>,
    /// It writes to the twins of φ and μ, which are idle between steps.
    pub derive: Kernel,
}

/// Where a dataset comes from.
enum Source {
    State(Field, usize),
    Derived(Expr),
    Concentration(usize),
}

impl Outputs {
    pub fn new(
        program: &mut ProgramBuilder,
        scheme: &Scheme,
        [phi, mu]: [Buffers; 2],
        conducted: Option<Buffers>,
        temperature: Option<Expr>,
        grains: Option<&Grains>,
    ) -> Self {
        let (alloy, [phi_names, mu_names, c_names]) = (scheme.alloy, dataset_names(scheme.alloy));
        let real = |units: &'static str| if alloy.is_real() { units } else { "1" };
        let mut all: Vec<(String, &str, Source)> = Vec::new();
        for (name, value) in grains.iter().flat_map(|grains| grains.quantities(phi.now)) {
            all.push((name, if all.is_empty() { "id" } else { "1" }, Source::Derived(value)));
        }
        for (phase, name) in phi_names.into_iter().enumerate() {
            let is_sum = grains.is_some() && phase != alloy.melt();
            all.push((
                name,
                "1",
                if is_sum { Source::Derived(scheme.phi[phase]) } else { Source::State(phi.now, phase) },
            ));
        }
        all.extend(mu_names.into_iter().enumerate().map(|(i, name)| (name, real("J m-3"), Source::State(mu.now, i))));
        all.extend(c_names.into_iter().enumerate().map(|(i, name)| (name, "1", Source::Concentration(i))));
        all.extend(temperature.map(|value| ("temperature".into(), real("K"), Source::Derived(value))));
        all.extend(conducted.map(|buffers| (SUPERHEAT.into(), real("K"), Source::State(buffers.now, 0))));
        let usual = all.len();
        if let Some(grains) = grains {
            let colors = COLORS.into_iter().zip(grains.colors(phi.now, scheme.grid.dimensions()));
            all.extend(colors.map(|(name, value)| (name.into(), "1", Source::Derived(value))));
            let slots = program.component_names(phi.now).iter().enumerate().skip(grains.slots.first_id());
            all.extend(slots.map(|(component, name)| (name.clone(), "1", Source::State(phi.now, component))));
        }

        // Only few slots for many phases leave the twin too small.
        let derived = all.iter().filter(|(.., source)| matches!(source, Source::Derived(_)));
        let surplus: Vec<_> = derived.skip(phi.next.components()).map(|(name, ..)| name).collect();
        let more = (!surplus.is_empty()).then(|| program.field("derived", surplus));
        let mut room =
            [phi.next].into_iter().chain(more).flat_map(|field| (0..field.components()).map(move |i| (field, i)));
        let (mut kernel, mut datasets) =
            (program.kernel("concentration").store(mu.next, &scheme.concentration()).auxiliary(), Vec::new());
        for (name, units, source) in all {
            let (field, component) = match source {
                Source::State(field, component) => (field, component),
                Source::Concentration(component) => (mu.next, component),
                Source::Derived(value) => {
                    let (field, component) = room.next().expect("there is room for each");
                    kernel = kernel.store_component(field, component, value);
                    (field, component)
                }
            };
            datasets.push(Dataset {
                name,
                units: units.into(),
                field,
                component,
                is_state: matches!(source, Source::State(..)),
            });
        }
        Self {
            optional: datasets[usual..].iter().map(|dataset| dataset.name.clone()).collect(),
            datasets,
            derive: kernel.add(),
        }
    }
}
