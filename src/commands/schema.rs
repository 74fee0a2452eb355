//! `sim schema`.

use sim_config::Schema;

use super::Context;
use crate::scenario::driver_schema;
use crate::{Result, console, fmm};

pub(crate) fn execute(context: &Context) -> Result<()> {
    let registry = context.registry;
    let grid_models = registry
        .names()
        .filter_map(|name| Some((name, Schema::merge([registry.get(name)?.schema(), driver_schema()]))));
    console::print(format_args!("{:#}", sim_config::json_schema(grid_models.chain([(fmm::NAME, fmm::schema())]))))
}
