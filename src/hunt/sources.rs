//! The user's own functions, each in a module of its own, with its target turned into flags that a hunt can vary.

use std::sync::Arc;

use super::target::{target_flags, without_least_vscale, without_target};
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

/// Where a function is from.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Provenance {
    #[default]
    Generated,
    /// It is `testing::random_loop` of this seed.
    Seed(u64),
    /// It is this function of the user's, or was made from it.
    Source(Arc<str>),
}

impl Source {
    /// The valid functions, and how many more were too long. `flags` are those of a lit test.
    pub fn all_of(module: &Module, file: &str, flags: &[String], needs_loop: bool) -> (Vec<Source>, usize) {
        let text = module.to_string();
        let (entities, mut sources, mut too_long) = (Entities::new(&text), Vec::new(), 0);
        for function in module.functions() {
            if !module.check(function).is_valid() || (needs_loop && Loops::new(function).cycles.ids().is_empty()) {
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
