//! Finds the functions that passes have changed in clang's log of its pass manager.
//!
//! To print one function, LLVM numbers the metadata of its whole module, so dumps around a pass that every function
//! meets take quadratic time. Where LLVM verifies what each pass claims to preserve, it keeps a hash of each function,
//! and the log says when a pass has made that invalid.

use super::compilation::Compilation;
use super::compiler::Family;
use super::passes::{DEFAULT, Pass};
use super::replay::LAST_MODULE_CLASS;

pub(super) const FLAG_OF_CLANG: &str = "-fdebug-pass-manager";
pub(super) const OPTION_OF_LLVM: &str = "verify-analysis-invalidation";

const HASH_IS_INVALID: &str = "Invalidating analysis: PreservedFunctionHashAnalysis on ";
const OTHER_LINES: [&str; 4] =
    ["Running analysis: ", "Invalidating analysis: ", "Clearing all analysis results for: ", "Skipping pass"];

/// The log does not say what a pass on a loop has done, so it serves only for those that are known to be on functions.
pub(super) fn serves(compilation: &Compilation, passes: &[Pass]) -> bool {
    compilation.compiler.family == Family::Clang
        && compilation.compiler.has_option(OPTION_OF_LLVM)
        && passes.iter().all(|pass| DEFAULT.contains(pass))
}

/// Whether the verifying itself has stopped the compiler, which a real compile would not have.
pub(super) fn has_stopped(messages: &str) -> bool {
    ["without invalidating analyses", "does not invalidate CFG analyses"].iter().any(|sign| messages.contains(sign))
}

/// What the log has said, in order.
pub(super) enum Event {
    Changed(Pass, String),
    /// A replay starts here.
    LastModulePass,
}

pub(super) struct PassLog<'p> {
    passes: &'p [Pass],
    /// The last pass to start, if it is one of those, and its function.
    pub running: Option<(Pass, String)>,
    pub events: Vec<Event>,
}

impl<'p> PassLog<'p> {
    pub fn new(passes: &'p [Pass]) -> Self {
        PassLog { passes, running: None, events: Vec::new() }
    }

    /// Tells whether the line is the log's.
    pub fn take(&mut self, line: &str) -> bool {
        let line = line.trim();
        if let Some((class, subject)) = line.strip_prefix("Running pass: ").and_then(|rest| rest.split_once(" on ")) {
            let function = subject.rsplit_once(" (").map_or(subject, |(function, _size)| function);
            let pass = self.passes.iter().find(|pass| pass.class == class);
            self.running = pass.map(|&pass| (pass, function.trim_start_matches('\u{1}').into()));
            self.events.extend((class == LAST_MODULE_CLASS).then_some(Event::LastModulePass));
            return true;
        }
        if line.starts_with(HASH_IS_INVALID) {
            self.events.extend(self.running.take().map(|(pass, function)| Event::Changed(pass, function)));
        }
        OTHER_LINES.iter().any(|start| line.starts_with(start))
    }
}
