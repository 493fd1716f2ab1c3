//! Cuts a step that has a loop out of two functions' code, as an obligation of its own.
//!
//! Its live-ins are computed as the functions compute them, from *leaves*: the arguments, loads, calls and phis that
//! they go back to. The source also has the guards that dominate the step. The results are the exit that was taken, and
//! the values that later steps take to be alike.

mod assemble;
mod context;
mod definitions;
mod guards;
mod objects;
mod outputs;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use self::assemble::Assembler;
use self::context::{Context, Leaf};
pub(crate) use self::definitions::{Definitions, operands, reached_by_undef};
pub(crate) use self::objects::{Objects, has_forbidden_load};
pub(crate) use self::outputs::{LoopStep, loop_steps};
use crate::align::{Alignment, Both, LoopForm};
use crate::ir::{BlockId, Known, Value};
use crate::obligation::{LiveIn, Obligation, Places, Side, Start};
use crate::semantics::{Register, Scalar};

/// Which registers of the two functions have been shown to hold the same value, or on the target a refinement of it.
#[derive(Default)]
pub(crate) struct Equalities {
    /// By register.
    pub classes: Both<Vec<Option<u32>>>,
    /// The source's registers in each class.
    pub members: Vec<Vec<Register>>,
}

/// Two whole functions, with all that is needed to cut their steps out.
pub(crate) struct Slicer<'s> {
    pub whole: &'s Obligation<'s>,
    pub forms: Both<&'s LoopForm<'s>>,
    pub alignment: &'s Alignment,
    pub definitions: Both<&'s Definitions>,
    pub objects: &'s Objects,
    pub equalities: &'s Equalities,
    /// The names that the program has for the source's values.
    pub variables: FxHashMap<Value, String>,
}

/// One input of a slice.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Class(u32),
    /// How many iterations the loop whose header is this step's cut point has finished.
    Iteration(usize),
    /// A register that is not known to equal any of the other side.
    OfSource(Register),
    OfTarget(Register),
}

struct Input {
    ty: Scalar,
    /// The source's register for it, if it has one.
    register: Option<Register>,
    is_own: bool,
}

impl<'s> Slicer<'s> {
    pub fn slice(&self, step: &LoopStep) -> Obligation<'s> {
        let (blocks, whole) = (&self.alignment.steps[step.step].blocks, self.whole);
        let (forms, definitions, step_of) = (self.forms, self.definitions, &self.alignment.step_of);
        let mut source =
            Context::new(&whole.source.code, forms.source, definitions.source, &step_of.source, &blocks.source);
        let mut target =
            Context::new(&whole.target.code, forms.target, definitions.target, &step_of.target, &blocks.target);
        source.require_for_step(&step.exit_phis(|output| output.source));
        target.require_for_step(&step.exit_phis(|output| output.target));

        let mut inputs = IndexMap::<Key, Input, FxBuildHasher>::default();
        self.add_inputs(&source, &mut inputs, true);
        // The guards that speak of what only the target needs are wanted too.
        for leaf in target.leaves() {
            if let Leaf::Register(register) = leaf {
                source.require(self.source_twin(&source, register));
            }
        }
        source.add_guards();
        self.add_inputs(&source, &mut inputs, false);
        let target_key = |leaf: Leaf| match leaf {
            Leaf::Iteration(step) => Key::Iteration(step),
            Leaf::Register(register) => match self.equalities.classes.target[register as usize].map(Key::Class) {
                Some(class) if inputs.contains_key(&class) => class,
                _ => Key::OfTarget(register),
            },
        };
        let target_keys: Vec<_> = target.leaves().into_iter().map(|leaf| (leaf, target_key(leaf))).collect();
        for &(leaf, key) in &target_keys {
            inputs.entry(key).or_insert(Input { ty: target.type_of(leaf), register: None, is_own: false });
        }

        let types: Vec<_> = inputs.values().map(|input| input.ty).collect();
        let position = |key: Key| inputs.get_index_of(&key).unwrap_or_default();
        let source_leaves = source.leaves().into_iter().map(|leaf| (leaf, position(self.source_key(leaf))));
        let target_leaves = target_keys.iter().map(|&(leaf, key)| (leaf, position(key)));
        let cuts = |of: fn(Both<u32>) -> u32| -> Vec<u32> {
            step.exits.iter().map(|exit| of(self.alignment.steps[exit.step].cut())).collect()
        };
        let source_slice =
            Assembler::new(&source, &types, source_leaves).assemble(step, &cuts(|it| it.source), |it| it.source);
        let target_slice =
            Assembler::new(&target, &types, target_leaves).assemble(step, &cuts(|it| it.target), |it| it.target);

