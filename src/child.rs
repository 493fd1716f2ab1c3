//! Child processes that end with a time limit or with Ctrl-C, together with their own children.

use std::io::Read;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use wait_timeout::ChildExt;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// From now on Ctrl-C only sets a flag, so that children and temporary files can be cleared away.
#[cfg(feature = "cli")]
pub(crate) fn catch_interrupts() -> Result<(), String> {
    ctrlc::set_handler(|| INTERRUPTED.store(true, Ordering::Relaxed)).map_err(|error| error.to_string())
}

pub(crate) fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// Why a child gave no exit status.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("cannot run `{0}`: {1}")]
    CannotRun(String, std::io::Error),
    #[error("`{0}` was stopped after {1} s; raise `--timeout`")]
    TimedOut(String, u64),
    #[error("interrupted")]
    Interrupted,
}

pub(crate) struct Ran {
    pub status: ExitStatus,
    pub output: String,
    pub errors: String,
}

fn text_of(mut pipe: impl Read) -> String {
    let mut bytes = Vec::new();
    _ = pipe.read_to_end(&mut bytes);
    String::from_utf8_lossy(&bytes).into_owned()
}

pub(crate) fn output(command: &mut Command, limit: Duration) -> Result<Ran, Failure> {
    let program = command.get_program().to_string_lossy().into_owned();
    let cannot_run = |error| Failure::CannotRun(program.clone(), error);
    let ((output, output_end), (errors, errors_end)) =
        (std::io::pipe().map_err(cannot_run)?, std::io::pipe().map_err(cannot_run)?);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    let spawned = command.stdout(output_end).stderr(errors_end).spawn();
    // The readers come to their end only when no one holds the other ends.
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = spawned.map_err(cannot_run)?;
    std::thread::scope(|scope| {
        let output = scope.spawn(|| text_of(output));
        let errors = scope.spawn(|| text_of(errors));
        let status = wait(&mut child, limit);
        end_all(&mut child);
        let output = output.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let errors = errors.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        match status.map_err(cannot_run)? {
            Some(status) => Ok(Ran { status, output, errors }),
            None if is_interrupted() => Err(Failure::Interrupted),
            None => Err(Failure::TimedOut(program.clone(), limit.as_secs())),
        }
    })
}

fn wait(child: &mut Child, limit: Duration) -> std::io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    while start.elapsed() < limit && !is_interrupted() {
        if let Some(status) = child.wait_timeout(Duration::from_millis(50))? {
            return Ok(Some(status));
        }
    }
    Ok(None)
}

/// Each step fails harmlessly if all have ended already.
fn end_all(child: &mut Child) {
    #[cfg(unix)]
    let _ = rustix::process::kill_process_group(rustix::process::Pid::from_child(child), rustix::process::Signal::KILL);
    _ = child.kill();
    _ = child.wait();
}
