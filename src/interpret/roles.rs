//! What each scalar input is to the code, and which values it can have.

use super::compare::returned_slots;
use super::data::Aliasing;
use super::inputs::{Argument, Input};
use super::space::Anchor;
use crate::ir::{Attributes, Known};
use crate::obligation::{Obligation, Places, Start};
use crate::semantics::{Action, Code, IntOp, Register, Scalar, signed, truncate};

/// From the entry there is one group of objects: those that any pointer from outside may point into.
pub(super) const ANYWHERE: Places = 1;

#[derive(Clone, Debug)]
pub(crate) struct Role {
    pub ty: Scalar,
    /// A branch or an address depends on it, so it is steered and not drawn afresh.
    pub steers: bool,
    /// The first pointer that it is compared with, or itself. Such pointers mostly lie in one object.
    pub leader: usize,
    /// It may lie in one object with another pointer only if they share one of these.
    pub places: Places,
    /// Only its address counts, as that of an array's end does. No `noalias` keeps it out of another pointer's object.
    pub is_only_compared: bool,
    /// It may lie in an object that pointers from memory and from calls point into.
    pub may_overlap: bool,
    /// It is the start of just so many bytes.
    pub size: Option<u64>,
    pub known: Known,
    /// Outside its `range`, or with fewer low zeros than `align`, it is poison, and most runs would say nothing.
    pub range: Option<(i128, i128)>,
    pub align: u32,
    pub is_iteration: bool,
    pub may_be_poison: bool,
    /// The function does not write through it.
    pub is_read_only: bool,
    /// Its bytes may be stored to, whatever the source does.
    pub is_writable: bool,
    /// The caller does not look at its bytes after the return.
    pub dies_on_return: bool,
    /// The function has promised that nothing keeps it.
    pub is_uncaptured: bool,
}

impl Role {
    /// Whether another pointer of `all` lies in its object.
    pub(super) fn is_tied(&self, all: &[Role]) -> bool {
        all.iter().filter(|other| other.leader == self.leader).count() > 1
    }
}

pub(super) fn roles(obligation: &Obligation) -> Vec<Role> {
    let (source, target) = (&obligation.source.code, &obligation.target.code);
    // A check may depend on what the loop itself only computes with.
    let steers = [source, target].map(|code| (code, code.sources_of(code.steering())));
    let (is_compared, is_followed) = (&steers[0].1, source.sources_of(followed_pointers(source)));
    let role = |(index, input): (usize, &crate::semantics::Input)| {
        let steers_in = |(code, steers): &(&Code, Vec<bool>)| {
            code.inputs.get(index).is_some_and(|input| steers[input.slot.register as usize])
        };
        let register = input.slot.register as usize;
        let plain = Role {
            ty: input.slot.ty,
            steers: steers.iter().any(steers_in),
            leader: index,
            places: ANYWHERE,
            is_only_compared: input.slot.ty.is_pointer() && is_compared[register] && !is_followed[register],
            may_overlap: true,
            size: None,
            known: Known::nothing(input.slot.ty.bits().into()),
            range: None,
            align: 0,
            is_iteration: false,
            may_be_poison: false,
            is_read_only: false,
            is_writable: false,
            dies_on_return: false,
            is_uncaptured: false,
        };
        match obligation.start {
            Start::Entry => of_parameter(obligation, input.parameter, plain),
            Start::CutPoint => {
                let it = &obligation.live_ins[index];
                Role {
                    places: it.places,
                    may_overlap: it.places & obligation.unknown_places != 0,
                    size: it.size,
                    known: it.known,
                    align: it.known.zeros,
                    is_iteration: it.is_iteration,
                    is_writable: it.size.is_some(),
                    ..plain
                }
            }
        }
    };
    let mut roles: Vec<_> = source.inputs.iter().enumerate().map(role).collect();
    tie_pointers(source, &mut roles);
    roles
}

/// Those that the code accesses through, or gives away.
fn followed_pointers(code: &Code) -> Vec<Register> {
    let mut all = Vec::new();
    for op in &code.ops {
        match op.action {
            Action::Store if op.ty.is_pointer() => all.extend([op.a, op.c]),
            Action::CopyBytes { .. } => all.extend([op.a, op.b]),
            Action::Load | Action::Store | Action::FillBytes | Action::Dereferenceable { .. } => all.push(op.a),
            _ => {}
        }
    }
    let given = code.calls.iter().flat_map(|call| &call.arguments).chain(returned_slots(code));
    all.extend(given.filter(|slot| slot.ty.is_pointer()).map(|slot| slot.register));
    all
}

