//! An obligation's two sides as code, with what is known of their inputs.

use rustc_hash::{FxHashMap, FxHashSet};

use super::data::{Constants, fit, wrapping_counts};
use super::flow::Flow;
use super::globals::Globals;
use super::inputs::{Argument, Input};
use super::machine::Machine;
use super::marks::{Cause, POISON};
use super::memory::Placement;
use super::numbers::{Value, is_approximate, plain};
use super::promises::Promises;
use super::roles::{ANYWHERE, Role, roles};
use super::sites::Sites;
use super::space::{Anchor, Birth};
use super::stop::Halt;
use crate::obligation::{Assumption, Assumptions, Doubt, Obligation, Places, Side, Skip, Start};
use crate::semantics::{Action, Callee, Code, FloatOp, Lane, Obstacle, Scalar, Trap, signed};

/// As a power of two. Every object starts at such a multiple, unless it is low.
const MOST_ALIGNMENT: u32 = 22;

/// In bytes: more than a vector spans.
const MARGIN: u64 = 256;

pub(crate) struct Pair<'p> {
    pub obligation: &'p Obligation<'p>,
    pub source: &'p Code,
    pub target: &'p Code,
    pub source_promises: Promises<'p>,
    pub target_promises: Promises<'p>,
    pub globals: Globals,
    pub constants: Constants,
    pub roles: Vec<Role>,
    /// The source's, and the target's.
    pub(super) sites: [Sites; 2],
    pub(super) flows: [Flow; 2],
    /// The source takes pointers from memory or from calls.
    pub(super) finds_pointers: bool,
    /// A callee with a meaning that is not modelled, which only one side has.
    pub(super) replaced: Option<String>,
    /// One side has a function whose last place is open, and the other lacks it.
    pub(super) has_other_libm: bool,
}

impl From<Obstacle> for Skip {
    fn from(obstacle: Obstacle) -> Skip {
        Skip::Unsupported(obstacle.to_string())
    }
}

impl<'p> Pair<'p> {
    pub fn new(obligation: &'p Obligation<'p>) -> Result<Self, Skip> {
        let (scalar, vector) = (&obligation.source, &obligation.target);
        let (source, target) = (&scalar.code, &vector.code);
        let (mut globals, mut constants) = (Globals::new(scalar.module, false), Constants::default());
        for (code, side) in [(source, scalar), (target, vector)] {
            constants.add_those_of(code);
            globals.add_those_of(code, side.module, side.function)?;
        }
        constants.wrapping_counts = wrapping_counts(source);
        constants.load_ranges.clone_from(&source.load_ranges);
        constants.width = width(target, vector, obligation.vscale);
        let alignments = source.ops.iter().filter_map(|op| match op.action {
            Action::Load | Action::Store => Some(op.ty.bytes().next_power_of_two() as u64),
            Action::Require(Trap::Misaligned) => Some(1 << op.align.min(4)),
            _ => None,
        });
        constants.alignment = alignments.max().unwrap_or(1);
        constants.loads_pointers = source.ops.iter().any(|op| op.action == Action::Load && op.ty.is_pointer());
        let mut results = source.calls.iter().flat_map(|call| &call.results);
        let finds_pointers = constants.loads_pointers || results.any(|slot| slot.ty.is_pointer());
        let sites = Sites::of_both(scalar, vector);
        let flows = [source, target].map(Flow::of);
        globals.align_as(vector.module);
        if obligation.start == Start::CutPoint {
            for (name, global) in globals.all.iter_mut().filter(|(_, it)| !it.is_constant) {
                global.is_visible = obligation
                    .global_places
                    .get(name)
                    .map_or(global.is_visible, |it| it & obligation.unknown_places != 0);
                // Code that is right only because no pointer can start before the global gets no proof, so it must not pass.
                global.margin = if global.is_visible { MARGIN } else { 0 };
            }
        }
        Ok(Pair {
            obligation,
            source,
            target,
            source_promises: Promises::of(scalar, None, &flows[0]),
            target_promises: Promises::of(vector, Some(scalar), &flows[1]),
            globals,
            constants,
            roles: roles(obligation),
            replaced: replaced([source, target], &sites),
            sites,
            flows,
            finds_pointers,
            has_other_libm: approximate_functions(source) != approximate_functions(target),
        })
    }

