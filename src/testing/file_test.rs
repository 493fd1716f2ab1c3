//! Runs file tests: a plan or some IR, with comments that say what to run and what to expect.

use std::fmt::{self, Write as _};
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::directives::{Directives, OUTPUT_HEADING, OUTPUT_PREFIX};
use crate::build::{Binder, Options, loops};
use crate::diagnostic::{Report, Rule, Severity};
use crate::ir::{self, Module};
use crate::judge::{Comparer, Verdict};
use crate::text::{Dump, Outcome, find_plans};
use crate::transform::{Pass, Pipeline, by_name};
use crate::verify::Verifier;

/// The harness behind `vplanck test`, to which a crate can add its own passes and rules.
///
/// ```no_run
/// use vplanck::{testing::FileTests, transform::from_fn};
///
/// FileTests::new().with_pass(from_fn("my-pass", |_plan| Ok(false))).assert_all("plans");
/// ```
#[derive(Clone)]
#[must_use]
pub struct FileTests {
    passes: Vec<Arc<dyn Pass>>,
    verifier: Verifier,
    bless: bool,
}

/// Why a file test failed. `Display` and `Debug` both give the explanation.
#[derive(Clone, thiserror::Error)]
#[error("{0}")]
pub struct TestFailure(String);

impl fmt::Debug for TestFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Default for FileTests {
    fn default() -> Self {
        let bless = std::env::var_os("VPLANCK_BLESS").is_some_and(|value| !value.is_empty() && value != "0");
        FileTests { passes: Vec::new(), verifier: Verifier::new(), bless }
    }
}

impl FileTests {
    /// The built-in passes and rules. Outputs are blessed if the environment has `VPLANCK_BLESS=1`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets tests name `pass`. It hides a built-in pass of the same name.
    pub fn with_pass(mut self, pass: impl Pass + 'static) -> Self {
        self.passes.push(Arc::new(pass));
        self
    }

    /// Verifies with `verifier`, which may have rules of your own.
    pub fn verify_with(self, verifier: Verifier) -> Self {
        FileTests { verifier, ..self }
    }

    /// Whether to write each test's output into its file, rather than compare it.
    pub fn bless(self, bless: bool) -> Self {
        FileTests { bless, ..self }
    }

    /// `path` if it is a file, or else the `.vplan` and `.ll` files under it, sorted.
    pub fn discover(path: impl AsRef<Path>) -> std::io::Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
            let entry = entry?;
            let is_test = entry.depth() == 0 || entry.path().extension().is_some_and(|it| it == "vplan" || it == "ll");
            files.extend((is_test && !entry.path().is_dir()).then(|| entry.into_path()));
        }
        Ok(files)
    }

    /// Runs the tests under `path`, and panics with every failure, or if there is no test.
    #[track_caller]
    pub fn assert_all(&self, path: impl AsRef<Path>) {
        let (path, files) = (path.as_ref().display(), Self::discover(&path));
        assert!(files.as_ref().is_ok_and(|files| !files.is_empty()), "no file tests under {path}: {files:?}");
        let failed = |file: &PathBuf| self.run(file).err().map(|failure| format!("{}: {failure}\n", file.display()));
        let failures: String = files.iter().flatten().filter_map(failed).collect();
        assert!(failures.is_empty(), "file tests failed\n\n{failures}");
    }

    /// Runs one test.
    pub fn run(&self, path: impl AsRef<Path>) -> Result<(), TestFailure> {
        self.try_run(path.as_ref()).map_err(TestFailure)
    }

    fn try_run(&self, path: &Path) -> Result<(), String> {
        let text = read(path)?;
        let directives = Directives::read(&text)?;
        let mut run = Run {
            tests: self,
            directives: &directives,
            file: path.display().to_string(),
            reports: Vec::new(),
            output: String::new(),
            subjects: 0,
        };
        let (dumps, has_ir) = (find_plans(directives.input), Module::is_in(directives.input));
        if dumps.is_empty() && !has_ir {
            return Err("there is no plan and no IR function to test".into());
        }
        if has_ir {
            run.module(directives.input.parse().map_err(|error| format!("{error}"))?)?;
        }
        let source = directives
            .ir
            .map(|name| read(&path.with_file_name(name))?.parse::<Module>().map_err(|error| format!("{name}: {error}")))
            .transpose()?;
        let binder = source.as_ref().map(Binder::new);
        dumps.iter().try_for_each(|dump| run.dump(dump, binder.as_ref()))?;
        run.compare_diagnostics()?;
        let is_asked = directives.equivalence || !directives.passes.is_empty();
        if is_asked && run.subjects == 0 && directives.diagnostics.is_empty() && directives.skipped.is_empty() {
            return Err("there is no loop or plan for `equiv` or `passes` to work on, so nothing was checked".into());
        }
        let actual: Vec<_> = run.output.trim_end().lines().map(str::trim_end).collect();
        match &directives.output {
            Some(expected)
                if *expected == actual || (!self.bless && without_notes(expected) == without_notes(&actual)) =>
            {
                Ok(())
            }
            None if directives.passes.is_empty() || !self.bless => Ok(()),
            Some(expected) if !self.bless => {
                let (expected, actual) = (expected.join("\n") + "\n", actual.join("\n") + "\n");
                let diff = similar::TextDiff::from_lines(&expected, &actual);
                Err(format!(
                    "the output differs (`--bless` or `VPLANCK_BLESS=1` accepts it)\n{}",
                    diff.unified_diff().header("expected", "actual")
                ))
            }
            _ => {
                let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
                let lines: String =
                    actual.iter().map(|line| format!("{OUTPUT_PREFIX} {line}").trim_end().to_owned() + end).collect();
                let blessed = format!("{}{end}{end}{OUTPUT_HEADING}{end}{lines}", directives.input.trim_end());
                write_whole(path, blessed.as_bytes()).map_err(|error| format!("cannot write the file: {error}"))
            }
        }
    }
}

