//! LLVM's passes on a function or a loop: the name that `opt` has for each, and the class that its dumps name.

/// Instrumentation and printers are left out, since they are not meant to keep a function's meaning.
const TABLE: &str = include_str!("passes.txt");

/// `Display` gives its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pass {
    pub name: &'static str,
    pub class: &'static str,
}

/// It is audited loop by loop, and any other function by function.
pub(crate) const LOOP_VECTORIZE: Pass = Pass { name: "loop-vectorize", class: "LoopVectorizePass" };

pub(crate) const SLP_VECTORIZER: Pass = Pass { name: "slp-vectorizer", class: "SLPVectorizerPass" };
pub(crate) const VECTOR_COMBINE: Pass = Pass { name: "vector-combine", class: "VectorCombinePass" };

/// Those that make vector code.
pub(crate) const DEFAULT: [Pass; 3] = [LOOP_VECTORIZE, SLP_VECTORIZER, VECTOR_COMBINE];

/// Those that a pipeline or a command names.
pub(crate) fn named_in(text: &str) -> Vec<Pass> {
    let words: Vec<_> = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '-').collect();
    all().filter(|pass| words.contains(&pass.name)).collect()
}

pub(crate) fn all() -> impl Iterator<Item = Pass> {
    TABLE.lines().filter_map(|line| line.split_once(' ')).map(|(name, class)| Pass { name, class })
}

impl Pass {
    pub fn named(name: &str) -> Result<Pass, String> {
        all().find(|pass| pass.name == name).ok_or_else(|| {
            let names: Vec<_> = all().map(|pass| pass.name).collect();
            let longer = names.iter().copied().filter(|it| it.starts_with(name)).min_by_key(|it| it.len());
            let nearest = longer.or_else(|| similar::get_close_matches(name, &names, 1, 0.0).pop());
            let nearest = nearest.unwrap_or(LOOP_VECTORIZE.name);
            format!("LLVM has no pass `{name}` on functions or loops; the nearest is `{nearest}`")
        })
    }

    pub fn of_class(class: &str) -> Option<Pass> {
        all().find(|pass| pass.class == class)
    }
}

impl std::fmt::Display for Pass {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

/// What the line above a dump of IR says.
#[derive(Clone, Copy)]
pub(crate) struct Heading<'h> {
    pub is_before: bool,
    pub class: &'h str,
    /// A function, also for a pass on one of its loops; `[module]`; or functions in brackets. Code generation gives none.
    pub subject: Option<&'h str>,
}

impl<'h> Heading<'h> {
    /// From `; *** IR Dump After LICMPass on loop %l in function f ***`.
    pub fn of(line: &'h str) -> Option<Heading<'h>> {
        let rest = line.trim_start_matches([';', '#', ' ', '\t']).strip_prefix("*** IR Dump ")?;
        let (when, rest) = rest.trim_end().trim_end_matches([':', '*']).trim_end().split_once(' ')?;
        let (class, subject) = rest.split_once(" on ").map_or((rest, None), |(class, subject)| (class, Some(subject)));
        let subject = subject.map(|it| {
            let it = it.trim_end_matches(" (invalidated)");
            let of_loop = it.strip_prefix("loop %").and_then(|it| it.split_once(" in function "));
            of_loop.map_or(it, |(_, function)| function).trim_start_matches('\u{1}')
        });
        Some(Heading { is_before: when == "Before", class, subject })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_name_gets_the_nearest() {
        assert!(Pass::named("slp-vectorize").unwrap_err().ends_with("`slp-vectorizer`"));
        assert_eq!(DEFAULT.map(|pass| Pass::named(pass.name)), DEFAULT.map(Ok));
    }

    #[test]
    fn a_loops_heading_names_its_function() {
        let line = "; *** IR Dump After LoopDeletionPass on loop %<unnamed loop> in function f (invalidated) ***";
        let Heading { is_before, class, subject } = Heading::of(line).unwrap();
        assert_eq!((is_before, class, subject), (false, "LoopDeletionPass", Some("f")));
    }
}
