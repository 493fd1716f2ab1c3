//! A row for each clause of the language reference, on a machine of its own that shares nothing with the tester's.

mod aliasing;
mod calls;
mod closed_world;
mod machine;
mod values;

use super::unexamined::Unexamined;
use super::{Callee, Code, Settings, Variants, compile, unexamined_in_steps};
use crate::ir::{Function, Module};

/// With each function as one step.
fn unexamined(source: (&Module, &Function), target: (&Module, &Function)) -> Option<Unexamined> {
    let steps = vec![0; source.1.blocks.len().max(target.1.blocks.len())];
    super::unexamined(source, target)
        .or_else(|| unexamined_in_steps([source, target].map(|it| (it.0, it.1, &steps[..]))))
}

fn read(text: &str) -> Module {
    text.parse().unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// That of `@f`.
fn code_of(module: &Module, settings: Settings) -> Code {
    compile(module, module.function("f").unwrap(), settings).unwrap()
}

/// Both sides' `@f`, compiled as for a verdict.
struct Compared {
    source: Code,
    target: Code,
    unexamined: Option<Unexamined>,
}

fn compare(source: &str, target: &str) -> Compared {
    let (source, target) = (read(source), read(target));
    let variants = Variants::of(&source, &target);
    let settings = Settings { variants: Some(&variants), ..Settings::default() };
    Compared {
        source: code_of(&source, settings),
        target: code_of(&target, settings),
        unexamined: unexamined((&source, source.function("f").unwrap()), (&target, target.function("f").unwrap())),
    }
}

impl Compared {
    /// What the target calls or keeps, and the source does not.
    fn new_callees(&self) -> Vec<&Callee> {
        let is_new = |callee: &&Callee| self.source.calls.iter().all(|call| call.callee != **callee);
        self.target.calls.iter().map(|call| &call.callee).filter(is_new).collect()
    }
}
