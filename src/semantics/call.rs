//! Calls, and everything else that is not looked into: what is called, and what it may do.

use std::fmt;
use std::sync::Arc;

use compact_str::CompactString;

use super::Slot;
pub(crate) use crate::ir::ModRef;

/// A pure call is an unknown function of its arguments. Any other is an event: both sides make the same, in order.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub callee: Callee,
    pub effects: Effects,
    pub arguments: Vec<Slot>,
    pub results: Vec<Slot>,
}

/// Two are equal, across two modules too, just if they mean the same.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Callee {
    Function(CompactString),
    /// Through the pointer that is the first argument.
    Pointer,
    /// An instruction, an intrinsic, assembly or a constant that is not modelled, or a volatile or atomic access.
    Unmodelled(Arc<Operation>),
    /// Marks that the arguments carry an annotation which the target may have only where the source has it. It has no
    /// results, and is pure but not speculatable.
    Kept(Arc<Annotation>),
}

/// What an instruction does, apart from its operands' values: its canonical form, with all types, flags and orderings.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Operation(pub(super) String);

/// An attribute, an attachment or a bundle, and the kind of thing that it stands on, in a canonical form. Like an
/// [`Operation`], it is shown between backticks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Annotation(pub(super) String);

impl fmt::Display for Callee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Callee::Function(name) => write!(f, "@{name}"),
            Callee::Pointer => f.write_str("a function pointer"),
            Callee::Unmodelled(operation) => f.write_str(&operation.0),
            Callee::Kept(annotation) => f.write_str(&annotation.0),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Effects {
    /// For each scalar argument, what the call may do to the object that it points into.
    pub through_arguments: Vec<ModRef>,
    /// For each scalar argument, whether the pointer may be kept or returned.
    pub captures: Vec<bool>,
    /// What it may do to globals and to memory that has escaped.
    pub other: ModRef,
    /// It touches inaccessible memory or `errno`, is volatile or synchronizes, or its turn matters for another reason.
    pub hidden: bool,
    /// It comes back, and does not unwind.
    pub returns: bool,
    /// It is defined on any arguments.
    pub is_speculatable: bool,
    /// A pointer that it gives is to an object of its own.
    pub allocates: bool,
    /// It frees slots of the caller's stack, though it is given no pointer to them.
    pub pops_stack: bool,
    /// It is undefined if its two pointers are into one object.
    pub separates: bool,
}

impl Effects {
    /// Of a function that only computes its results.
    pub fn pure(arguments: &[Slot], is_speculatable: bool) -> Effects {
        Effects {
            through_arguments: vec![ModRef::NONE; arguments.len()],
            captures: arguments.iter().map(|argument| argument.ty.is_pointer()).collect(),
            other: ModRef::NONE,
            hidden: false,
            returns: true,
            is_speculatable,
            allocates: false,
            pops_stack: false,
            separates: false,
        }
    }

    /// Of a function of which nothing is known.
    pub fn unknown(arguments: &[Slot]) -> Effects {
        let through = |argument: &Slot| if argument.ty.is_pointer() { ModRef::ALL } else { ModRef::NONE };
        Effects {
            through_arguments: arguments.iter().map(through).collect(),
            other: ModRef::ALL,
            hidden: true,
            returns: false,
            ..Effects::pure(arguments, false)
        }
    }

    pub fn may_write(&self) -> bool {
        self.other.writes || self.through_arguments.iter().any(|it| it.writes)
    }

    pub fn is_pure(&self) -> bool {
        let touches_memory = self.through_arguments.iter().chain([&self.other]).any(|&it| it != ModRef::NONE);
        !touches_memory && !self.hidden && self.returns
    }
}
