//! Reductions of a module's top level, under `llvm-reduce`'s names.

use rustc_hash::{FxHashMap, FxHashSet};

use super::ir_bodies::{self as bodies, Stand};
use super::{Chooser, Reduction, Subject};
#[cfg(feature = "cli")]
use crate::diagnostic::Report;
use crate::diagnostic::Span;
use crate::ir::{Constant, Item, Module, Opcode, Type, split_variant};

impl Subject for Module {
    #[cfg(feature = "cli")]
    const STAYS_VALID: bool = true;
    const REDUCTIONS: &'static [Reduction<Self>] = &[
        ("functions", |module, chooser| remove_symbols(module, chooser, true)),
        ("function-bodies", function_bodies),
        ("global-variables", |module, chooser| remove_symbols(module, chooser, false)),
        ("metadata", metadata),
        ("module-data", unused_entities),
        ("basic-blocks", |module, chooser| bodies::each(module, |function| bodies::blocks(function, chooser))),
        ("simplify-conditionals-true", |module, chooser| {
            bodies::each(module, |function| bodies::conditionals(function, chooser, true))
        }),
        ("simplify-conditionals-false", |module, chooser| {
            bodies::each(module, |function| bodies::conditionals(function, chooser, false))
        }),
        ("instructions", |module, chooser| bodies::each(module, |function| bodies::instructions(function, chooser))),
        ("simplify-cfg", |module, chooser| bodies::each(module, |function| bodies::merge_blocks(function, chooser))),
        ("operands-zero", |module, chooser| {
            bodies::each(module, |function| bodies::operands(function, chooser, Stand::Zero))
        }),
        ("operands-one", |module, chooser| {
            bodies::each(module, |function| bodies::operands(function, chooser, Stand::One))
        }),
        ("operands-skip", |module, chooser| {
            bodies::each(module, |function| bodies::operands(function, chooser, Stand::Earlier))
        }),
        ("operands-first", |module, chooser| {
            bodies::each(module, |function| bodies::operands(function, chooser, Stand::Source { is_last: false }))
        }),
        ("operands-last", |module, chooser| {
            bodies::each(module, |function| bodies::operands(function, chooser, Stand::Source { is_last: true }))
        }),
        ("operands-poison", |module, chooser| {
            bodies::each(module, |function| bodies::operands(function, chooser, Stand::Poison))
        }),
    ];

    #[cfg(feature = "cli")]
    fn check(text: &str) -> Option<Vec<Report>> {
        let module: Module = text.parse().ok()?;
        Some(module.functions().map(|function| module.check(function)).collect())
    }
}

/// The names that start with one of `sigils` in text that is not modelled. One inside a string only keeps too much.
fn mentions<'t>(text: &'t str, sigils: &'t [char]) -> impl Iterator<Item = &'t str> {
    text.match_indices(sigils).map(|(at, _)| {
        let rest = &text[at + 1..];
        let quoted = rest.strip_prefix('"').and_then(|inside| inside.find('"')).map(|len| len + 2);
        let len =
            quoted.or(rest.find(|c: char| !c.is_ascii_alphanumeric() && !"$._-".contains(c))).unwrap_or(rest.len());
        &text[at..=at + len]
    })
}

/// The globals and functions that text other than an instruction's operands refers to. These cannot be removed yet.
fn pinned(module: &Module) -> FxHashSet<String> {
    let mut pinned = FxHashSet::default();
    let mut scan = |span: Span, own: usize| {
        pinned.extend(
            mentions(module.source.slice(span), &['@']).skip(own).map(|name| name[1..].trim_matches('"').to_owned()),
        )
    };
    for item in &module.items {
        match *item {
            Item::Text(span) => scan(span, 0),
            Item::Global(index) => scan(module.globals[index].text, 1),
            Item::Function(index) => {
                let function = &module.functions[index];
                scan(function.header, 1);
                function.constants.iter().filter(|it| matches!(it.0, Constant::Other(_))).for_each(|it| scan(it.1, 0));
                // Metadata and debug records keep their constants as text.
                let insts = function.inst_ids().map(|id| &function[id]);
                insts.filter(|inst| inst.opcode == Opcode::DebugRecord).for_each(|record| scan(record.text, 0));
                let calls = function
                    .inst_ids()
                    .filter_map(|id| function.callee(&function[id]).map(|name| (name, function[id].text)));
                calls.filter(|(name, _)| name.starts_with("llvm.")).for_each(|(_, text)| scan(text, 0));
            }
        }
    }
    let variants = module.variant_names().filter_map(split_variant);
    pinned.extend(variants.map(|(_, function)| function.to_owned()));
    pinned
}

