//! The `sim` command.

fn main() -> std::process::ExitCode {
    sim::App::new().main()
}
