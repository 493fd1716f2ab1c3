//! What a file test's comments ask for.

use crate::build::MAX_VF;
use crate::diagnostic::{Rule, Severity};
use crate::transform::MAX_UF;

/// The line that starts the expected output. Each line of that follows behind `OUTPUT_PREFIX`.
pub(super) const OUTPUT_HEADING: &str = "; output:";
pub(super) const OUTPUT_PREFIX: &str = ";|";

#[derive(Default)]
pub(super) struct Directives<'t> {
    pub passes: Vec<&'t str>,
    pub ir: Option<&'t str>,
    pub vf: Option<u32>,
    pub uf: Option<u32>,
    pub fold_tail: bool,
    pub equivalence: bool,
    pub proof: bool,
    pub denied: Vec<Rule>,
    /// Each with its line and its rule's id.
    pub diagnostics: Vec<(usize, Severity, &'t str)>,
    /// The lines of plans that are expected to be skipped.
    pub skipped: Vec<usize>,
    pub output: Option<Vec<&'t str>>,
    /// The file without its expected output.
    pub input: &'t str,
}

impl<'t> Directives<'t> {
    pub fn read(text: &'t str) -> Result<Self, String> {
        let mut directives = Directives { input: text, ..Directives::default() };
        let mut offset = 0;
        for (raw, number) in text.split_inclusive('\n').zip(1..) {
            let line = raw.trim();
            if let Some(output) = &mut directives.output {
                match line.strip_prefix(OUTPUT_PREFIX) {
                    Some(expected) => output.push(expected.strip_prefix(' ').unwrap_or(expected)),
                    None if line.is_empty() => {}
                    None => {
                        return Err(format!(
                            "line {number}: only `{OUTPUT_PREFIX}` lines may follow `{OUTPUT_HEADING}`"
                        ));
                    }
                }
            } else if line == OUTPUT_HEADING {
                (directives.input, directives.output) = (&text[..offset], Some(Vec::new()));
            } else {
                directives.line(line, number).map_err(|problem| format!("line {number}: {problem}"))?;
            }
            offset += raw.len();
        }
        Ok(directives)
    }

    fn line(&mut self, line: &'t str, number: usize) -> Result<(), String> {
        for comment in line.split(';').skip(1).map(str::trim) {
            let (key, value) = comment.split_once(':').map_or((comment, ""), |(key, value)| (key, value.trim()));
            let list = || value.split(',').map(str::trim);
            let count = |most: u32| {
                let number = value.parse().ok().filter(|number| (1..=most).contains(number));
                number.map(Some).ok_or_else(|| format!("`{key}` takes a number from 1 to {most}"))
            };
            match key {
                "error" => self.diagnostics.extend(list().map(|rule| (number, Severity::Error, rule))),
                "warning" => self.diagnostics.extend(list().map(|rule| (number, Severity::Warning, rule))),
                "skipped" => self.skipped.push(number),
                _ if !line.starts_with(';') => {}
                "passes" => self.passes.extend(list()),
                "ir" => self.ir = Some(value),
                "vf" => self.vf = count(MAX_VF)?,
                "uf" => self.uf = count(MAX_UF)?,
                "fold-tail" => self.fold_tail = true,
                "equiv" => self.equivalence = true,
                "prove" if value.is_empty() => (self.equivalence, self.proof) = (true, true),
                "deny" => {
                    for id in list() {
                        self.denied.push(Rule::from_id(id).ok_or_else(|| format!("there is no rule `{id}`"))?);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}
