//! The command: arguments, files, the terminal and child processes. It is public only so that `main` can call it.

mod args;
mod audit;
mod audit_report;
mod baseline;
mod chains;
mod check;
mod diff;
mod emit;
mod equiv;
mod explain;
mod human;
mod hunt;
mod input;
mod opt;
mod output;
mod patch;
mod plans;
mod record;
mod reduce;
mod replay;
mod review;
mod sarif;
mod sections;
mod show;
mod subject;
mod summary;
mod workers;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::args::{Cli, Command};
use self::output::{Fatal, Output, Status};
use crate::testing::FileTests;

/// After Ctrl-C, how long children and temporary files get to be cleared away.
const INTERRUPT_GRACE: std::time::Duration = std::time::Duration::from_millis(600);

/// Runs the command with the process's arguments.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    if cli.verbose > 0 {
        let level = match cli.verbose {
            1 => tracing::Level::INFO,
            2 => tracing::Level::DEBUG,
            _ => tracing::Level::TRACE,
        };
        let spans = tracing_subscriber::fmt::format::FmtSpan::CLOSE;
        tracing_subscriber::fmt()
            .with_max_level(level)
            .with_span_events(spans)
            .with_target(false)
            .with_writer(std::io::stderr)
            .log_internal_errors(false)
            .init();
    }
    let mut out = Output::new();
    let result = match &cli.command {
        Command::Audit(args) => audit::run(args, &mut out),
        Command::Hunt(args) => hunt::run(args, &mut out),
        Command::Replay(args) => replay::run(args, &mut out),
        Command::Check(args) => check::run(args, &mut out),
        Command::Plan(args) => opt::plan(args, &mut out),
        Command::Opt(args) => opt::run(args, &mut out),
        Command::Show(args) => show::run(args, &mut out),
        Command::Diff(args) => diff::run(args, &mut out),
        Command::Equiv(args) => equiv::run(args, &mut out),
        Command::Emit(args) => emit::run(args, &mut out),
        Command::Test { paths, bless } => test(paths, *bless, &mut out),
        Command::Reduce(args) => reduce::run(args, &mut out),
        Command::Explain { rule, markdown } => out.write(&explain::text(*rule, *markdown)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "vplanck", &mut script);
            out.write(&String::from_utf8_lossy(&script))
        }
    };
    out.finish(result)
}

fn test(paths: &[PathBuf], bless: bool, out: &mut Output) -> Result<(), Fatal> {
    let tests = if bless { FileTests::new().bless(true) } else { FileTests::new() };
    let (mut passed, mut failed) = (0, 0);
    for path in paths {
        let files = FileTests::discover(path).unwrap_or_else(|error| {
            out.complain(format!("cannot read {}: {}", path.display(), error.kind()));
            Vec::new()
        });
        for file in files {
            match tests.run(&file) {
                Ok(()) => passed += 1,
                Err(failure) => {
                    failed += 1;
                    out.raise(Status::Wrong);
                    out.write(&format!("FAIL {}: {}\n\n", file.display(), failure.to_string().trim_end()))?;
                }
            }
        }
    }
    match passed + failed {
        0 => Err("there are no file tests to run".into()),
        _ => out.write(&format!("{passed} passed, {failed} failed\n")),
    }
}
