//! The `sim` command.

fn main() -> std::process::ExitCode {
    sim::main(&sim::models::Registry::built_in())
}
