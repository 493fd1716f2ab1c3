//! The IR that LLVM dumps into a folder as it runs.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use bstr::ByteSlice;

use super::passes::{Heading, Pass};
use crate::child;

/// Where in the pipeline a dump was made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    /// As this function entered the pass.
    Before(Pass, String),
    /// As it left.
    After(Pass, String),
    /// After a pass on the whole module.
    Module,
}

pub(super) fn text_in(path: &Path) -> Option<String> {
    std::fs::read(path).ok().map(|bytes| bytes.to_str_lossy().into_owned())
}

fn moment(dump: &str) -> Option<Moment> {
    let Heading { is_before, class, subject } = Heading::of(dump.lines().next()?)?;
    match (Pass::of_class(class), subject?) {
        (_, "[module]") => Some(Moment::Module),
        (pass, function) if is_before => Some(Moment::Before(pass?, function.into())),
        (pass, function) => Some(Moment::After(pass?, function.into())),
    }
}

/// A dump without its heading.
pub(super) fn ir_of(dump: &str) -> &str {
    dump.split_once('\n').map_or("", |(_, ir)| ir)
}

/// A dump's name starts with the number of its pass and a hash of its module, and ends in `-before.ll` or `-after.ll`.
fn order(file: &Path) -> (Option<String>, Option<u64>, bool) {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let mut parts = name.split('-');
    let number = parts.next().and_then(|number| number.parse().ok());
    (parts.next().map(String::from), number, name.ends_with("-after.ll"))
}

/// Runs `command`, and shows `take` each dump that appears in `folder`. Each is removed at once, since together they
/// may fill a disk.
pub(super) fn run(
    command: &mut Command,
    limit: Duration,
    folder: &Path,
    sieve: child::Sieve,
    mut take: impl FnMut(Moment, String),
) -> Result<child::Ran, child::Failure> {
    let (sender, ending) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(move || sender.send(child::output_sifted(command, limit, sieve)));
        loop {
            let ended = match ending.recv_timeout(Duration::from_millis(50)) {
                Ok(ended) => Some(ended),
                Err(std::sync::mpsc::RecvTimeoutError::Timeout) => None,
                Err(std::sync::mpsc::RecvTimeoutError::Disconnected) => Some(Err(child::Failure::Interrupted)),
            };
            let mut files: Vec<_> =
                std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
            files.sort_by_key(|file| order(file));
            if ended.is_none() {
                // The newest may not be whole yet.
                let written = |file: &std::path::PathBuf| file.metadata().and_then(|it| it.modified()).ok();
                let newest = files.iter().map(written).max().flatten();
                files.retain(|file| written(file) < newest);
            }
            for file in files.iter().take_while(|_| !child::is_interrupted()) {
                let text = text_in(file).unwrap_or_default();
                if let Some(moment) = moment(&text) {
                    take(moment, text);
                }
                _ = std::fs::remove_file(file);
            }
            if let Some(ended) = ended {
                return ended;
            }
        }
    })
}
