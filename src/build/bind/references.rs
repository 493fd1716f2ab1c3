//! What a bound plan refers to outside itself, as data: values of the IR, wrapped instructions and constants.

use compact_str::CompactString;
use rustc_hash::{FxHashMap, FxHashSet};
use slotmap::SecondaryMap;

use super::{Meaning, Names};
use crate::build::Loop;
use crate::ir::{Constant, InstId, LoneConstant, LoneOperand, Operand, Type, Value, is_numbered};
use crate::plan::{Detail, Plan, RecipeId, ValueId};

/// A local that a plan names.
#[derive(Clone, Debug)]
pub(crate) struct Local {
    /// For messages.
    pub name: CompactString,
    pub meaning: Option<Meaning>,
    /// In an epilogue, the main plan's wrapped instruction that has this name.
    pub in_main: Option<RecipeId>,
}

#[derive(Clone, Debug)]
pub(crate) enum Reference {
    Local(Local),
    Constant(LoneConstant),
}

/// What a wrapped phi has in common with a phi of the IR, the most telling first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Likeness {
    Name,
    ValuesInOrder,
    Values,
}

#[derive(Clone, Debug)]
pub(crate) struct References {
    names: Names,
    made_by_main: FxHashMap<CompactString, RecipeId>,
    /// Of each value that is named after one of the IR, or is a constant that can be read.
    values: SecondaryMap<ValueId, Reference>,
}

impl References {
    /// Binds `plan` to `source`. `main` is the plan whose epilogue it is.
    pub fn bind(source: &Loop, plan: &mut Plan, main: Option<(&Plan, &References)>) -> References {
        let mut made_by_main = FxHashMap::default();
        if let Some((main, references)) = main {
            for id in main.recipes_in(main.entry).filter(|&id| references.is_added(source, main, id)) {
                let Some(made) = main[id].wrapped() else { continue };
                made_by_main.insert(made.name.clone(), id);
                if let Some(&value) = plan.live_ins.get(&(made.name.clone(), None)) {
                    plan.set_type(value, made.inst.ty.clone());
                }
            }
        }
        let mut references = References { names: source.bind(plan), made_by_main, values: SecondaryMap::new() };
        for (id, value) in &plan.values {
            if let Some(reference) = value.ir_text().and_then(|text| references.read(source, text)) {
                references.values.insert(id, reference);
            }
        }
        references
    }

    pub fn of_value(&self, value: ValueId) -> Option<&Reference> {
        self.values.get(value)
    }

    /// `name` has its `%`.
    pub fn local(&self, source: &Loop, name: &str) -> Local {
        let (meaning, in_main) = (self.names.meaning(source, name), self.made_by_main.get(name).copied());
        Local { name: name.into(), meaning, in_main }
    }

    fn read(&self, source: &Loop, text: &str) -> Option<Reference> {
        if text.starts_with('%') {
            Some(Reference::Local(self.local(source, text)))
        } else {
            LoneConstant::read(text).map(Reference::Constant)
        }
    }

    /// A leaf of an expression. An assumption states its leaves' types and has the IR's own names, and a dump has
    /// those of its time.
    pub fn of_leaf(&self, source: &Loop, text: &str, stated: Option<&Type>) -> Option<Reference> {
        match stated.and_then(|_| source.prepared.named(text)) {
            Some(value) => Some(Reference::Local(Local {
                name: text.into(),
                meaning: Some(Meaning::Source(value)),
                in_main: None,
            })),
            None => self.read(source, text),
        }
    }

    /// The type of a leaf of an expression that states none.
    pub fn type_of_leaf(&self, source: &Loop, plan: &Plan, text: &str) -> Option<Type> {
        self.names.type_of(plan, source, text)
    }

    /// The recipe that defines what the wrapped instruction `id` is named, if LLVM has added that.
    pub fn added(&self, source: &Loop, plan: &Plan, id: RecipeId) -> Option<RecipeId> {
        match self.names.meaning(source, &plan[id].wrapped()?.name)? {
            Meaning::Wrapped(definer) => Some(definer),
            _ => None,
        }
    }

    /// Whether the recipe wraps an instruction that LLVM has added.
    pub fn is_added(&self, source: &Loop, plan: &Plan, id: RecipeId) -> bool {
        self.added(source, plan, id) == Some(id)
    }

    /// Whether the plan's `value` is named after the IR's `operand`, or is the same constant.
    pub fn is_same(&self, source: &Loop, value: ValueId, operand: &Operand) -> bool {
        match self.of_value(value) {
            Some(Reference::Local(local)) => local.meaning == Some(Meaning::Source(operand.value)),
            Some(Reference::Constant(constant)) => {
                constant.in_type(&operand.ty).is_some_and(|constant| is_constant(source, operand, &constant))
            }
            None => false,
        }
    }

    /// Whether `value` is a live-in that neither the IR nor the plan's wrapped instructions define.
    #[cfg(feature = "cli")]
    pub fn is_foreign(&self, plan: &Plan, value: ValueId) -> bool {
        plan.definer(value).is_none()
            && matches!(self.of_value(value), Some(Reference::Local(Local { meaning: None, .. })))
    }

    /// The values of the IR that the plan's recipes use.
    pub fn used_values(&self, source: &Loop, plan: &Plan) -> FxHashSet<Value> {
        let mut names: Vec<&str> =
            plan.values.values().filter(|value| !value.uses.is_empty()).filter_map(|value| value.ir_text()).collect();
        for recipe in plan.recipes.values() {
            if let Detail::Scev(expr) = &recipe.detail {
                expr.for_each_live_in(&mut |name| names.push(name));
            }
        }
        names.into_iter().filter_map(|name| self.names.source(source, name)).collect()
    }

    /// Whether `wrapped` may be the header's `phi`. Numbers move, so a numbered phi is known by its type.
    pub fn wraps_header_phi(&self, source: &Loop, plan: &Plan, wrapped: RecipeId, phi: InstId) -> bool {
        let own = &source.function()[phi];
        let Some(wrapped) = plan[wrapped].wrapped() else { return false };
        if is_numbered(&own.name) {
            wrapped.inst.ty == own.ty && wrapped.name.get(1..).is_some_and(is_numbered)
        } else {
            wrapped.name.get(1..) == Some(&own.name)
        }
    }

    /// How well a wrapped phi of an exit matches the IR's `phi`. Two phis may take the same values on different edges.
    pub fn likeness(&self, source: &Loop, plan: &Plan, wrapped: RecipeId, phi: InstId) -> Option<Likeness> {
        let function = source.function();
        let wrapped = plan[wrapped].wrapped().filter(|it| it.inst.ty == function[phi].ty)?;
        let is_same = |listed: &LoneOperand, operand: &Operand| match listed {
            LoneOperand::Local(name) => self.names.source(source, name) == Some(operand.value),
            LoneOperand::Constant(constant) => is_constant(source, operand, constant),
        };
        let listed = || wrapped.operands.iter().step_by(2);
        let values = || function[phi].incoming().map(|(operand, _)| operand);
        if self.names.source(source, &wrapped.name) == Some(Value::Inst(phi)) {
            Some(Likeness::Name)
        } else if !values().all(|value| listed().any(|listed| is_same(listed, value))) {
            None
        } else if listed().zip(values()).all(|(listed, value)| is_same(listed, value)) {
            Some(Likeness::ValuesInOrder)
        } else {
            Some(Likeness::Values)
        }
    }
}

fn is_constant(source: &Loop, operand: &Operand, constant: &Constant) -> bool {
    source.function().constant(operand.value) == Some(constant)
}
