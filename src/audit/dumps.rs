//! The IR that LLVM dumps into a folder as it runs.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use bstr::ByteSlice;

use crate::child;

/// Where in the pipeline a dump was made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    /// As this function entered the vectorizer.
    Before(String),
    /// As it left.
    After(String),
    /// After a pass on the whole module.
    Module,
}

pub(super) fn text_in(path: &Path) -> Option<String> {
    std::fs::read(path).ok().map(|bytes| bytes.to_str_lossy().into_owned())
}

/// From `; *** IR Dump After LoopVectorizePass on f ***`.
fn moment(dump: &str) -> Option<Moment> {
    let heading = dump.lines().next()?.strip_prefix("; *** IR Dump ")?.trim_end().strip_suffix(" ***")?;
    let Some((when, function)) = heading.split_once(" LoopVectorizePass on ") else {
        return heading.ends_with(" on [module]").then_some(Moment::Module);
    };
    let function = function.trim_start_matches('\u{1}').to_owned();
    Some(if when == "After" { Moment::After(function) } else { Moment::Before(function) })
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
    mut take: impl FnMut(Moment, String),
) -> Result<child::Ran, child::Failure> {
    let (sender, ending) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(move || sender.send(child::output(command, limit)));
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
