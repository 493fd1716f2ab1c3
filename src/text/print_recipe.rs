//! The text, with marks for values and labels, of a recipe that remembers none: as LLVM 22 prints its kind.

use std::fmt::Write;

use crate::ir::{Class, Opcode, intrinsic};
use crate::plan::{
    Detail, Form, Kind, LABEL_MARK as LABEL, OPERAND_MARK as OPERAND, Plan, RESULT_MARK as RESULT, Recipe,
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
    match (recipe.kind, &recipe.detail) {
        (Kind::Blend, _) => {
            return recipe.blended().try_for_each(|(_, mask)| match mask {
                Some(_) => write!(text, " {OPERAND}/{OPERAND}"),
                None => write!(text, " {OPERAND}"),
            });
        }
        (Kind::DerivedIv, _) if count == 3 => return write!(text, " DERIVED-IV {OPERAND} + {OPERAND} * {OPERAND}"),
        (Kind::Reduce, Detail::Reduction(op)) if count > 1 => {
            return write!(text, " {OPERAND} +{flags} reduce.{} ({})", op.name(), &operands(count - 1)[1..]);
        }
        (Kind::Op(Opcode::Call), Detail::Call(call)) if recipe.form != Form::Emit => {
            let arguments = call.1.min(count);
            match intrinsic::lanewise(&call.0).filter(|_| recipe.form == Form::Widen) {
                Some(base) => write!(text, " call{flags} llvm.{base}")?,
                None => write!(text, " call{flags} @{}", call.0)?,
            }
            let comma = if count > arguments { "," } else { "" };
            write!(text, "({}){comma}{}", operands(arguments).trim_start(), operands(count - arguments))?;
        }
        (kind, _) => {
            let word = kind.row().word;
            write!(text, "{}{word}{flags}", if word.is_empty() { "" } else { " " })?;
            recipe.predicate().map_or(Ok(()), |predicate| write!(text, " {predicate}"))?;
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
        Some(ty) if is_cast && !matches!(recipe.form, Form::Clone | Form::Replicate) => write!(text, " to {ty}")?,
        Some(ty) if matches!(recipe.kind, Kind::StepVector | Kind::VScale) => write!(text, " {ty}")?,
        _ => {}
    }
    let packs = |result| plan.users(result).any(|user| user.kind == Kind::PredicatedPhi);
    if recipe.form == Form::Replicate && recipe.result().is_some_and(packs) {
        *text += " (S->V)";
    }
    Ok(())
}
