//! Turns the words around a recipe's operands into data.

use std::sync::Arc;

use super::recipe::{Draft, Mention};
use super::scev;
use crate::ir::{Class, Flags, Opcode, Predicate, Type, intrinsic};
use crate::plan::{Bundle, Callee, Detail, Form, Group, Kind, NewRecipe, OPERAND_MARK, ReductionOp, Traits};

fn after<'t>(text: &'t str, marker: &str) -> Option<&'t str> {
    text.split_once(marker).map(|(_, rest)| rest)
}

fn leading_number(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn leading_type(text: &str) -> Option<Type> {
    Type::read_start(text).map(|(ty, _)| ty)
}

/// `words` is the text between the results and the first operand, and `whole` is the line.
pub(super) fn read(draft: &mut Draft, head: &str, words: &str, whole: &str) {
    let recipe = &mut draft.recipe;
    // One with a name from the IR is that instruction, on a vector of the IR's own.
    if recipe.kind == Kind::Op(Opcode::InsertElement) && draft.results.iter().all(|(name, _)| name.starts_with("vp<")) {
        recipe.kind = Kind::InsertLane;
    }
    recipe.traits.set(Traits::UNSEEN_FORM, super::forms::is_unseen(recipe.kind, &recipe.text[head.len()..]));
    draft.names_its_reduction = recipe.kind == Kind::ReductionPhi && words.contains('(');
    let compares = matches!(recipe.kind, Kind::Op(Opcode::ICmp | Opcode::FCmp));
    for word in words.split_ascii_whitespace().skip(1) {
        recipe.flags |= Flags::from_word(word).unwrap_or_default();
        if let Some(predicate) = compares.then(|| Predicate::from_word(word)).flatten() {
            recipe.detail = Detail::Predicate(predicate);
        }
    }
    // What follows the last operand.
    let ending = recipe.text.rsplit(OPERAND_MARK).next().unwrap_or_default();
    let mut stated = None;
    let detail = match recipe.kind {
        Kind::Op(Opcode::Call) => {
            stated = leading_type(past_flags(words)).filter(|ty| *ty != Type::Void);
            call(words, whole, &draft.operands, recipe.form)
        }
        Kind::Op(opcode) if opcode.class() == Class::Cast => {
            after(ending, " to ").and_then(leading_type).map(Detail::Stated)
        }
        Kind::Op(Opcode::Load) | Kind::VpLoad => {
            stated = element_type(words);
            None
        }
        Kind::Op(Opcode::GetElementPtr) | Kind::VectorEndPointer => element_type(words).map(Detail::Element),
        Kind::VectorPointer => {
            recipe.traits.set(Traits::BACKWARDS, words.contains("(reverse)"));
            element_type(words).map(Detail::Element)
        }
        Kind::Induction => after(ending, "truncated to ").and_then(leading_type).map(Detail::Stated),
        Kind::StepVector | Kind::VScale => leading_type(past_flags(words)).map(Detail::Stated),
        Kind::ReductionPhi => after(ending, "scaled by 1/").and_then(leading_number).map(Detail::Scale),
        Kind::Reduce | Kind::PartialReduce => reduce(recipe, words),
        Kind::ReductionResult => stated_reduction(recipe, words),
        Kind::Expression => bundle(recipe, whole, &draft.operands),
        Kind::VpOperation => {
            after(words, "vp.").and_then(|rest| Opcode::from_word(rest.split(' ').next()?)).map(Detail::Operation)
        }
        Kind::Histogram => {
            Some(Detail::Operation(if recipe.text.contains(", dec:") { Opcode::Sub } else { Opcode::Add }))
        }
        Kind::Interleave => {
            let factor = after(whole, "factor ").and_then(leading_number);
            factor.map(|factor| Detail::Group(Arc::new(Group { factor, indices: Vec::new() })))
        }
        Kind::ExpandScev => after(whole, "EXPAND SCEV").and_then(scev::read).map(|expr| Detail::Scev(Arc::new(expr))),
        kind if kind.is_opaque() => {
            Some(Detail::UnknownKind(words.split_whitespace().next().unwrap_or_default().into()))
        }
        Kind::Unknown => Some(unknown(recipe, head, words, !draft.labels.is_empty())),
        _ => None,
    };
    if let Some(Detail::Stated(ty)) = &detail {
        stated = Some(ty.clone());
    }
    draft.types.extend(stated.map(Some));
    if let Some(detail) = detail {
        recipe.detail = detail;
    }
}

/// One further line of an interleave group, with marks for its values.
pub(super) fn read_member(draft: &mut Draft, text: &str) {
    if let (Detail::Group(group), Some(index)) =
        (&mut draft.recipe.detail, after(text, " index ").and_then(leading_number))
    {
        Arc::make_mut(group).indices.push(index);
    }
    if text.contains("vp.") {
        draft.recipe.traits |= Traits::HAS_LENGTH;
    }
    draft.types.push(after(text, "load ").and_then(leading_type));
}

/// The text after the kind's word and the flags.
fn past_flags(words: &str) -> &str {
    let mut rest = words.trim_ascii_start();
    let mut is_first = true;
    while let Some((word, more)) = rest.split_once(' ').filter(|(word, _)| is_first || Flags::from_word(word).is_some())
    {
        (rest, is_first) = (more.trim_ascii_start(), word == "void");
    }
    rest
}

/// The type in `load i32, `.
fn element_type(words: &str) -> Option<Type> {
    if words.trim_ascii_end().ends_with(',') { leading_type(past_flags(words)) } else { None }
}

/// `call @f(a, b)` and `call llvm.abs(a)` name the callee; `EMIT call a, b, ir<@f>` has it as its last operand.
fn call(words: &str, whole: &str, operands: &[Mention], form: Form) -> Option<Detail> {
    fn global<'m>((name, _): &'m Mention) -> Option<&'m str> {
        name.strip_prefix("ir<@")?.strip_suffix('>')
    }
    let Some(named) = words.split_once('(').and_then(|(before, _)| before.rsplit(' ').next()) else {
        let (arguments, callee) =
            operands.iter().enumerate().rev().take(2).find_map(|(at, it)| Some((at, global(it)?)))?;
        return Some(Callee::detail(callee, arguments, intrinsic::attributes(callee)));
    };
    let callee = named.trim_start_matches('@');
    // A masked replicated call prints its callee as an argument and hides its mask, so it is not understood.
    if form != Form::Widen && operands.last().and_then(global) == Some(callee) {
        return None;
    }
    // The mask of a library's vector function stands among its arguments, and that of our own calls after them.
    let takes_mask = after(whole, "library function: _ZGV").is_some_and(|variant| variant.get(1..2) == Some("M"));
    let mask_follows = whole.rsplit_once("), ").is_some_and(|(_, last)| operands.last().is_some_and(|it| it.0 == last));
    let arguments = operands.len().saturating_sub(usize::from(takes_mask || mask_follows));
    Some(Callee::detail(callee, arguments, intrinsic::attributes(callee)))
}