        let side = |whole: &Side<'s>, (code, numbers): (_, FxHashMap<u32, u32>), bodies: &[u32]| Side {
            module: whole.module,
            function: whole.function,
            code,
            bodies: bodies.iter().map(|body| numbers[body]).collect(),
        };
        let function = &forms.source.function;
        let mut exits: Vec<_> =
            cuts(|it| it.source).into_iter().map(|it| format!("%{}", function[BlockId(it)].name)).collect();
        exits.push("the caller".into());
        Obligation {
            source: side(&whole.source, source_slice, &step.bodies.source),
            target: side(&whole.target, target_slice, &step.bodies.target),
            start: Start::CutPoint,
            is_plan: whole.is_plan,
            live_ins: inputs.iter().map(|(&key, input)| self.live_in(key, input)).collect(),
            exits,
            results: step.result_names(&whole.results),
            is_in_nest: forms.source.loops.cycles.innermost(blocks.source[0]).is_some(),
            vscale: whole.vscale,
            global_places: whole.global_places.clone(),
            unknown_places: whole.unknown_places,
        }
    }

    fn source_key(&self, leaf: Leaf) -> Key {
        match leaf {
            Leaf::Iteration(step) => Key::Iteration(step),
            Leaf::Register(register) => {
                self.equalities.classes.source[register as usize].map_or(Key::OfSource(register), Key::Class)
            }
        }
    }

    fn add_inputs(&self, source: &Context, inputs: &mut IndexMap<Key, Input, FxBuildHasher>, is_own: bool) {
        for leaf in source.leaves() {
            let register = if let Leaf::Register(register) = leaf { Some(register) } else { None };
            inputs.entry(self.source_key(leaf)).or_insert(Input { ty: source.type_of(leaf), register, is_own });
        }
    }

    /// A leaf of the source that dominates the step, and that the target's `register` refines.
    fn source_twin(&self, source: &Context, register: Register) -> Option<Register> {
        let class = self.equalities.classes.target[register as usize]?;
        self.equalities.members[class as usize].iter().copied().find(|&member| source.is_leaf_here(member))
    }

    fn live_in(&self, key: Key, input: &Input) -> LiveIn {
        let (form, definitions) = (self.forms.source, self.definitions.source);
        let value = input.register.and_then(|register| definitions.value_of(register));
        let name = match (key, value) {
            (Key::Iteration(step), _) => {
                let header = BlockId(self.alignment.steps[step].cut().source);
                format!("the iteration of the loop `%{}`", form.function[header].name)
            }
            (_, Some(value)) => {
                self.variables.get(&value).cloned().unwrap_or_else(|| format!("%{}", form.function.name_of(value)))
            }
            (_, None) => "a value of the target alone".into(),
        };
        // A `!range` or the like is an op after the load, and says nothing of an equal value that lacks it.
        let is_whole = |value| {
            let slots = self.whole.source.code.slots_of(value).unwrap_or_default();
            slots.iter().any(|slot| Some(slot.register) == input.register)
        };
        let scalar = value.filter(|&value| form.function.type_of(value).is_scalar() && is_whole(value));
        let known = scalar.map(|value| form.module.known(&form.function, &form.loops.predecessors, value));
        LiveIn {
            name,
            places: input.register.map_or(Places::MAX, |register| self.objects.places[register as usize]),
            size: input.register.and_then(|register| self.objects.sizes.get(&register).copied()),
            known: known
                .filter(|it| it.has_bits(input.ty.bits().into()))
                .unwrap_or(Known::nothing(input.ty.bits().into())),
            is_iteration: matches!(key, Key::Iteration(_)),
            may_be_undef: match key {
                Key::OfTarget(register) => self.definitions.target.may_be_undef[register as usize],
                _ => input.register.is_some_and(|register| definitions.may_be_undef[register as usize]),
            },
            is_own: input.is_own,
            origin: input.register.and_then(|register| definitions.leaf_op(register)),
            register: input.register.unwrap_or(crate::semantics::FALSE),
        }
    }
}
