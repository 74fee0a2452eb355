//! The model's keys, and the checks on its names.

use std::num::NonZero;

use sim_config::language::{Scope, is_identifier};
use sim_config::{At, Entries, Formula, Mistakes, Name, Result, choice, listed, section, tagged};

use crate::Boundaries;
use crate::boundary::SideKey;
use crate::initial::FILE_KEYS;
use crate::lowering::Symmetry;
use crate::stepping::Method;

/// Most fields in one set of equations.
const MAX_FIELDS: usize = 64;
/// What the language and the output call things of their own.
const BUILT_IN_NAMES: [&str; 6] = ["x", "y", "z", "t", "pi", "π"];
const DATASET_NAMES: [&str; 7] = ["time", "step", "window_offset", "diagnostics", "mesh", "restart", "VTKHDF"];

section! {
    pub struct Keys {
        /// The time derivative of each field.
        pub equations: At<Entries<Formula>>,
        /// The conditions on the sides of the domain.
        pub boundary: (OwnSides, Overrides) = {},
        /// The cells.
        pub grid: GridKeys = {},
        /// The part of the grid in which the equations hold; all of it by default.
        pub domain: Option<DomainKeys>,
        /// How the run advances.
        pub time: Stepping = {},
    }
}

section! {
    pub struct GridKeys {
        /// Makes x a radius.
        pub symmetry: At<Symmetry> = "none",
    }
}

section! {
    pub struct DomainKeys {
        /// A condition on a cell's centre, and on the fields with the rate 0.
        pub inside: Formula,
    }
}

pub type OwnSides = (At<Boundaries<Kind>>, WallKey);

section! {
    pub struct WallKey {
        /// The side that the edge of a shaped domain has; `no_flux` by default.
        pub wall: Option<SideKey<Kind>>,
    }
}

section! {
    pub struct Overrides {
        /// Other conditions for one field, or conditions for a definition that a stencil reads.
        pub fields: Entries<OwnSides> = {},
    }
}

tagged! {
    pub enum Kind by "kind" {
        /// Nothing flows through the side.
        NoFlux = "no_flux",
        /// The field has a given value on the side.
        Value(Given) = "value",
        /// The field has a given derivative along the outward normal.
        Gradient(Given) = "gradient",
        /// A given amount flows in, per time and area.
        Flux(Given) = "flux",
    }
}

section! {
    pub struct Given {
        /// An expression of the position on the side and of the time. That of a `flux` may also read the fields there.
        pub value: Formula,
    }
}

section! {
    pub struct Stepping {
        /// The time integrator.
        pub method: At<MethodKey> = "rk3",
        /// The stages in each step of `stabilized`. By default, as few as the present state allows.
        pub stages: Option<At<NonZero<u32>>>,
    }
}

choice! {
    pub enum MethodKey {
        /// First order, one stage.
        ForwardEuler = "forward_euler",
        /// Heun's method: second order, two stages.
        Rk2 = "rk2",
        /// Strong-stability-preserving: third order, three stages.
        Rk3 = "rk3",
        /// The classic method: fourth order, four stages.
        Rk4 = "rk4",
        /// Runge-Kutta-Legendre: second order, with as many stages as stiff diffusion needs.
        Stabilized = "stabilized",
    }
}

impl MethodKey {
    pub fn method(self) -> Method {
        match self {
            Self::ForwardEuler => Method::ForwardEuler,
            Self::Rk2 => Method::Rk2,
            Self::Rk3 => Method::Rk3,
            Self::Rk4 => Method::Rk4,
            Self::Stabilized => Method::Stabilized,
        }
    }
}

impl Keys {
    pub fn field_names(&self) -> Result<Vec<String>> {
        let entries = &self.equations.0;
        if entries.is_empty() {
            return Err(self
                .equations
                .error("[equations] is empty")
                .help("give each field's rate, as in u = \"laplace(u)\""));
        }
        if let Some((name, _)) = entries.get(MAX_FIELDS) {
            return Err(name.error(format!("[equations] has more than the limit of {MAX_FIELDS} fields")));
        }
        Ok(entries.iter().map(|(name, _)| name.value.clone()).collect())
    }

    /// Checks the names of the fields, and those in `[boundary.fields]`.
    pub fn check_names(&self, scope: &Scope) -> Result<()> {
        let fields = self.equations.0.iter().map(|(name, _)| name);
        let overridden = self.boundary.1.fields.0.iter().map(|(name, _)| {
            if self.equations.get(name).is_some() || scope.defines(name) {
                return Ok(());
            }
            let known = fields.clone().chain(scope.defined_names()).map(|name| &name.value);
            Err(name.error(format!("`{}` is neither a field nor in [define]", name.value)).suggest(name, known))
        });
        Mistakes::collect(fields.clone().map(|name| check_field_name(name, scope)).chain(overridden)).map(drop)
    }
}

fn check_field_name(name: &At<String>, scope: &Scope) -> Result<()> {
    let text = name.as_str();
    let clash = match text {
        _ if BUILT_IN_NAMES.contains(&text) => "a built-in name",
        _ if DATASET_NAMES.contains(&text) => "the name of something else in the output",
        _ if FILE_KEYS.contains(&text) => "a key of [initial]",
        _ if scope.defines(text) => "also in [define]",
        _ if !is_identifier(text) => {
            "not a name that an expression can use: letters, digits and _, with a letter first"
        }
        _ => return Name::new(name).map(drop),
    };
    Err(name.error(format!("a field cannot be called `{text}`, which is {clash}")).help("choose another name"))
}

/// The formula of each field's initial state.
pub(super) fn initial_formulas<'a>(initial: &'a At<Entries<Formula>>, fields: &[String]) -> Result<Vec<&'a Formula>> {
    let strays = initial.0.iter().filter(|(name, _)| !fields.contains(name));
    Mistakes::refuse(strays.map(|(name, _)| {
        let candidates = fields.iter().map(String::as_str).chain(FILE_KEYS);
        name.error(format!("`{}` is not a field of [equations]", name.value)).suggest(name, candidates)
    }))?;
    let missing: Vec<&String> = fields.iter().filter(|field| initial.get(field).is_none()).collect();
    if let Some(first) = missing.first() {
        return Err(initial
            .error(format!("[initial] lacks {}", listed(&missing, "and")))
            .help(format!("give every field a start, as in {first} = 0, or read them all with file = \"start.h5\"")));
    }
    Ok(fields.iter().filter_map(|field| initial.get(field)).collect())
}
