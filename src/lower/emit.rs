//! Prints a module with plans' code in the places of their loops.

use std::collections::BTreeMap;
use std::fmt::Write;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::plan::{self, Bound, Lowered, Planned};
use super::spell::Speller;
use super::widths::Widths;
use super::writer::Writer;
use crate::build::Loop;
use crate::ir::{BlockId, Module, Opcode, Value};
use crate::obligation::Skip;
use crate::plan::{Condition, Plan, Vf};
use crate::transform::{Pass, RuntimeChecks};

/// A module with vector code in it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Emitted {
    /// The module, as LLVM IR.
    pub text: String,
    /// The loops that were left as they are: each one's position among those given, and the reason.
    pub skipped: Vec<(usize, Skip)>,
}

/// A loop, and the plans that are to stand in its place.
pub(crate) struct Replacement<'a> {
    pub source: &'a Loop<'a>,
    pub main: (Bound, Vf),
    pub epilogue: Option<(Bound, Vf)>,
    assumptions: Vec<crate::plan::Assumption>,
}

/// Prints `module` with each loop replaced by its plan's code. The scalar loop stays for the remainder.
///
/// A plan's assumptions become run-time checks first. A plan for several VFs is lowered at the least that fits it.
///
/// ```
/// use vplanck::build::{Options, loops};
///
/// let module: vplanck::ir::Module = "define void @clear(ptr %a, i64 %n) {
/// entry:
///   br label %loop
/// loop:
///   %i = phi i64 [ 0, %entry ], [ %next, %loop ]
///   %p = getelementptr i32, ptr %a, i64 %i
///   store i32 0, ptr %p
///   %next = add i64 %i, 1
///   %done = icmp eq i64 %next, %n
///   br i1 %done, label %exit, label %loop
/// exit:
///   ret void
/// }".parse()?;
/// let source = &loops(&module, module.function("clear").unwrap())?[0];
/// let plan = source.plan(&Options::new().vf(8))?.plan;
/// let emitted = vplanck::lower::emit(&module, [(source, &plan)]);
/// assert!(emitted.skipped.is_empty() && emitted.text.contains("store <8 x i32>"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn emit<'a>(module: &Module, plans: impl IntoIterator<Item = (&'a Loop<'a>, &'a Plan)>) -> Emitted {
    emit_bound(module, plans.into_iter().map(|(source, plan)| Replacement::checked(source, plan)).collect())
}

impl<'a> Replacement<'a> {
    pub fn checked(source: &'a Loop<'a>, plan: &Plan) -> Result<Self, Skip> {
        source.owns(plan).map_err(|why| Skip::Unbound(why.to_string()))?;
        if let Some(assumption) = plan.assumptions().iter().find(|it| !matches!(it.condition, Condition::Holds(_))) {
            return Err(Skip::Uncheckable(assumption.to_string()));
        }
        let mut plan = plan.clone();
        RuntimeChecks.run(&mut plan).map_err(|why| Skip::Unsupported(why.to_string()))?;
        let bound = Bound::new(source, plan, None)?;
        let vf = Widths::of(&bound.plan, Vf::fixed(4), None).all()[0];
        Replacement::of_dump(source, (bound, vf), None)
    }

    /// A plan that has yet to get its checks gets those that ours would need.
    pub fn of_dump(source: &'a Loop<'a>, main: (Bound, Vf), epilogue: Option<(Bound, Vf)>) -> Result<Self, Skip> {
        let assumptions = if main.0.lacks_checks() { source.usual_assumptions() } else { Vec::new() };
        match assumptions.iter().find(|it| !matches!(it.condition, Condition::Holds(_))) {
            Some(assumption) => Err(Skip::Uncheckable(assumption.to_string())),
            None => Ok(Replacement { source, main, epilogue, assumptions }),
        }
    }
}

