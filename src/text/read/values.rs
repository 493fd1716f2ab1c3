//! Resolves the names of values, and in a lit test the FileCheck variables that stand for them.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::recipe::{Draft, Mention};
use super::scan::atom_len;
use crate::diagnostic::Span;
use crate::plan::{Declaration, Definition, Detail, Kind, Plan, RecipeId, ValueId};

pub(super) struct Values<'a> {
    is_lit: bool,
    /// Whether a lit test may leave out lines, which could define anything.
    pub has_gap: bool,
    defined: FxHashMap<Cow<'a, str>, ValueId>,
    /// Operands wait until every definition is known. One that a variable named has the value that it had then.
    operands: Vec<(RecipeId, Mention<'a>, Option<ValueId>)>,
    declared: Vec<(usize, Mention<'a>)>,
    has_pattern_definition: bool,
    doubt: Option<(Span, &'static str)>,
}

/// Replaces `[[NAME:regex]]` and `[[NAME]]` by `NAME` with `sigil` before it. Generated tests call `%7` `VP7`.
fn without_variables<'a>(text: &'a str, sigil: &str) -> Cow<'a, str> {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some(open) = rest.find("[[") {
        let end = open + atom_len(&rest.as_bytes()[open..]);
        let name = rest[open + 2..end].split([':', ']']).next().unwrap_or_default();
        let number = name.strip_prefix("VP").filter(|digits| digits.parse::<u32>().is_ok());
        plain += &rest[..open];
        plain += if plain.ends_with('<') { sigil } else { "" };
        plain += number.unwrap_or(name);
        rest = &rest[end..];
    }
    match plain + rest {
        // A variable may stand for the whole of `vp<%1>`, brackets and all.
        plain if plain == text => text.into(),
        plain => plain.into(),
    }
}

impl<'a> Values<'a> {
    pub fn new(is_lit: bool, lines: usize) -> Self {
        Values {
            is_lit,
            has_gap: false,
            defined: FxHashMap::with_capacity_and_hasher(lines * 2 / 3, Default::default()),
            operands: Vec::with_capacity(lines),
            declared: Vec::new(),
            has_pattern_definition: false,
            doubt: None,
        }
    }

    pub fn node_name<'n>(&self, name: &'n str) -> Cow<'n, str> {
        if self.is_lit { without_variables(name, "") } else { name.into() }
    }

    fn value_name(&self, name: Cow<'a, str>) -> Cow<'a, str> {
        if self.is_lit && name.contains("[[") { without_variables(&name, "%").into_owned().into() } else { name }
    }

    pub fn defined(&self, name: &str) -> Option<ValueId> {
        self.defined.get(name).copied()
    }

    pub fn define(&mut self, plan: &mut Plan, (written, span): Mention<'a>, definition: Definition) -> ValueId {
        let is_pattern = self.is_lit && (written.contains("[[") || written.contains("{{"));
        self.has_pattern_definition |= is_pattern;
        let name = self.value_name(written);
        let value = plan.new_value(&name, definition, None);
        plan.values[value].span = span;
        // A FileCheck variable may be captured again, and then names the new value.
        if is_pattern {
            self.defined.insert(name, value);
        } else if name != "<badref>" {
            let first = *self.defined.entry(name).or_insert(value);
            plan.redefinitions.extend((first != value).then_some((value, first)));
        }
        value
    }

    pub fn declare(&mut self, plan: &mut Plan, mention: Mention<'a>, mut declaration: Declaration, is_live_in: bool) {
        if is_live_in && mention.0.starts_with("vp<") {
            declaration.value = self.define(plan, mention, Definition::LiveIn);
        } else if let Some(text) = self
            .value_name(mention.0.clone())
            .strip_prefix("ir<")
            .and_then(|rest| rest.strip_suffix('>'))
            .filter(|_| is_live_in)
        {
            declaration.value = plan.live_in(text);
        } else {
            self.declared.push((plan.declarations.len(), mention));
        }
        plan.declarations.push(declaration);
    }

    pub fn mention(&mut self, recipe: RecipeId, (written, span): Mention<'a>) {
        let name = self.value_name(written);
        let known = if self.is_lit { self.defined(&name) } else { None };
        self.operands.push((recipe, (name, span), known));
    }

    /// A pattern outside a value may hide operands or the kind, unless it only ends a recipe that is whole without it.
    pub fn note_patterns(&mut self, draft: &mut Draft) {
        let recipe = &mut draft.recipe;
        // A CHECK line may match only the start of a line, so missing operands are no fault.
        if draft.operands.len() < recipe.kind.row().operands.0.into() {
            recipe.detail = Detail::Opaque;
        }
        let Some(first) = ["{{", "[["].into_iter().filter_map(|open| recipe.text.find(open)).min() else { return };
        let is_last = first + atom_len(&recipe.text.as_bytes()[first..]) == recipe.text.len();
        let is_whole = !recipe.kind.is_unknown() && draft.operands.len() >= recipe.kind.row().operands.0.into();
        let hides_nothing = match recipe.kind {
            Kind::Ir | Kind::IrPhi | Kind::ExpandScev | Kind::Interleave => true,
            _ => is_whole && (is_last || recipe.text[first..].trim_start_matches("{{.*}}").contains(['!', ')'])),
        };
        if !hides_nothing {
            recipe.detail = Detail::Opaque;
            self.doubt.get_or_insert((draft.span, "a pattern hides part of this recipe"));
        }
    }

    /// Gives every operand its value, and says what could not be checked.
    pub fn resolve(&mut self, plan: &mut Plan) -> Option<(Span, &'static str)> {
        for (index, mention) in std::mem::take(&mut self.declared) {
            let name = self.value_name(mention.0);
            plan.declarations[index].value = self.look_up(plan, name, mention.1);
        }
        for (recipe, (name, span), known) in std::mem::take(&mut self.operands) {
            let value = known.filter(|_| !name.contains("{{")).unwrap_or_else(|| self.look_up(plan, name, span));
            plan.attach(recipe, value, span);
        }
        self.doubt
    }

    fn look_up(&mut self, plan: &mut Plan, name: Cow<'a, str>, span: Span) -> ValueId {
        if self.is_lit && name.contains("{{") {
            self.doubt.get_or_insert((span, "a pattern hides which value this operand is"));
            return plan.new_value(&name, Definition::LiveIn, None);
        }
        if let Some(value) = self.defined(&name) {
            return value;
        }
        let value = match name.strip_prefix("ir<") {
            Some(rest) if rest.ends_with('>') => plan.live_in(&rest[..rest.len() - 1]),
            // Two live-ins that print alike are told apart by a suffix too.
            Some(_) => plan.new_value(&name, Definition::LiveIn, None),
            _ if self.has_gap || self.has_pattern_definition => {
                self.doubt.get_or_insert((span, "a gap or a pattern may hide this operand's definition"));
                plan.new_value(&name, Definition::LiveIn, None)
            }
            _ => plan.new_value(&name, Definition::Undefined, None),
        };
        self.defined.insert(name, value);
        value
    }
}