/// The operation in `+ fast vp.reduce.fadd (`. LLVM 20 and 21 spell a partial one `add value, chain`.
fn reduce(recipe: &mut NewRecipe, words: &str) -> Option<Detail> {
    let Some((before, rest)) = recipe.text.split_once("reduce.") else {
        recipe.traits |= Traits::SWAPPED;
        return ReductionOp::from_name(words.split_ascii_whitespace().next()?).map(Detail::Reduction);
    };
    recipe.traits.set(Traits::HAS_LENGTH, before.ends_with("vp."));
    recipe.flags |= before.split(' ').filter_map(Flags::from_word).collect();
    ReductionOp::from_name(rest.split([' ', '(']).next()?).map(Detail::Reduction)
}

/// `(fadd, in-loop, ordered)`, which stands in the place of the phi.
fn stated_reduction(recipe: &mut NewRecipe, words: &str) -> Option<Detail> {
    let (inside, _) = after(words, "(")?.split_once(')')?;
    recipe.traits |= Traits::WITHOUT_PHI;
    recipe.traits.set(Traits::IN_LOOP, inside.contains("in-loop"));
    recipe.traits.set(Traits::ORDERED, inside.contains("ordered"));
    ReductionOp::from_name(inside.split(',').next()?).map(Detail::Reduction)
}

/// `chain + reduce.add (mul nsw (a sext to i32), (b sext to i32), mask)` and its like.
fn bundle(recipe: &mut NewRecipe, whole: &str, operands: &[Mention]) -> Option<Detail> {
    let (before, rest) = recipe.text.split_once("reduce.")?;
    let (name, rest) = rest.split_once(' ')?;
    let mut pieces = rest.split(OPERAND_MARK);
    let opening = pieces.next()?;
    let cast = |piece: &str| {
        let opcode = piece.split_ascii_whitespace().next().and_then(Opcode::from_word)?;
        Some((opcode, after(piece, " to ").and_then(leading_type)?))
    };
    let factors = if opening.contains("mul") { 2 } else { 1 };
    // Both releases misprint a masked one. LLVM 22 has `<badref>` for the mask, which in a product takes the chain's
    // place. LLVM 23 has the mask of a single factor in both places; a chain that is extended to is never an `i1`.
    let lacks_mask = whole.contains("<badref>");
    let repeats_mask = matches!(operands, [(first, _), _, .., (last, _)] if factors == 1 && first == last);
    let bundle = Bundle {
        op: ReductionOp::from_name(name)?,
        is_partial: before.contains("partial."),
        is_negated: opening.contains("sub (0") || opening.contains("fneg"),
        flags: opening.split(' ').filter_map(Flags::from_word).collect(),
        casts: pieces.take(factors).map(cast).collect(),
        hides_chain: repeats_mask || (lacks_mask && factors == 2),
        hides_mask: lacks_mask && factors == 1,
    };
    recipe.traits.set(Traits::HAS_LENGTH, before.contains("vp."));
    recipe.flags |= before.split(' ').filter_map(Flags::from_word).collect();
    (bundle.casts.len() == factors).then(|| Detail::Bundle(Arc::new(bundle)))
}

/// The kind is the head, and after a known head the word that follows it.
fn unknown(recipe: &mut NewRecipe, head: &str, words: &str, has_labels: bool) -> Detail {
    // Only a phi has labels, so its operands can be checked as one's.
    if has_labels {
        recipe.kind = Kind::UnknownPhi;
    }
    let is_phi_word = |word: &str| word.contains("PHI") || word == "phi" || word.contains("INDUCTION");
    recipe.traits.set(Traits::PHI_LIKE, recipe.text.split(' ').any(is_phi_word));
    let word = words.split([' ', ',', '(']).find(|word| !word.is_empty()).filter(|_| Form::from_head(head).is_some());
    Detail::UnknownKind(format!("{head} {}", word.unwrap_or_default()).trim().into())
}