pub(crate) fn emit_bound(module: &Module, replacements: Vec<Result<Replacement, Skip>>) -> Emitted {
    let (mut by_function, mut skipped) = (IndexMap::<&str, Vec<(usize, &Replacement)>>::new(), Vec::new());
    for (index, replacement) in replacements.iter().enumerate() {
        match replacement {
            Ok(replacement) => {
                by_function.entry(replacement.source.function_name()).or_default().push((index, replacement))
            }
            Err(why) => skipped.push((index, why.clone())),
        }
    }
    let (mut functions, mut declarations) = (FxHashMap::default(), BTreeMap::new());
    for (name, replacements) in by_function {
        let speller = Speller::new(replacements[0].1.source.function(), true);
        let mut lowered = IndexMap::<BlockId, Lowered>::new();
        for (index, replacement) in replacements {
            match lower_one(module, &speller, replacement, index) {
                Ok(code) => _ = lowered.insert(replacement.source.preheader(), code),
                Err(why) => skipped.push((index, why)),
            }
        }
        if !lowered.is_empty() {
            functions.insert(name, function_text(&speller, &lowered));
            declarations.extend(lowered.into_values().flat_map(|code| code.writer.declarations));
        }
    }
    let mut text = String::new();
    _ = module.write_with(&functions, &mut text);
    declarations
        .into_iter()
        .filter(|(name, _)| module.declared(name).is_none())
        .for_each(|(_, line)| _ = writeln!(text, "{line}"));
    skipped.sort_by_key(|&(index, _)| index);
    Emitted { text, skipped }
}

fn lower_one(module: &Module, speller: &Speller, replacement: &Replacement, tag: usize) -> Result<Lowered, Skip> {
    let Replacement { source, main, epilogue, assumptions } = replacement;
    let is_unsplittable =
        |opcode| matches!(opcode, Opcode::IndirectBr | Opcode::CallBr | Opcode::CatchSwitch | Opcode::CleanupPad);
    if speller.function.insts.iter().any(|inst| is_unsplittable(inst.opcode))
        || source.module.source.text.len() != module.source.text.len()
    {
        return Err(Skip::Unsupported(
            "the loop is of another module, or its function has edges that cannot be split".into(),
        ));
    }
    let planned =
        Planned { main: (&main.0, main.1), epilogue: epilogue.as_ref().map(|(bound, vf)| (bound, *vf)), assumptions };
    // Outlining checks the code's types and dominance.
    super::outline_plan(source, planned, super::Entry::Any)?;
    plan::lower(source, speller, planned, tag)
}

/// `lowered` has each plan's code by its loop's preheader.
pub(super) fn function_text(speller: &Speller, lowered: &IndexMap<BlockId, Lowered>) -> String {
    let function = speller.function;
    let mut arriving = FxHashMap::<BlockId, Vec<&Lowered>>::default();
    for code in lowered.values() {
        let targets: indexmap::IndexSet<_> = code.arrivals.iter().map(|arrival| arrival.target).collect();
        targets.into_iter().for_each(|target| arriving.entry(target).or_default().push(code));
    }
    let mut text = format!("\n{} {{", function.source.slice(function.header));
    for &block in &function.order {
        _ = writeln!(text, "\n{}:", &speller.block(block)[1..]);
        for (value, inst, id) in function[block].insts.iter().map(|&id| (Value::Inst(id), &function[id], id)) {
            let line = match lowered.get(&block) {
                Some(code) if inst.opcode.is_terminator() => format!("br label {}", code.writer.label(Writer::ENTRY)),
                _ if inst.opcode == Opcode::Phi => {
                    let more = arriving.get(&block).into_iter().flatten().flat_map(|code| code.entries(function, id));
                    speller.phi(value, inst, |from| !lowered.contains_key(&from), more)
                }
                _ => speller.unchanged(value, inst),
            };
            _ = writeln!(text, "  {line}");
        }
        for (label, lines) in lowered.get(&block).into_iter().flat_map(|code| code.writer.blocks()) {
            _ = writeln!(text, "\n{}:", &label[1..]);
            lines.iter().for_each(|line| _ = writeln!(text, "  {}", line.text));
        }
    }
    text + "}\n\n"
}