    /// What running these two sides takes for granted.
    pub fn assumptions(&self) -> Assumptions {
        let variants = self.target.variants_of.iter().map(|name| Assumption::ExactVariant(name.to_string()));
        variants
            .chain(self.source.taken_as_pure.iter().map(|name| Assumption::PureByVariant(name.to_string())))
            .collect()
    }

    /// Whether the pointers that lie in one object may.
    pub(super) fn allows_overlaps(&self, input: &Input) -> bool {
        let (obligation, is_entry) = (self.obligation, self.obligation.start == Start::Entry);
        let unknown = if is_entry { ANYWHERE } else { obligation.unknown_places };
        let mut members = FxHashMap::<Anchor, Vec<Places>>::default();
        let of_global = |index: usize| match self.globals.all.get_index(index) {
            Some((name, _)) if !is_entry && obligation.global_places.contains_key(name) => {
                obligation.global_places[name]
            }
            Some((_, global)) if global.is_visible => unknown,
            _ => 0,
        };
        input.values().enumerate().all(|(index, value)| {
            let role = self.roles.get(index);
            let is_misplaced = role.is_some_and(|it| it.size.is_some()) && value.anchor() != Some(Anchor::Input(index));
            let Some(anchor) = value.anchor().filter(|_| !role.is_some_and(|it| it.is_only_compared)) else {
                return !is_misplaced;
            };
            let others = members.entry(anchor).or_insert_with(|| match anchor {
                Anchor::Input(_) => Vec::new(),
                Anchor::Global(global) => vec![of_global(global)],
                _ => vec![unknown],
            });
            let own = role.map_or(unknown, |role| role.places);
            let shares = others.iter().all(|other| other & own != 0);
            if !others.contains(&own) {
                others.push(own);
            }
            shares && !is_misplaced
        })
    }

    /// Starts the source's machine, with the objects of the inputs made. It gives the inputs' values.
    pub(super) fn start(
        &self,
        machine: &mut Machine,
        input: &Input,
        placement: Placement,
        limit: u64,
    ) -> Result<Vec<Value>, Halt> {
        machine.start(input.data, placement, limit);
        if !self.allows_overlaps(input) {
            return Err(Halt::RuledOut);
        }
        machine.skipping = input.late_start.as_ref().map(|it| (it.scalar.clone(), it.iteration));
        machine.pins.clear();
        machine.pins.extend(input.pins.iter().map(|pin| ((pin.op, pin.position), pin.value)));
        let arguments = (0..self.roles.len()).map(|index| self.value(machine, index, input.arguments[index]));
        let arguments = arguments.collect::<Result<_, _>>()?;
        machine.planted.clear();
        for planted in &input.planted {
            let object = machine.numbers.memory.object(Birth::Given(planted.anchor), None)?;
            let start = machine.pointer_into(object, planted.offset).bits as u64;
            let byte = |at: u64| planted.value.map(|value| (value >> (8 * at)) as u8);
            machine.planted.extend((0..u64::from(planted.bits / 8)).map(|at| (start.wrapping_add(at), byte(at))));
        }
        Ok(arguments)
    }

    /// An argument, moved to agree with what is known of it.
    fn value(&self, machine: &mut Machine, index: usize, argument: Argument) -> Result<Value, Halt> {
        let role = &self.roles[index];
        let (anchor, offset) = match argument {
            Argument::Poison => return Ok(Lane { bits: 0, marks: POISON | Cause::Argument(index).marks() }),
            Argument::Bits(bits) => {
                let bits = fit(role.range.as_slice(), bits, role.ty.bits());
                return role.known.fit(bits).map(plain).ok_or(Halt::RuledOut);
            }
            Argument::Pointer { anchor, offset } => (anchor, if role.size.is_some() { 0 } else { offset }),
        };
        let size = if let Anchor::Input(owner) = anchor { self.roles[owner].size } else { None };
        let number = machine.numbers.memory.object(Birth::Given(anchor), size)?;
        let object = &mut machine.numbers.memory.objects[number];
        if !role.may_overlap && !role.is_only_compared {
            object.escaped_at = None;
        }
        object.is_spared_by_calls |= role.is_read_only;
        object.is_constant |= role.is_read_only && role.places == 0;
        object.may_escape &= !role.is_uncaptured;
        object.is_writable |= role.is_writable;
        object.outlives_call &= !role.dies_on_return;
        let excess = object.start.wrapping_add(offset as u64) & ((1 << role.align.min(MOST_ALIGNMENT)) - 1);
        Ok(machine.reached(number, offset.wrapping_sub(excess as i64)))
    }