fn read(path: &Path) -> Result<String, String> {
    let text = std::fs::read_to_string(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Replaces the file at once, so that a failure leaves what was there.
pub(crate) fn write_whole(path: &Path, contents: &[u8]) -> std::io::Result<()> {
    // These lead to whatever a descriptor has open, which may be a log that is being added to.
    let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|place| path.starts_with(place));
    if is_descriptor {
        return std::fs::File::options().append(true).open(path)?.write_all(contents);
    }
    let (path, existing) = (std::fs::canonicalize(path).unwrap_or_else(|_| path.into()), std::fs::metadata(path).ok());
    // A device or a pipe cannot be replaced.
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return std::fs::write(path, contents);
    }
    let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut file =
        tempfile::Builder::new().prefix(".vplanck").make_in(folder, |path| std::fs::File::create_new(path))?;
    file.write_all(contents)?;
    existing.map_or(Ok(()), |existing| file.as_file().set_permissions(existing.permissions()))?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

struct Run<'a> {
    tests: &'a FileTests,
    directives: &'a Directives<'a>,
    file: String,
    reports: Vec<Report>,
    output: String,
    /// How many plans, loops and modules have been worked on.
    subjects: usize,
}

impl Run<'_> {
    fn passes(&self) -> Result<Vec<Arc<dyn Pass>>, String> {
        let find = |&name: &&str| {
            let own = self.tests.passes.iter().find(|pass| pass.name() == name).cloned();
            own.or_else(|| by_name(name, self.directives.uf.unwrap_or(2)))
                .ok_or_else(|| format!("there is no pass `{name}`"))
        };
        self.directives.passes.iter().map(find).collect()
    }

    fn dump(&mut self, dump: &Dump, binder: Option<&Binder>) -> Result<(), String> {
        let (line, function) = (dump.line(), dump.banner().function.as_deref());
        let (mut plan, mut doubt) = match dump.read() {
            Outcome::Plan(plan) => (Some(plan), None),
            Outcome::Partial(plan, reason) => (Some(plan), Some(reason)),
            Outcome::Skipped(reason) => (None, Some(reason)),
            Outcome::Unreadable(error) => return Err(error.to_string()),
        };
        let report = plan.as_mut().map(|plan| match binder {
            Some(binder) => binder.verify_with(&self.tests.verifier, plan, function),
            None => self.tests.verifier.verify(plan),
        });
        let is_valid = report.as_ref().is_none_or(Report::is_valid);
        self.reports.extend(report);
        match (doubt.take().filter(|_| is_valid), self.directives.skipped.contains(&line)) {
            (Some(_), true) => return Ok(()),
            (Some(reason), false) => return Err(format!("line {line}: the plan was skipped: {reason}")),
            (None, true) => return Err(format!("line {line}: the plan was expected to be skipped")),
            (None, false) => {}
        }
        let Some(mut plan) = plan.filter(|_| is_valid) else { return Ok(()) };
        self.subjects += 1;
        let mut pipeline =
            self.passes()?.into_iter().fold(Pipeline::new().verify_with(self.tests.verifier.clone()), Pipeline::then);

        if self.directives.equivalence {
            let source =
                binder.ok_or("`; equiv` needs `; ir: FILE`")?.find(&plan, function).map_err(|why| why.to_string())?;
            expect_match(source, &plan, self.directives.proof)?;
            let proof = self.directives.proof;
            pipeline = pipeline.observe(move |_, plan| expect_match(source, plan, proof));
        }
        for step in pipeline.run(&mut plan).map_err(|failure| failure.to_string())? {
            step.declined.iter().for_each(|reason| _ = writeln!(self.output, "; `{}` declined: {reason}", step.pass));
        }
        _ = writeln!(self.output, "{plan}");
        Ok(())
    }

    fn module(&mut self, mut module: Module) -> Result<(), String> {
        let check = |function| {
            if self.directives.denied.contains(&Rule::BLOCK_ORDER) {
                module.check_with_block_order(function)
            } else {
                module.check(function)
            }
        };
        self.reports.extend(module.functions().map(check).collect::<Vec<_>>());
        let ir_passes: Vec<_> = self.directives.passes.iter().map_while(|name| ir::Pass::by_name(name)).collect();
        if !ir_passes.is_empty() && ir_passes.len() == self.directives.passes.len() {
            ir_passes
                .into_iter()
                .try_for_each(|pass| module.run(pass).map(drop))
                .map_err(|report| report.render(&self.file, false))?;
            _ = write!(self.output, "{module}");
            self.subjects += 1;
            return Ok(());
        }
        let Directives { vf, uf, fold_tail, equivalence, .. } = *self.directives;
        let options = self
            .passes()?
            .into_iter()
            .fold(Options::new().vf(vf.unwrap_or(4)).uf(uf.unwrap_or(1)).fold_tail(fold_tail), Options::then);
        for source in module.functions().filter_map(|function| loops(&module, function).ok()).flatten() {
            let mut verdict = Ok(());
            let built = source.plan_observed(&options, |pass, plan| {
                let (report, blame) = (self.tests.verifier.verify(plan), |why| {
                    format!("after `{pass}` on the loop at line {}: {why}", source.line())
                });
                if verdict.is_ok() && !report.is_valid() {
                    verdict = Err(blame(report.to_string()));
                } else if verdict.is_ok() && equivalence {
                    verdict = expect_match(&source, plan, self.directives.proof).map_err(blame);
                }
            });
            verdict?;
            self.subjects += usize::from(built.is_ok());
            _ = writeln!(self.output, "{}", source.describe(&built, ""));
        }
        Ok(())
    }

    /// Errors must be exactly the expected ones. So must warnings, in a file that expects any.
    fn compare_diagnostics(&self) -> Result<(), String> {
        let mut missing = self.directives.diagnostics.clone();
        let minds_warnings = missing.iter().any(|expected| expected.1 == Severity::Warning);
        let mut problems = String::new();
        for mut report in self.reports.iter().cloned() {
            self.directives.denied.iter().for_each(|&rule| report.deny(rule));
            report.retain(|found| {
                let key = (found.line(), found.severity(), found.rule().id());
                missing.retain(|expected| *expected != key);
                !self.directives.diagnostics.contains(&key) && (minds_warnings || key.1 == Severity::Error)
            });
            problems += &report.render(&self.file, false);
        }
        if !problems.is_empty() {
            problems.insert_str(0, "these were not expected\n\n");
        }
        missing.iter().for_each(|(line, severity, rule)| {
            _ = writeln!(problems, "line {line}: expected the {} `{rule}`, and there was none", severity.as_str())
        });
        if problems.is_empty() { Ok(()) } else { Err(problems) }
    }
}

/// A later release may word an assumption, or a reason for stopping, better. A stored test must outlast that.
fn without_notes<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let stage = |line: &'a str| line.split_once(": ").filter(|_| line.starts_with("; stopped at `")).map(|it| it.0);
    lines.iter().filter(|line| !line.starts_with("; assumes that ")).map(|line| stage(line).unwrap_or(line)).collect()
}

fn expect_match(source: &crate::build::Loop, plan: &crate::Plan, needs_proof: bool) -> Result<(), String> {
    let comparer = Comparer::new(source);
    match if needs_proof { comparer.prove(crate::prove::Prover::new()) } else { comparer }.compare(plan) {
        Verdict::Equivalent { unproved: None, .. } | Verdict::Proved { .. } => Ok(()),
        verdict => Err(verdict.to_string()),
    }
}