/// Uses become null.
fn remove_symbols(module: &mut Module, chooser: &mut Chooser, functions: bool) {
    let (pinned, mut removed) = (pinned(module), FxHashSet::default());
    let names: FxHashMap<_, _> = module.symbols.iter().map(|(name, item)| (*item, name.clone())).collect();
    module.items.retain(|item| {
        let name = names
            .get(item)
            .filter(|name| matches!(item, Item::Function(_)) == functions && !pinned.contains(name.trim_matches('"')));
        let name = name.filter(|_| !matches!(item, Item::Text(_)) && chooser.take());
        removed.extend(name);
        name.is_none()
    });
    bodies::each(module, |function| {
        for (constant, span) in &mut function.constants {
            let mut is_gone = false;
            constant.for_each_global(&mut |name| is_gone |= removed.contains(&compact_str::CompactString::from(name)));
            if is_gone {
                (*constant, *span) = (Constant::Zero, Span::default());
            }
        }
    });
}

fn function_bodies(module: &mut Module, chooser: &mut Chooser) {
    let pinned = pinned(module);
    bodies::each(module, |function| {
        if !pinned.contains(function.name()) && chooser.take() {
            function.order.clear();
        }
    });
}

/// All attachments and debug records at once: debug information is valid only as a whole.
fn metadata(module: &mut Module, chooser: &mut Chooser) {
    if !chooser.take() {
        return;
    }
    let source = module.source.clone();
    let before_attachments = |span: Span, marker: &str| {
        let text = source.slice(span);
        let from = text.rfind([')', '"', ']', '}']).unwrap_or(0);
        Span::new(
            span.start as usize,
            span.start as usize + text[from..].find(marker).map_or(text.len(), |at| from + at),
        )
    };
    module.globals.iter_mut().for_each(|global| global.text = before_attachments(global.text, ", !"));
    bodies::each(module, |function| {
        function.header = before_attachments(function.header, " !");
        function.insts.iter_mut().for_each(|inst| inst.attachments = Span::default());
        let is_debug = |inst| {
            function.callee(inst).is_some_and(|name| name.starts_with("llvm.dbg."))
                || inst.opcode == Opcode::DebugRecord
        };
        let records: Vec<_> = function.insts.iter().map(|inst| is_debug(inst) && inst.ty == Type::Void).collect();
        function.blocks.iter_mut().for_each(|block| block.insts.retain(|id| !records[id.0 as usize]));
    });
    let keeps_debug_info = module.to_string().contains("!dbg !");
    let is_named =
        |span: Span| source.slice(span).strip_prefix('!').is_some_and(|name| name.starts_with(char::is_alphabetic));
    module.items.retain(|item| keeps_debug_info || !matches!(*item, Item::Text(span) if is_named(span)));
}

/// Types, attribute groups and metadata nodes that nothing refers to.
fn unused_entities(module: &mut Module, chooser: &mut Chooser) {
    const SIGILS: &[char] = &['%', '#', '!', '$'];
    if !chooser.take() {
        return;
    }
    let source = module.source.clone();
    let defined = |item: &Item| {
        let Item::Text(span) = *item else { return None };
        let text = source.slice(span).trim_start_matches("attributes ");
        let name = mentions(text, SIGILS).next().filter(|name| text.starts_with(name))?;
        (!name.starts_with('!') || name[1..].starts_with(|c: char| c.is_ascii_digit())).then_some((name, text))
    };
    let mut unused: FxHashMap<_, _> = module.items.iter().filter_map(defined).collect();
    let all = std::mem::take(&mut module.items);
    module.items = all.iter().copied().filter(|item| defined(item).is_none()).collect();
    // A bare `comdat` names the one that is called as its owner is.
    let roots = module.to_string();
    let implied: String =
        roots.lines().filter(|line| line.contains("comdat")).map(|line| line.replace('@', " $") + " ").collect();
    let mut work = vec![roots.as_str(), implied.as_str()];
    while let Some(text) = work.pop() {
        work.extend(mentions(text, SIGILS).filter_map(|name| unused.remove(name)));
    }
    module.items =
        all.into_iter().filter(|item| defined(item).is_none_or(|(name, _)| !unused.contains_key(name))).collect();
}