fn of_parameter(obligation: &Obligation, index: usize, plain: Role) -> Role {
    let declared = &obligation.source.function.parameters[index];
    let has = |attribute| declared.attributes.contains(attribute);
    let is_own_copy = has(Attributes::BY_VALUE);
    let is_marked = |name: &str| declared.compared.iter().any(|it| it.name == name);
    let is_alone = has(Attributes::NO_ALIAS) || is_own_copy;
    Role {
        places: if is_alone { 0 } else { ANYWHERE },
        may_overlap: !is_alone,
        range: declared.range.as_deref().copied(),
        align: declared.pointee.align.into(),
        may_be_poison: !has(Attributes::NO_UNDEF),
        is_read_only: has(Attributes::NO_WRITES) && !plain.is_only_compared,
        is_writable: is_own_copy || is_marked("writable") || is_marked("sret"),
        dies_on_return: is_own_copy || is_marked("dead_on_return"),
        is_uncaptured: has(Attributes::NO_CAPTURE),
        ..plain
    }
}

/// Pointers that are compared or subtracted get one leader, if they may lie in one object.
fn tie_pointers(code: &Code, roles: &mut [Role]) {
    let mut roots: Vec<Option<usize>> = vec![None; code.registers];
    for (index, input) in code.inputs.iter().enumerate().filter(|(_, input)| input.slot.ty.is_pointer()) {
        roots[input.slot.register as usize] = Some(index);
    }
    // A block's phis may get their roots from a later block.
    for _ in 0..4 {
        for moved in code.blocks.iter().flat_map(|block| block.exit.edges()).flat_map(|edge| &edge.moves) {
            roots[moved.to.register as usize] = roots[moved.to.register as usize].or(roots[moved.from as usize]);
        }
        for op in &code.ops {
            let (a, b) = (roots[op.a as usize], roots[op.b as usize]);
            match (op.action, a, b) {
                (Action::Compare(_) | Action::Int(IntOp::Sub), Some(a), Some(b)) => {
                    let mut leaders = [roles[a].leader, roles[b].leader];
                    leaders.sort_by_key(|&leader| (roles[leader].size.is_none(), leader));
                    let [kept, gone] = leaders;
                    let may_meet = roles[a].places & roles[b].places != 0
                        || roles[a].is_only_compared
                        || roles[b].is_only_compared;
                    if kept != gone && may_meet && roles[gone].size.is_none() {
                        roles.iter_mut().filter(|role| role.leader == gone).for_each(|role| role.leader = kept);
                    }
                }
                (
                    Action::Offset { .. }
                    | Action::Freeze
                    | Action::PoisonIf
                    | Action::ToAddress { .. }
                    | Action::Int(IntOp::Add | IntOp::Sub),
                    ..,
                ) => roots[op.to as usize] = a,
                (Action::Select, ..) => roots[op.to as usize] = b.or(roots[op.c as usize]),
                _ => {}
            }
        }
    }
}

impl Input {
    /// Whether it could be an input of code with these roles and so many globals.
    pub(super) fn fits(&self, roles: &[Role], globals: usize) -> bool {
        let exists = |anchor: Anchor| match anchor {
            Anchor::Input(index) => index < roles.len(),
            Anchor::Global(index) => index < globals,
            _ => true,
        };
        let fits = |(argument, role): (&Argument, &Role)| match *argument {
            Argument::Bits(bits) => bits == truncate(bits, role.ty.bits()),
            Argument::Pointer { .. } => role.ty.is_pointer(),
            Argument::Poison => true,
        };
        self.values().filter_map(Argument::anchor).chain(self.planted.iter().map(|it| it.anchor)).all(exists)
            && self.arguments.len() == roles.len()
            && self.arguments.iter().zip(roles).all(fits)
    }

    /// Whether a pointer lies in a global, or in the object of a pointer that it is not compared with.
    pub(super) fn has_overlap(&self, roles: &[Role]) -> bool {
        let is_elsewhere = |(index, argument): (usize, &Argument)| {
            argument.anchor().is_some_and(|it| it != Anchor::Input(index) && it != Anchor::Input(roles[index].leader))
        };
        let mut pinned = rustc_hash::FxHashSet::default();
        let is_shared =
            |anchor: Anchor| matches!(anchor, Anchor::Input(_) | Anchor::Global(_)) || !pinned.insert(anchor);
        self.data.aliasing != Aliasing::Apart
            || self.arguments.iter().enumerate().any(is_elsewhere)
            || self.pins.iter().filter_map(|pin| pin.value.anchor()).any(is_shared)
    }

    /// An outer loop's iteration is never negative, and without checks a counter must stay far from wrapping.
    pub(super) fn has_allowed_counts(&self, roles: &[Role], has_extreme_counts: bool) -> bool {
        let is_modest = |bits: u128, ty: Scalar| {
            has_extreme_counts || signed(bits, ty.bits()).unsigned_abs() < 1 << (ty.bits() / 2).max(1)
        };
        self.arguments.iter().zip(roles).all(|(argument, role)| match *argument {
            Argument::Bits(bits) if role.is_iteration => bits < 1 << 20,
            Argument::Bits(bits) if role.steers && matches!(role.ty, Scalar::Int(_)) => is_modest(bits, role.ty),
            _ => true,
        })
    }
}
