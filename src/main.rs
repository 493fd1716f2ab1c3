//! The `vplanck` command.

fn main() -> std::process::ExitCode {
    vplanck::cli::main()
}
