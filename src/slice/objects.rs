//! Which objects each pointer of the source may point into, by the language reference's clauses on `noalias`, on
//! allocations and on globals. An object has escaped unless every use of a pointer into it is a harmless one.

use compact_str::CompactString;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Attributes, ModRef};
use crate::obligation::{Obligation, Places, Side};
use crate::semantics::{Action, Code, IntOp, Preset, Register, Slot};

/// Memory that was there before the function was called, and is no global that it names.
const CALLERS: Places = 1;

pub(crate) struct Objects {
    /// By register.
    pub places: Vec<Places>,
    pub globals: FxHashMap<CompactString, Places>,
    /// Where a pointer from memory, from a call or from an integer may point.
    pub unknown: Places,
    /// The objects on the function's stack, and the sizes of those that have a constant one.
    pub local: Places,
    pub sizes: FxHashMap<Register, u64>,
}

/// Stands for `Objects::unknown` until it is known what has escaped.
const UNKNOWN: Places = 1 << (Places::BITS - 1);

/// Gives each object a bit. When those run out, objects share one, and are taken to overlap.
struct Numbering(u32);

impl Numbering {
    fn next(&mut self) -> Places {
        self.0 = (self.0 + 1).min(Places::BITS - 2);
        1 << self.0
    }
}

/// For each register, the pointers that are computed from it.
fn derived_pointers(code: &Code) -> Vec<Vec<Register>> {
    let mut derived = vec![Vec::new(); code.registers];
    for op in code.ops.iter().filter(|op| op.ty.is_pointer()) {
        let bases = match op.action {
            Action::Offset { .. } | Action::Freeze | Action::PoisonIf | Action::Int(IntOp::And) => vec![op.a],
            Action::Select => vec![op.b, op.c],
            _ => Vec::new(),
        };
        bases.into_iter().for_each(|base| derived[base as usize].push(op.to));
    }
    for moved in code.blocks.iter().flat_map(|block| block.exit.edges()).flat_map(|edge| &edge.moves) {
        derived[moved.from as usize].push(moved.to.register);
    }
    derived
}

/// Whether the code has a load that its function's attributes forbid. It is then undefined to come there, which the
/// prover does not know; it takes an object that the source reads anywhere to be one that may be read.
pub(crate) fn has_forbidden_load(Side { module, function, code, .. }: &Side) -> bool {
    let effects = module.memory(&function.attributes);
    let is_unreadable = |parameter: usize| {
        let declared = function.parameters[parameter].attributes;
        !(effects.arguments & ModRef::allowed_by(declared)).reads && !declared.contains(Attributes::BY_VALUE)
    };
    let mut work: Vec<_> = code
        .inputs
        .iter()
        .filter(|it| it.slot.ty.is_pointer() && is_unreadable(it.parameter))
        .map(|it| it.slot)
        .collect();
    if !effects.other.reads {
        let is_variable = |preset: &Preset| matches!(preset, Preset::Global(name, _) if module.global(name).is_some_and(|it| !it.is_constant));
        work.extend(code.presets.iter().filter(|(_, preset)| is_variable(preset)).map(|(slot, _)| slot));
        let loaded = code.ops.iter().filter(|op| op.action == Action::Load && op.ty.is_pointer());
        // One that comes out of the function's own stack may be an argument.
        let has_stack = code.ops.iter().any(|op| op.action == Action::Allocate);
        work.extend(loaded.filter(|_| !has_stack).map(|op| Slot { register: op.to, ty: op.ty }));
    }
    let mut work: Vec<Register> = work.into_iter().map(|slot| slot.register).collect();
    let (derived, mut is_forbidden) = (derived_pointers(code), vec![false; code.registers]);
    while let Some(pointer) = work.pop() {
        if !std::mem::replace(&mut is_forbidden[pointer as usize], true) {
            work.extend(&derived[pointer as usize]);
        }
    }
    code.ops.iter().any(|op| op.action == Action::Load && is_forbidden[op.a as usize])
}

impl Objects {
    /// Tells the prover where the pointers that the whole functions start with may point.
    pub fn describe(&self, whole: &mut Obligation) {
        whole.live_ins.iter_mut().for_each(|live_in| live_in.places = self.places[live_in.register as usize]);
        (whole.global_places, whole.unknown_places) = (self.globals.clone(), self.unknown);
    }

