//! The text, with marks for values and labels, of a recipe that remembers none: as LLVM 22 prints its kind.

use std::fmt::Write;

use crate::ir::{Class, Opcode, Type, intrinsic};
use crate::plan::{
    Detail, Form, Group, Kind, LABEL_MARK as LABEL, OPERAND_MARK as OPERAND, Plan, RESULT_MARK as RESULT, Recipe,
    Traits, ValueId,
};

fn list(item: &str, count: usize) -> String {
    let mut text = String::with_capacity((item.len() + 2) * count);
    (0..count).for_each(|index| text.extend([if index == 0 { " " } else { ", " }, item]));
    text
}

fn operands(count: usize) -> String {
    list(OPERAND.encode_utf8(&mut [0; 4]), count)
}

pub(super) fn standard_text(plan: &Plan, recipe: &Recipe) -> String {
    let count = recipe.operands.len();
    if recipe.kind == Kind::IrPhi {
        let extra = list(&format!("{OPERAND} from {LABEL}"), count);
        let plural = if count > 1 { "s" } else { "" };
        return if count == 0 {
            recipe.text.to_string()
        } else {
            format!("{} (extra operand{plural}:{extra})", recipe.text)
        };
    }
    if let Detail::Group(group) = &recipe.detail {
        return group_text(plan, recipe, group);
    }
    let mut text = head(plan, recipe);
    if !recipe.results.is_empty() {
        text += &list(RESULT.encode_utf8(&mut [0; 4]), recipe.results.len());
        text += " =";
    }
    _ = write_operation(&mut text, plan, recipe);
    if text.starts_with(' ') {
        text.remove(0);
    }
    text
}

/// Whether no IR instruction could tell a reader the type of this result.
fn is_new(plan: &Plan, recipe: &Recipe, result: usize) -> bool {
    let is_named = |&value: &ValueId| plan[value].spelling.is_local();
    recipe.origin.is_none() && (!recipe.results.get(result).is_some_and(is_named) || recipe.span.is_empty())
}

/// ` i32,` for a load that a pass made.
fn loaded_type(plan: &Plan, load: &Recipe, result: usize) -> String {
    let ty = load.results.get(result).and_then(|&value| plan[value].ty()).filter(|_| is_new(plan, load, result));
    ty.map_or_else(String::new, |ty| format!(" {ty},"))
}

fn group_text(plan: &Plan, recipe: &Recipe, group: &Group) -> String {
    let stored = if recipe.results.is_empty() { group.indices.len() } else { 0 };
    let predicated = if recipe.traits.contains(Traits::HAS_LENGTH) { "vp." } else { "" };
    let leading = operands(recipe.operands.len().saturating_sub(stored));
    let mut text = format!("INTERLEAVE-GROUP with factor {} at <badref>,{leading}", group.factor);
    for (member, index) in group.indices.iter().enumerate() {
        _ = match stored {
            0 => write!(
                text,
                "\n{RESULT} = {predicated}load{} from index {index}",
                loaded_type(plan, recipe, member).trim_end_matches(',')
            ),
            _ => write!(text, "\n{predicated}store {OPERAND} to index {index}"),
        };
    }
    text
}

fn head(plan: &Plan, recipe: &Recipe) -> String {
    match (recipe.form, recipe.opcode()) {
        (Form::Own, _) => recipe.kind.row().head,
        (Form::Widen, Some(Opcode::GetElementPtr)) => {
            let in_loop = |value| plan.defining_node(value).is_some_and(|node| plan[node].parent.is_some());
            let marks: Vec<_> = recipe.operands().map(|value| if in_loop(value) { "Var" } else { "Inv" }).collect();
            let indices: String = marks.iter().skip(1).map(|mark| format!("[{mark}]")).collect();
            return format!("WIDEN-GEP {}{indices}", marks.first().unwrap_or(&""));
        }
        (Form::Widen, Some(Opcode::Phi)) => "WIDEN-PHI",
        (Form::Widen, Some(Opcode::Call)) if recipe.callee().is_some_and(|name| name.starts_with("llvm.")) => {
            "WIDEN-INTRINSIC"
        }
        (Form::Widen, Some(Opcode::Call)) => "WIDEN-CALL",
        (Form::Widen, Some(opcode)) if opcode.class() == Class::Cast => "WIDEN-CAST",
        (form, _) => form.spelling(),
    }
    .to_owned()
}

