//! Why a run ended without a result.

/// Why a run ended without a result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Stop {
    /// The code has undefined behaviour for this input.
    #[error("undefined behaviour: {0}")]
    Undefined(String),
    /// The interpreter cannot run something.
    #[error("{0}")]
    Unsupported(String),
    /// The step limit was reached.
    #[error("the step limit was reached")]
    Limit,
}

/// As [`Stop`], without words: most runs that stop are thrown away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Halt {
    Trap(crate::semantics::Trap),
    OutOfBounds {
        address: u64,
        bytes: u64,
    },
    ReadOnly {
        address: u64,
    },
    /// An access through a pointer that is based on another object.
    OtherObject {
        address: u64,
    },
    /// A store to a stack object outside its lifetime.
    Dead {
        address: u64,
    },
    /// What is known of the inputs rules this one out.
    RuledOut,
    /// The run was to end here, at an event or in a loop.
    Cut,
    /// The obstacle of this number.
    Unsupported(u32),
    Limit,
}

impl Halt {
    pub fn worded(self, code: &crate::semantics::Code, describe: impl Fn(u64) -> String) -> Stop {
        match self {
            Halt::Trap(trap) => Stop::Undefined(trap.to_string()),
            Halt::OutOfBounds { address, bytes } => Stop::Undefined(format!(
                "an access of {bytes} byte(s) at {}, which is out of bounds",
                describe(address)
            )),
            Halt::ReadOnly { address } => Stop::Undefined(format!("a store to the constant at {}", describe(address))),
            Halt::OtherObject { address } => {
                Stop::Undefined(format!("an access at {} through a pointer into another object", describe(address)))
            }
            Halt::Dead { address } => Stop::Undefined(format!("a store to {} outside its lifetime", describe(address))),
            Halt::RuledOut => Stop::Undefined("an input that cannot be".into()),
            Halt::Unsupported(number) => Stop::Unsupported(code.obstacles[number as usize].to_string()),
            Halt::Limit | Halt::Cut => Stop::Limit,
        }
    }
}