    /// `target` only adds the globals that it names.
    pub fn new(source: &Side, target: &Code) -> Objects {
        let (code, mut numbering) = (&source.code, Numbering(0));
        let mut objects = Objects {
            places: vec![0; code.registers],
            globals: FxHashMap::default(),
            unknown: CALLERS,
            local: 0,
            sizes: FxHashMap::default(),
        };
        let aliases = objects.place_globals(source, target, &mut numbering);
        for input in code.inputs.iter().filter(|input| input.slot.ty.is_pointer()) {
            let parameter = &source.function.parameters[input.parameter];
            let is_apart = parameter.attributes.contains(Attributes::NO_ALIAS) && parameter.ty.is_ptr();
            objects.places[input.slot.register as usize] = if is_apart { numbering.next() } else { objects.unknown };
        }
        objects.place_results(source, &mut numbering);
        objects.spread(code);
        objects.unknown |= objects.escaped(code) & !UNKNOWN;
        let unknown = objects.unknown;
        for places in objects.places.iter_mut().filter(|places| **places & UNKNOWN != 0) {
            *places = *places & !UNKNOWN | unknown;
        }
        aliases.into_iter().for_each(|name| _ = objects.globals.insert(name, Places::MAX));
        objects
    }

    /// Gives the globals that may be other names for any memory.
    fn place_globals(&mut self, source: &Side, target: &Code, numbering: &mut Numbering) -> Vec<CompactString> {
        let mut aliases = Vec::new();
        for (_, preset) in source.code.presets.iter().chain(&target.presets) {
            let Preset::Global(name, _) = preset else { continue };
            if self.globals.contains_key(name) {
                continue;
            }
            let places = match source.module.global(name) {
                Some(global) if global.is_alias => Places::MAX,
                // Nothing writes it, so no access to it is ever out of order.
                Some(global) if global.is_constant => 0,
                Some(_) => numbering.next(),
                None => CALLERS,
            };
            if places == Places::MAX {
                aliases.push(name.clone());
            } else if source.module.has_escaped(name) {
                self.unknown |= places;
            }
            self.globals.insert(name.clone(), places);
        }
        for (slot, preset) in source.code.presets.iter().filter(|(slot, _)| slot.ty.is_pointer()) {
            self.places[slot.register as usize] = match preset {
                Preset::Global(name, _) => self.globals[name],
                Preset::Bits(_) => UNKNOWN,
                Preset::Poison => 0,
            };
        }
        aliases
    }

    fn place_results(&mut self, Side { function, code, .. }: &Side, numbering: &mut Numbering) {
        let lasting: FxHashSet<_> = function.lasting_slots().collect();
        let constants: FxHashMap<_, _> = code.presets.iter().map(|(slot, preset)| (slot.register, preset)).collect();
        for (index, op) in code.ops.iter().enumerate() {
            match op.action {
                Action::Allocate => {
                    self.places[op.to as usize] = numbering.next();
                    self.local |= self.places[op.to as usize];
                    let lasts = lasting.contains(&code.origins[index].inst);
                    if let (Some(&&Preset::Bits(bytes)), true) = (constants.get(&op.a), lasts) {
                        self.sizes.extend(u64::try_from(bytes).ok().map(|bytes| (op.to, bytes)));
                    }
                }
                Action::Load | Action::FromAddress | Action::Undef if op.ty.is_pointer() => {
                    self.places[op.to as usize] = UNKNOWN
                }
                _ => {}
            }
            let Some(call) = code.call_at(index) else { continue };
            for result in call.results.iter().filter(|result| result.ty.is_pointer()) {
                self.places[result.register as usize] = if call.effects.allocates { numbering.next() } else { UNKNOWN };
            }
        }
        // The last bit may be shared with objects that outlive the function.
        self.local &= !(1 << (Places::BITS - 2));
    }

    fn spread(&mut self, code: &Code) {
        let derived = derived_pointers(code);
        let mut work: Vec<usize> = (0..code.registers).filter(|&register| self.places[register] != 0).collect();
        while let Some(base) = work.pop() {
            for &pointer in &derived[base] {
                if self.places[base] & !self.places[pointer as usize] != 0 {
                    self.places[pointer as usize] |= self.places[base];
                    work.push(pointer as usize);
                }
            }
        }
    }

    fn escaped(&self, code: &Code) -> Places {
        let mut escaped = 0;
        for (index, op) in code.ops.iter().enumerate() {
            let given_away = match op.action {
                Action::Store => vec![op.c],
                Action::Call(_) => {
                    let arguments =
                        code.call_at(index).into_iter().flat_map(|it| it.arguments.iter().zip(&it.effects.captures));
                    arguments.filter(|(_, captures)| **captures).map(|(slot, _)| slot.register).collect()
                }
                Action::Offset { .. } | Action::Freeze | Action::PoisonIf | Action::Select if op.ty.is_pointer() => {
                    Vec::new()
                }
                Action::Int(IntOp::And) if op.ty.is_pointer() => vec![op.b],
                Action::Load | Action::Compare(_) | Action::Dereferenceable { .. } | Action::Lifetime { .. } => {
                    Vec::new()
                }
                Action::CopyBytes { .. } | Action::FillBytes | Action::ToAddress { exposes: false } => Vec::new(),
                _ => vec![op.a, op.b, op.c],
            };
            escaped = given_away.into_iter().fold(escaped, |all, register| all | self.places[register as usize]);
        }
        escaped
    }
}
