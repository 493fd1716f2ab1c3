//! Why a plan has no code, or a comparison no verdict. Each reason is worded here, once.

/// A reason to skip. `Display` words it for the user.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Skip {
    /// The plan cannot be matched with its loop.
    #[error("{0}")]
    Unbound(String),
    /// The plan breaks a rule.
    #[error("the plan is invalid: {0}")]
    Invalid(String),
    /// A recipe, by the name of its kind, has no lowering in this form.
    #[error("a `{0}` recipe of this form has no known meaning")]
    Recipe(String),
    /// A value, by its name, is in neither the plan nor the IR.
    #[error(
        "`{0}` is not in the IR: LLVM made it outside the plan, or renumbered it; `vplanck audit`, or `opt -passes=instnamer` first, avoids that"
    )]
    UnknownValue(String),
    /// Nothing says what type a value has.
    #[error("the type of `{0}` follows from neither the plan nor the IR")]
    UnknownType(String),
    /// The plan lacks something that a later pass of LLVM adds.
    #[error("the plan is not finished: {0}")]
    Unfinished(&'static str),
    /// The plan's graph cannot be followed.
    #[error("the plan's graph cannot be followed: {0}")]
    Graph(&'static str),
    /// The title lists several VFs, and the plan is already for one of them.
    #[error("the plan is right at VF {0} only, and does not say which of its VFs LLVM has chosen")]
    UnknownVf(String),
    /// The plan has more lanes and parts than are run.
    #[error("VF and UF may each be at most {0}")]
    TooWide(u32),
    /// An assumption cannot be tested before the loop.
    #[error("no check before the loop can tell whether {0}")]
    Uncheckable(String),
    /// The code that the plan lowers to is not valid IR.
    #[error("the plan's types do not fit together: {0}")]
    IllTyped(String),
    /// The IR holds something that is not run.
    #[error("{0}")]
    Unsupported(String),
    /// The code before and after vectorizing cannot be laid side by side.
    #[error("{0}")]
    Unpaired(&'static str),
    /// The scalar code is undefined, or does not end, on nearly every input that was tried.
    #[error("too few inputs were found on which the scalar code runs: {0}")]
    NoInputs(String),
    /// Every input went round the vector code.
    #[error("no input reached the vector body")]
    NotReached,
    /// Code outside the loops has changed, and is neither proved nor reached by a test.
    #[error("no input reached the code that has changed, and it is not shown that {0}")]
    NotRun(String),
    /// Code outside the loops has changed, and tests would only show another loop's fault again.
    #[error("another loop of the function differs, which hides what the code between the loops does")]
    BesideWrongLoop,
    /// The vector code has metadata, an attribute or a flag that the scalar code lacks, and that is not checked.
    #[error("{0}")]
    Unexamined(String),
    /// The source has a load that its function's attributes forbid.
    #[error("the source has a load that its own attributes forbid")]
    ForbiddenLoad,
    /// The function's `vscale_range` starts above all that is run.
    #[error("`vscale` is run only up to {0}")]
    VscaleAbove(u32),
    /// The function was dumped without its module.
    #[error("the dump leaves out the function's globals and metadata; give LLVM `-print-module-scope`")]
    Excerpt,
    /// The plan differs, and a later plan of the loop does not.
    #[error("a later pass completes this plan")]
    CompletedLater,
}

pub(crate) type Lowering<T> = Result<T, Skip>;