    /// Why the function may never come to this input, if it may not.
    pub(super) fn doubt(&self, input: &Input) -> Option<Doubt> {
        match self.obligation.start {
            Start::CutPoint if self.obligation.is_in_nest && input.has_overlap(&self.roles) => {
                Some(Doubt::LaterIterations)
            }
            _ if input.late_start.is_some() => Some(Doubt::LateStart),
            Start::CutPoint => Some(Doubt::CutPoint),
            Start::Entry => None,
        }
    }

    /// LLVM checks for overlap once for a whole nest, with bounds that wrap if a later outer iteration is undefined.
    /// These are the arguments that make that likely, in an input whose pointers overlap.
    pub(super) fn too_large_for_nest(&self, input: &Input, values: &[Value]) -> Vec<usize> {
        const SMALL: i128 = 1 << 12;
        if !self.obligation.is_in_nest || !input.has_overlap(&self.roles) {
            return Vec::new();
        }
        let is_large = |&index: &usize| {
            let role = &self.roles[index];
            // A stride may be negative, but an outer bound that is may be unsigned.
            let least = if self.obligation.live_ins[index].is_own { -SMALL } else { 0 };
            let Scalar::Int(bits @ 32..) = role.ty else { return false };
            role.steers && !(least..SMALL).contains(&signed(values[index].bits, bits))
        };
        (0..values.len()).filter(is_large).collect()
    }
}

/// A callee that other code may stand for, and that only one side has.
fn replaced(codes: [&Code; 2], sites: &[Sites; 2]) -> Option<String> {
    let replaceable = |side: usize| -> Vec<&Callee> {
        let calls = codes[side].calls.iter().zip(&sites[side].calls);
        calls.filter(|(_, site)| site.kind.may_be_replaced()).map(|(call, _)| &call.callee).collect()
    };
    [(0, 1), (1, 0)].into_iter().find_map(|(own, other)| {
        let others: FxHashSet<_> = replaceable(other).into_iter().collect();
        replaceable(own).into_iter().find(|callee| !others.contains(callee)).map(Callee::to_string)
    })
}

fn approximate_functions(code: &Code) -> FxHashSet<FloatOp> {
    let of = |op: &crate::semantics::Op| if let Action::Float { op, .. } = op.action { Some(op) } else { None };
    code.ops.iter().filter_map(of).filter(|&op| is_approximate(op)).collect()
}

/// About how many iterations one of the vector loop's does: what its counter goes up by, or the lanes of its vectors.
fn width(code: &Code, side: &Side, vscale: u32) -> u64 {
    const MOST: u64 = 2048;
    let function = side.function;
    let lanes = function
        .inst_ids()
        .filter_map(|id| function[id].ty.length())
        .map(|(lanes, scalable)| if scalable { lanes * u64::from(vscale) } else { lanes });
    let known: rustc_hash::FxHashMap<_, _> =
        code.presets.iter().map(|(slot, preset)| (slot.register, preset)).collect();
    let counters: rustc_hash::FxHashSet<_> = side
        .bodies
        .iter()
        .flat_map(|&body| {
            code.blocks
                .iter()
                .flat_map(|block| block.exit.edges())
                .filter(move |edge| edge.block == body)
                .filter_map(|edge| Some(edge.moves.first()?.to.register))
        })
        .collect();
    let steps =
        code.ops.iter().filter(|op| op.action == Action::Int(crate::semantics::IntOp::Add) && counters.contains(&op.a));
    let steps = steps.filter_map(|op| {
        if let crate::semantics::Preset::Bits(step) = known.get(&op.b)? { u64::try_from(*step).ok() } else { None }
    });
    steps.filter(|&step| step <= MOST).chain(lanes.map(|lanes| lanes.min(MOST))).max().unwrap_or(1).max(1)
}
