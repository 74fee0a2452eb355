//! The command line.

use std::ffi::OsString;
use std::time::Instant;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Arg, CommandFactory, FromArgMatches, Parser, Subcommand};
use sim_models::Registry;
use tracing::level_filters::LevelFilter;

use crate::commands::{self, Context};
use crate::providers::{AUTO, Providers};
use crate::ranks::{Launch, Ranks};
use crate::run::signals;
use crate::{Error, Result, console};

/// Simulations from a TOML file, on CPU, CUDA and OpenCL, with the same bits on each.
#[derive(Parser)]
#[command(name = "sim", version, after_help = "Start with `sim new`, which lists the shipped scenarios.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print only warnings and errors on standard error
    #[arg(long, short, global = true)]
    quiet: bool,
    /// Print the result as one JSON object on standard output
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run a scenario into out/<config name>/
    Run(commands::run::Args),
    /// Validate a scenario, and print the memory, time step and output size that it needs
    Check(commands::check::Args),
    /// Describe a config's real alloy: liquidus, equilibria and Scheil path. Or list the contents of a database
    Alloy(commands::alloy::Args),
    /// Time each kernel and the whole step of a scenario
    Bench(commands::bench::Args),
    /// Sweep a GPU's block size into a CSV file
    Blocks(commands::blocks::Args),
    /// List the backends and their devices, and why any is unavailable
    Devices,
    /// Run every combination of some values, and gather the final diagnostics in a CSV file
    Sweep(commands::sweep::Args),
    /// Write a shipped scenario as a starting point, or list them
    New(commands::new::Args),
    /// Describe an output: its scenario, its frames, and each field's range and mean
    Inspect(commands::inspect::Args),
    /// Draw fields and diagnostics as a picture, or the frames as an animation
    Plot(commands::plot::Args),
    /// Find the largest difference in each field of two outputs
    Compare(commands::compare::Args),
    /// Make run.h5 from the frames of a run that was stopped or killed
    Pack(commands::pack::Args),
    /// Print the JSON Schema of configs, with which editors complete and check them
    Schema,
    /// Print a script that makes a shell complete sim's commands
    Completions { shell: clap_complete::Shell },
}

impl Command {
    /// The other commands are one process's work, and start no MPI.
    fn is_shared(&self) -> bool {
        matches!(self, Self::Run(_) | Self::Sweep(_))
    }

    fn execute(self, context: &Context) -> Result<()> {
        match self {
            Self::Run(args) => args.execute(context),
            Self::Sweep(args) => args.execute(context),
            Self::Check(args) => args.execute(context),
            Self::Alloy(args) => args.execute(context),
            Self::Bench(args) => args.execute(context),
            Self::Blocks(args) => args.execute(context),
            Self::Devices => commands::devices::execute(context),
            Self::New(args) => args.execute(context),
            Self::Inspect(args) => args.execute(context),
            Self::Plot(args) => args.execute(context),
            Self::Compare(args) => args.execute(context),
            Self::Pack(args) => args.execute(context),
            Self::Schema => commands::schema::execute(context),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut grammar(context.providers), "sim", &mut script);
                console::print(String::from_utf8_lossy(&script))
            }
        }
    }
}

/// The commands and their options, with these backends as the values of `--backend`.
fn grammar(providers: &Providers) -> clap::Command {
    let auto = PossibleValue::new(AUTO).help("A GPU if there is one, else `cpu`");
    let named = providers.iter().map(|provider| PossibleValue::new(provider.name()).help(provider.description()));
    let names = PossibleValuesParser::new([auto].into_iter().chain(named)).map(|name| name.to_ascii_lowercase());
    let offer = |option: Arg| if option.get_id() == "backend" { option.value_parser(names.clone()) } else { option };
    Cli::command().mut_subcommands(|command| command.mut_args(offer))
}

/// Does what a command line says, and returns the exit status.
pub(crate) fn execute(registry: &Registry, providers: &Providers, arguments: Vec<OsString>) -> u8 {
    let began = Instant::now();
    // Until MPI runs, only the launcher knows which process is the one to speak.
    let launch = match Launch::of_this_process() {
        Ok(launch) => launch,
        Err(error) => return refuse(true, error.exit_status(), || console::tell(&error)),
    };
    let speaks = launch.is_none_or(|launch| launch.rank == 0);
    if let Err(error) = providers.check_names().map_err(Error::from) {
        return refuse(speaks, error.exit_status(), || console::tell(&error));
    }
    let cli = match grammar(providers).try_get_matches_from(arguments).and_then(|given| Cli::from_arg_matches(&given)) {
        Ok(cli) => cli,
        Err(error) => return refuse(speaks, error.exit_code() as u8, || drop(error.print())),
    };
    if !speaks && !cli.command.is_shared() {
        if launch.is_some_and(|launch| launch.rank == 1) {
            console::tell("warning: only the first rank does this command; with SIM_MPI=0 each process works alone");
        }
        return 0;
    }
    let ranks = match signals::install()
        .map_err(|error| Error::Failed(error.to_string()))
        .and_then(|()| signals::shielded(|| Ranks::join(launch.filter(|_| cli.command.is_shared()))))
    {
        Ok(ranks) => ranks,
        Err(error) => return refuse(speaks, error.exit_status(), || console::tell(&error)),
    };
    if ranks.is_first() {
        console::show_log(if cli.quiet { LevelFilter::WARN } else { LevelFilter::INFO });
    }
    let context = Context { registry, providers, ranks: &ranks, json: cli.json, began };
    match ranks.agree(cli.command.execute(&context)) {
        Ok(()) => 0,
        Err(error) => {
            if ranks.is_first() {
                console::tell(&error);
            }
            error.exit_status()
        }
    }
}

fn refuse(speaks: bool, status: u8, explain: impl FnOnce()) -> u8 {
    if speaks {
        explain();
    } else {
        // A launcher kills all ranks as soon as one fails, so the first gets time to say why.
        std::thread::sleep(std::time::Duration::from_millis(500));
    }
    status
}
