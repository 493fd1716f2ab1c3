//! Repeats the end of a compile on a few functions at a time.
//!
//! LLVM prints a function's metadata only with its whole module, and numbers that module anew for each instruction that
//! a plan wraps. Both take time in proportion to the module, so they are asked of small ones. A replay counts only for
//! the functions that come out of it as they came out of the real compile.

use rustc_hash::FxHashMap;

use super::compilation::Compilation;
use super::compiler::Family;
use super::excerpt::Entities;
use super::log::Tables;
use crate::ir::references::reference;

/// The last pass on the whole module before those that take each function through the vectorizer.
pub(super) const LAST_MODULE_PASS: &str = "recompute-globalsaa";
pub(super) const LAST_MODULE_CLASS: &str = "RecomputeGlobalsAAPass";

/// A group's functions times its bytes, which is what LLVM prints of it. This much takes as long as starting LLVM.
const GROUP_COST: usize = 600_000;

pub(super) fn is_possible(compilation: &Compilation) -> bool {
    let picks_passes = compilation.llvm_flags.iter().any(|flag| flag.contains("opt-bisect"));
    compilation.compiler.family == Family::Clang
        && ["opt-bisect", "preserve-ll-uselistorder"].iter().all(|option| compilation.compiler.has_option(option))
        && !picks_passes
}

/// Splits `functions` into groups to replay together.
pub(super) fn groups<'f>(module: &Entities, functions: &[&'f str]) -> Vec<Vec<&'f str>> {
    let (mut groups, mut bytes) = (Vec::<Vec<&str>>::new(), 0);
    for &function in functions {
        let size = module.definition(function).map_or(0, str::len);
        match groups.last_mut().filter(|group| (group.len() + 1) * (bytes + size) <= GROUP_COST) {
            Some(group) => {
                group.push(function);
                bytes += size;
            }
            None => {
                groups.push(vec![function]);
                bytes = size;
            }
        }
    }
    groups
}

/// The module of a group. Its functions count as used, since their callers are gone.
pub(super) fn module_of(module: &Entities, group: &[&str], tables: &mut Tables) -> String {
    let used: Vec<_> = group.iter().filter_map(|&name| module.spelling(name)).map(|it| format!("ptr {it}")).collect();
    let (count, used) = (used.len(), used.join(", "));
    module.excerpt_without_tables(group, tables)
        + &format!("@llvm.compiler.used = appending global [{count} x ptr] [{used}], section \"llvm.metadata\"\n")
}

/// Flags that make LLVM run no pass, and number each that it skips.
pub(super) fn counting_flags() -> Vec<String> {
    vec!["-opt-bisect=0".into()]
}

/// Flags that make LLVM start at the last module pass, from the messages of a run with the counting flags.
pub(super) fn starting_flags(messages: &str) -> Option<Vec<String>> {
    // Some releases give a pass's name, and some its class.
    let letters = |text: &str| text.replace('-', "").to_lowercase();
    let line = messages
        .lines()
        .rfind(|line| line.ends_with("[module]") && letters(line).contains(&letters(LAST_MODULE_PASS)))?;
    let number: u32 = line.split_once('(')?.1.split_once(')')?.0.parse().ok()?;
    Some(vec![format!("-opt-bisect={number}-{}", i32::MAX), "-opt-bisect-verbose=false".into()])
}

/// Whether two definitions are the same code. Local names and the numbers of metadata and attributes may differ.
pub(crate) fn is_same_code(a: &str, b: &str) -> bool {
    canonical(a) == canonical(b)
}

fn canonical(definition: &str) -> String {
    let mut locals = FxHashMap::<&str, usize>::default();
    let mut text = String::with_capacity(definition.len());
    for line in definition.lines().map(str::trim_start) {
        if line.is_empty() || line.starts_with(';') || line.starts_with("uselistorder") {
            continue;
        }
        let mut rest = line.split("; preds = ").next().unwrap_or(line).trim_end();
        let mut number = |name| {
            let next = locals.len();
            format!("%{}", locals.entry(name).or_insert(next))
        };
        if let Some(label) = rest.strip_suffix(':') {
            text += &number(label);
            rest = "";
        }
        while let Some(at) = rest.find(['%', '!', '#']) {
            let name = reference(&rest[at..]).unwrap_or(&rest[at..=at]);
            text += &rest[..at];
            text += &name.strip_prefix('%').map_or_else(|| name[..1].to_owned(), &mut number);
            rest = &rest[at + name.len()..];
        }
        text.extend([rest, "\n"]);
    }
    text
}
