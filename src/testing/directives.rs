//! What a file test's comments ask for.

use crate::diagnostic::Severity;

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
    pub block_order: bool,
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
            let count = || value.parse().map(Some).map_err(|_| format!("`{key}` takes a number"));
            match key {
                "error" => self.diagnostics.extend(list().map(|rule| (number, Severity::Error, rule))),
                "warning" => self.diagnostics.extend(list().map(|rule| (number, Severity::Warning, rule))),
                "skipped" => self.skipped.push(number),
                _ if !line.starts_with(';') => {}
                "passes" => self.passes.extend(list()),
                "ir" => self.ir = Some(value),
                "vf" => self.vf = count()?,
                "uf" => self.uf = count()?,
                "fold-tail" => self.fold_tail = true,
                "equiv" => self.equivalence = true,
                "deny" if value == "block-order" => self.block_order = true,
                _ => {}
            }
        }
        Ok(())
    }
}