fn write_operation(text: &mut String, plan: &Plan, recipe: &Recipe) -> std::fmt::Result {
    let (count, flags) = (recipe.operands.len(), recipe.flags);
    let predicated = if recipe.traits.contains(Traits::HAS_LENGTH) { "vp." } else { "" };
    match (recipe.kind, &recipe.detail) {
        (Kind::Blend, _) => {
            return recipe.blended().try_for_each(|(_, mask)| match mask {
                Some(_) => write!(text, " {OPERAND}/{OPERAND}"),
                None => write!(text, " {OPERAND}"),
            });
        }
        (Kind::DerivedIv, _) if count == 3 => return write!(text, " DERIVED-IV {OPERAND} + {OPERAND} * {OPERAND}"),
        (Kind::Reduce | Kind::PartialReduce, Detail::Reduction(op)) if count > 1 => {
            return write!(
                text,
                " {OPERAND} +{flags} {predicated}reduce.{} ({})",
                op.name(),
                &operands(count - 1)[1..]
            );
        }
        (Kind::Expression, Detail::Bundle(bundle)) => {
            let factor = |cast: &Option<(Opcode, Type)>| {
                cast.as_ref().map_or(OPERAND.to_string(), |(cast, to)| format!("({OPERAND} {cast} to {to})"))
            };
            let factors: Vec<_> = bundle.casts.iter().map(factor).collect();
            let product = if factors.len() > 1 { "mul " } else { "" };
            return write!(text, " {OPERAND} + reduce.{} ({product}{})", bundle.op.name(), factors.join(", "));
        }
        (Kind::Histogram, detail) => {
            let change = if *detail == Detail::Operation(Opcode::Sub) { "dec" } else { "inc" };
            let mask = if count > 2 { format!(", mask: {OPERAND}") } else { String::new() };
            return write!(text, " buckets: {OPERAND}, {change}: {OPERAND}{mask}");
        }
        (Kind::Op(Opcode::Call), Detail::Call(call)) if recipe.form != Form::Emit => {
            let arguments = call.arguments.min(count);
            let is_widened = recipe.form == Form::Widen;
            match intrinsic::lanewise(&call.name).filter(|_| is_widened) {
                None if is_widened && call.intrinsic.is_some() => write!(text, " call{flags} {}", call.name)?,
                Some(base) => write!(text, " call{flags} llvm.{base}")?,
                None => write!(text, " call{flags} @{}", call.name)?,
            }
            let comma = if count > arguments { "," } else { "" };
            write!(text, "({}){comma}{}", operands(arguments).trim_start(), operands(count - arguments))?;
        }
        (kind, _) => {
            let word = if let Detail::UnknownKind(name) = &recipe.detail { name } else { kind.row().word };
            write!(text, "{}{word}{flags}", if word.is_empty() { "" } else { " " })?;
            recipe.predicate().map_or(Ok(()), |predicate| write!(text, " {predicate}"))?;
            match &recipe.detail {
                Detail::Element(element) if kind == Kind::Op(Opcode::GetElementPtr) => write!(text, " {element},")?,
                _ if recipe.address().is_some() => *text += &loaded_type(plan, recipe, 0),
                _ => {}
            }
            *text += &if recipe.labels.is_empty() {
                operands(count)
            } else {
                list(&format!("[ {OPERAND}, {LABEL} ]"), count)
            };
        }
    }
    let stated = if let Detail::Stated(ty) = &recipe.detail { Some(ty) } else { None };
    let is_cast = recipe.opcode().is_some_and(|opcode| opcode.class() == Class::Cast);
    match recipe.result().and_then(|result| plan[result].ty()).or(stated) {
        Some(ty) if is_cast && (is_new(plan, recipe, 0) || !matches!(recipe.form, Form::Clone | Form::Replicate)) => {
            write!(text, " to {ty}")?
        }
        Some(ty) if matches!(recipe.kind, Kind::StepVector | Kind::VScale) => write!(text, " {ty}")?,
        _ => {}
    }
    if let Detail::Scale(scale) = recipe.detail {
        write!(text, " (VF scaled by 1/{scale})")?;
    }
    let packs = |result| plan.users(result).any(|user| user.kind == Kind::PredicatedPhi);
    if recipe.form == Form::Replicate && recipe.result().is_some_and(packs) {
        *text += " (S->V)";
    }
    Ok(())
}
