//! From a function before and after a pass, other than the loop vectorizer, to its verdict.

use std::fmt::Write;
use std::hash::{Hash, Hasher};

use rayon::prelude::*;
use rustc_hash::FxHasher;
use similar::DiffTag;

use super::log::{FunctionIr, Unit};
use super::names::is_selected;
use super::remarks::Place;
use crate::ir::{Function, InstId, Module, Opcode, Printer, Value, is_numbered};
use crate::judge::{Evidence, Method, Refinement};
use crate::obligation::Skip;

/// Of each side.
const MOST_SHOWN: usize = 24;
/// From the first that differs. Comparing takes quadratic time where all has changed.
const MOST_COMPARED: usize = 4000;

/// One run of a pass that has changed a function.
pub(crate) struct AuditedChange {
    /// Among the unit's functions.
    pub position: usize,
    pub function: String,
    pub pass: String,
    /// Of the first instruction that has changed.
    pub source: Option<Place>,
    /// The user's own line, if that was inlined there from a library.
    pub inlined_at: Option<Place>,
    pub evidence: Evidence,
    /// Unless it is right: the instructions that have gone, and those that have come, a line each.
    pub instructions: String,
}

/// In the order of the source, for the `functions` that the user has named or else for all.
pub(crate) fn judge_changes(unit: &Unit, method: &Method, functions: &[String]) -> Vec<AuditedChange> {
    let is_wanted = |(_, ir): &(usize, &FunctionIr)| !ir.is_of_loops() && is_selected(&ir.function, functions);
    let wanted = unit.functions.par_iter().enumerate().filter(is_wanted);
    let mut all: Vec<_> = wanted.map(|(position, _)| judge(unit, position, method)).collect();
    all.sort_by(|a, b| a.source.cmp(&b.source));
    all
}

fn judge(unit: &Unit, position: usize, method: &Method) -> AuditedChange {
    let ir = &unit.functions[position];
    let unchecked = |why: String| AuditedChange {
        position,
        function: ir.function.clone(),
        pass: ir.pass.clone(),
        source: None,
        inlined_at: None,
        evidence: Evidence::None(Skip::Unsupported(why)),
        instructions: String::new(),
    };
    let (before, after) = match (ir.before.module(), ir.after.as_ref().map(|after| after.module())) {
        _ if crate::child::is_interrupted() => return unchecked("the audit was interrupted".into()),
        (Ok(before), Some(Ok(after))) => (before, after),
        (Err(why), _) | (_, Some(Err(why))) => return unchecked(why),
        (_, None) => return unchecked("the compiler crashed before the function left the pass".into()),
    };
    let Some((old, new)) = before.functions().next().zip(after.functions().next()) else {
        return unchecked("its IR was not printed".into());
    };
    let refinement = Refinement::new((&before, old), (&after, new));
    let evidence = refinement.judge(method).of_function();

    let (gone, come) = changed_instructions(old, new);
    let place_in = |module: &Module, function: &Function, ids: &[InstId]| {
        ids.iter().find_map(|&id| module.source_place(function, &function[id]).filter(|place| place.line > 0))
    };
    let place =
        place_in(&before, old, &gone).map(|it| (&before, it)).or_else(|| Some((&after, place_in(&after, new, &come)?)));
    AuditedChange {
        inlined_at: place.as_ref().and_then(|(module, place)| unit.origin.users_call(module, place)),
        source: place.map(|(_, place)| place.into()),
        instructions: if evidence.is_same() { String::new() } else { shown(old, &gone, '-') + &shown(new, &come, '+') },
        evidence,
        ..unchecked(String::new())
    }
}

/// What an instruction does, and to what. Numbers are left out, since one new instruction shifts them all.
fn fingerprint(function: &Function, id: InstId) -> u64 {
    let (inst, printer, mut hasher) = (&function[id], Printer::new(function), FxHasher::default());
    (inst.opcode, inst.flags, &inst.ty, inst.predicate(), inst.align).hash(&mut hasher);
    for operand in &inst.operands {
        match operand.value {
            Value::Inst(other) if is_numbered(&function[other].name) => function[other].opcode.hash(&mut hasher),
            Value::Block(_) => {}
            _ => printer.operand(operand).hash(&mut hasher),
        }
    }
    hasher.finish()
}

/// Those that only `old` has, and those that only `new` has. No verdict rests on this.
fn changed_instructions(old: &Function, new: &Function) -> (Vec<InstId>, Vec<InstId>) {
    let listed = |function: &Function| -> (Vec<InstId>, Vec<u64>) {
        let ids = function.inst_ids().filter(|&id| function[id].opcode != Opcode::DebugRecord);
        ids.map(|id| (id, fingerprint(function, id))).unzip()
    };
    let ((old_ids, old_prints), (new_ids, new_prints)) = (listed(old), listed(new));
    let same = old_prints.iter().zip(&new_prints).take_while(|(old, new)| old == new).count();
    let [old_ids, new_ids] = [&old_ids, &new_ids].map(|ids| &ids[same..]);
    let [old_prints, new_prints] = [&old_prints, &new_prints].map(|it| &it[same..it.len().min(same + MOST_COMPARED)]);
    let (mut gone, mut come) = (Vec::new(), Vec::new());
    for change in similar::capture_diff_slices(similar::Algorithm::Myers, old_prints, new_prints) {
        if change.tag() != DiffTag::Equal {
            gone.extend(&old_ids[change.old_range()]);
            come.extend(&new_ids[change.new_range()]);
        }
    }
    (gone, come)
}

fn shown(function: &Function, ids: &[InstId], mark: char) -> String {
    let (printer, mut text) = (Printer::new(function), String::new());
    for inst in ids.iter().take(MOST_SHOWN).map(|&id| &function[id]) {
        _ = if inst.name.is_empty() { write!(text, "{mark} ") } else { write!(text, "{mark} %{} = ", inst.name) };
        _ = printer.operation(inst, &mut text);
        text.push('\n');
    }
    if ids.len() > MOST_SHOWN {
        _ = writeln!(text, "{mark} ... and {} more", ids.len() - MOST_SHOWN);
    }
    text
}
