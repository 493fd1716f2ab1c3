//! The user's own loops, each in a module of its own, with its target turned into flags that a hunt can vary.

use std::sync::Arc;

use crate::audit::Entities;
use crate::ir::{Loops, Module};

/// Each variation of a function is read and compared whole.
const MOST_INSTRUCTIONS: usize = 5000;

#[derive(Clone, Debug)]
pub(crate) struct Source {
    /// The function and its file.
    pub(super) name: Arc<str>,
    pub(super) ir: String,
    /// For `opt`.
    pub(super) flags: Vec<String>,
}

/// The same code, for whatever machine it is given to.
pub(super) fn without_target(ir: &str) -> String {
    let lines = ir.lines().filter(|line| !line.starts_with("target "));
    lines.map(|line| line.replace("\"target-", "\"was-target-").replace("\"tune-", "\"was-tune-") + "\n").collect()
}

/// RISC-V refuses a function that allows a `vscale` of 1.
fn without_least_vscale(ir: &str) -> String {
    let mut parts = ir.split(" vscale_range(1,");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, rest| text + rest.split_once(')').map_or(rest, |(_, after)| after))
}

/// The text between `start` and the next quote.
pub(super) fn quoted_after<'t>(text: &'t str, start: &str) -> Option<&'t str> {
    text.split_once(start)?.1.split('"').next()
}

fn target_flags(ir: &str) -> Vec<String> {
    let settings =
        [("mtriple", "target triple = \""), ("mcpu", "\"target-cpu\"=\""), ("mattr", "\"target-features\"=\"")];
    settings.iter().filter_map(|(flag, start)| Some(format!("-{flag}={}", quoted_after(ir, start)?))).collect()
}

impl Source {
    /// The valid functions that have a loop, and how many more were too long. `flags` are those of a lit test.
    pub fn all_of(module: &Module, file: &str, flags: &[String]) -> (Vec<Source>, usize) {
        let text = module.to_string();
        let (entities, mut sources, mut too_long) = (Entities::new(&text), Vec::new(), 0);
        for function in module.functions() {
            if !module.check(function).is_valid() || Loops::new(function).cycles.ids().is_empty() {
                continue;
            }
            if function.instruction_count() > MOST_INSTRUCTIONS {
                too_long += 1;
                continue;
            }
            let ir = entities.excerpt(&[&crate::audit::names::symbol(&function.name)]);
            let (mut own_flags, name) = (target_flags(&ir), format!("@{} of {file}", function.name));
            own_flags.extend_from_slice(flags);
            sources.push(Source {
                name: name.into(),
                ir: without_least_vscale(&without_target(&ir)),
                flags: own_flags,
            });
        }
        (sources, too_long)
    }
}
