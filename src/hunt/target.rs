//! The target that a module is for: taken out of it, turned into flags, or put in as clang's front end would.

/// The same code, for whatever machine it is given to.
pub(super) fn without_target(ir: &str) -> String {
    let lines = ir.lines().filter(|line| !line.starts_with("target "));
    lines.map(|line| line.replace("\"target-", "\"was-target-").replace("\"tune-", "\"was-tune-") + "\n").collect()
}

/// RISC-V refuses a function that allows a `vscale` of 1.
pub(super) fn without_least_vscale(ir: &str) -> String {
    let mut parts = ir.split(" vscale_range(1,");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, rest| text + rest.split_once(')').map_or(rest, |(_, after)| after))
}

/// The text between `start` and the next quote.
fn quoted_after<'t>(text: &'t str, start: &str) -> Option<&'t str> {
    text.split_once(start)?.1.split('"').next()
}

pub(super) fn triple_of(ir: &str) -> Option<&str> {
    quoted_after(ir, "target triple = \"")
}

/// For `opt`.
pub(super) fn target_flags(ir: &str) -> Vec<String> {
    let (cpu, features) = (quoted_after(ir, "\"target-cpu\"=\""), quoted_after(ir, "\"target-features\"=\""));
    let settings = [("mtriple", triple_of(ir)), ("mcpu", cpu), ("mattr", features)];
    settings.iter().filter_map(|(flag, value)| Some(format!("-{flag}={}", value.as_ref()?))).collect()
}

/// What one command of clang says of its target and its level, in a module and on each function.
pub(super) struct FrontEnd {
    lines: String,
    attributes: String,
}

impl FrontEnd {
    /// From what that command makes of an empty C function, before any pass.
    pub fn of(ir: &str) -> FrontEnd {
        let kept = ["\"target-", "\"tune-cpu\"", "\"min-legal-vector-width\"", "vscale_range(", "optsize", "minsize"];
        let group = ir.lines().find(|line| line.starts_with("attributes #0")).unwrap_or_default();
        let attributes = group.split(' ').filter(|word| kept.iter().any(|start| word.starts_with(start)));
        FrontEnd {
            lines: ir.split_inclusive('\n').filter(|line| line.starts_with("target ")).collect(),
            attributes: attributes.flat_map(|word| [" ", word]).collect(),
        }
    }

    /// A module that has a target stays as it is.
    pub fn apply(&self, ir: &str) -> String {
        if triple_of(ir).is_some() {
            return ir.into();
        }
        let mut text = self.lines.clone();
        for line in ir.split_inclusive('\n') {
            // Attributes stand before each of these.
            let later =
                [" #", " section ", " comdat", " personality ", " !"].into_iter().filter_map(|it| line.find(it));
            match later.chain(line.rfind(" {")).min().filter(|_| line.starts_with("define ")) {
                Some(at) => text.extend([&line[..at], &self.attributes, &line[at..]]),
                None => text += line,
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_function_gets_the_target_but_none_of_the_front_ends_promises() {
        let probe = "target triple = \"t\"\nattributes #0 = { nounwind vscale_range(1,16) \"target-cpu\"=\"c\" }\n";
        let front_end = super::FrontEnd::of(probe);
        let applied = front_end.apply("define void @f() #1 !dbg !2 {\n}\n");
        let wanted =
            "target triple = \"t\"\ndefine void @f() vscale_range(1,16) \"target-cpu\"=\"c\" #1 !dbg !2 {\n}\n";
        assert_eq!((&*applied, &*front_end.apply(&applied)), (wanted, wanted));
    }
}
