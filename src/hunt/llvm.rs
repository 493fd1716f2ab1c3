//! LLVM's vectorizer, by way of `opt`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::finding::{command_line, features};
use super::witness::Witness;
use super::{Batch, Cause, Finding, Quarry, Suspect, Tally, batch_module};
use crate::audit::{Audited, Compilation, Family, Job, Options, Plans, UserCommand, log};
use crate::child::{self, Failure};
use crate::ir::Module;
use crate::judge::{Evidence, FunctionPair, Method, first_difference};
use crate::lower::Skip;
use crate::reduce::{Case, Setup, Symptom};
use crate::text::Diff;

const LIMIT: Duration = Duration::from_secs(30);
const USAGE: &str = "`hunt` takes `opt` and its flags, with no file: `vplanck hunt -o found -- opt`";
const VECTORIZE: &str = "-passes=loop-vectorize";

/// One of each row is drawn. An empty one leaves the choice to LLVM, and one that this `opt` lacks is left out.
const CHOICES: &[&[&str]] = &[
    &[
        "",
        "",
        "",
        "-mtriple=x86_64-linux-gnu",
        "-mtriple=x86_64-linux-gnu -mattr=+avx2",
        "-mtriple=x86_64-linux-gnu -mattr=+avx512f,+avx512bw,+avx512vl",
        "-mtriple=aarch64-linux-gnu -mattr=+dotprod",
        "-mtriple=aarch64-linux-gnu -mattr=+sve2",
        "-mtriple=riscv64-linux-gnu -mattr=+v",
    ],
    &[
        "",
        "-force-vector-width=2",
        "-force-vector-width=2",
        "-force-vector-width=4",
        "-force-vector-width=4",
        "-force-vector-width=8",
        "-force-vector-width=16",
        "-force-vector-width=1",
    ],
    &[
        "",
        "",
        "-force-vector-interleave=1",
        "-force-vector-interleave=2",
        "-force-vector-interleave=2",
        "-force-vector-interleave=3",
    ],
    &[
        "",
        "",
        "",
        "-prefer-predicate-over-epilogue=predicate-else-scalar-epilogue",
        "-prefer-predicate-over-epilogue=predicate-else-scalar-epilogue",
        "-tail-folding-policy=prefer-fold-tail",
        "-epilogue-vectorization-force-VF=2",
    ],
    &[
        "",
        "-enable-interleaved-mem-accesses",
        "-enable-interleaved-mem-accesses -enable-masked-interleaved-mem-accesses",
    ],
    &[
        "",
        "",
        "",
        "",
        "-prefer-inloop-reductions",
        "-vectorizer-maximize-bandwidth",
        "-force-widen-divrem-via-safe-divisor",
    ],
];

/// `opt` with its flags.
#[derive(Clone)]
pub(crate) struct Opt {
    program: PathBuf,
    flags: Vec<String>,
    /// What the hunt may add to those.
    choices: Vec<Vec<&'static str>>,
    /// Lines for a finding, on the compiler and its command.
    origin: Vec<String>,
}

/// `clang-22` has `opt-22` beside it, and that has `lli-22`.
fn sibling(program: &Path, tool: &str) -> PathBuf {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let version =
        name.rsplit_once('-').map(|it| it.1).filter(|it| it.starts_with(|first: char| first.is_ascii_digit()));
    program.with_file_name(version.map_or(tool.into(), |version| format!("{tool}-{version}")))
}

fn name_of(flag: &str) -> &str {
    flag.trim_start_matches('-').split('=').next().unwrap_or_default()
}

fn job_of(words: Vec<String>) -> Result<Job, String> {
    let directory = std::env::current_dir().map_err(|error| error.to_string())?;
    match (UserCommand { words, directory, ..UserCommand::default() }).jobs().pop() {
        Some(Job::Refused(origin)) => Err(origin.failure.or(origin.unchecked).unwrap_or_default()),
        job => job.ok_or_else(|| USAGE.into()),
    }
}

impl Opt {
    /// The user's flags go to every run, and what they settle is not varied.
    pub fn for_hunt(words: &[String]) -> Result<Opt, String> {
        let compilation = match job_of(words.to_vec())? {
            Job::Compile(it) if it.compiler.family == Family::Opt && it.source.is_none() => it,
            _ => return Err(USAGE.into()),
        };
        let origin = vec![format!("Compiler: {}", compilation.compiler.version)];
        let mut opt =
            Opt { program: compilation.compiler.program, flags: compilation.arguments, choices: Vec::new(), origin };
        opt.flags.retain(|flag| flag != "-S");
        if !opt.flags.iter().any(|flag| ["passes", "p"].contains(&name_of(flag))) {
            opt.flags.insert(0, VECTORIZE.into());
        }
        opt.vectorized("").map_err(|why| format!("`{}` does not run: {why}", words.join(" ")))?;
        let is_settled =
            |choice: &str| choice.split(' ').any(|it| opt.flags.iter().any(|own| name_of(own) == name_of(it)));
        let is_known = |choice: &&str| choice.is_empty() || opt.with(choice.split(' ')).vectorized("").is_ok();
        let rows = CHOICES.iter().filter(|row| !row.iter().any(|choice| is_settled(choice)));
        opt.choices = rows.map(|row| row.iter().copied().filter(is_known).collect()).collect();
        Ok(opt)
    }

    /// The `opt` that does to a function what the vectorizer of this compiler did.
    pub fn beside(compilation: &Compilation) -> Result<Opt, String> {
        let mut flags = vec![VECTORIZE.to_owned()];
        let mut arguments = compilation.flags_for_llvm().into_iter();
        while let Some(argument) = arguments.next() {
            let is_pipeline = ["passes", "p", "S", "O1", "O2", "O3", "Os", "Oz"].contains(&name_of(&argument));
            if matches!(argument.as_str(), "-passes" | "--passes" | "-p") {
                arguments.next();
            } else if !is_pipeline && argument != "-" && Some(&argument) != compilation.source.as_ref() {
                flags.push(argument);
            }
        }
        let compiler = &compilation.compiler;
        let release = compiler.llvm.map_or_else(|| "its release".into(), |major| major.to_string());
        let candidates = [
            compiler.program.clone(),
            sibling(&compiler.program, "opt"),
            format!("opt-{release}").into(),
            "opt".into(),
        ];
        let is_own = |program: &PathBuf| {
            let found = job_of(vec![program.display().to_string()]);
            matches!(found, Ok(Job::Compile(it)) if it.compiler.family == Family::Opt && it.compiler.llvm == compiler.llvm)
        };
        let program = candidates
            .into_iter()
            .find(is_own)
            .ok_or_else(|| format!("there is no `opt` of LLVM {release}, which the compiler has; put one on PATH"))?;
        let origin = vec![
            format!("Compiler: {}", compiler.version),
            format!("Command: {}", command_line(&compilation.user.words)),
        ];
        Ok(Opt { program, flags, choices: Vec::new(), origin })
    }

    /// Shrinks a function that an audit has found wrong.
    pub fn reduce(self, ir: &str, symptom: Symptom) -> Result<Finding, String> {
        if !self.shows(ir, &symptom) {
            let why = self.vectorized(ir).err().unwrap_or("the fault does not show".into());
            return Err(format!("with `{} {}`, {why}", self.program.display(), self.flags.join(" ")));
        }
        let mut case = Case { ir: ir.to_owned(), setup: self, symptom };
        case.shrink(&child::is_interrupted);
        Ok(case.setup.examine(&case))
    }

    fn with<'a>(&self, more: impl IntoIterator<Item = &'a str>) -> Opt {
        let more = more.into_iter().filter(|flag| !flag.is_empty()).map(String::from);
        Opt {
            program: self.program.clone(),
            flags: self.flags.iter().cloned().chain(more).collect(),
            choices: Vec::new(),
            origin: self.origin.clone(),
        }
    }

    fn method(&self) -> Method {
        Method {
            reorders_floats: crate::text::forces_width(self.flags.iter().map(String::as_str)),
            inputs: 150,
            steps: 1_000_000,
            ..Method::default()
        }
    }

    fn run(&self, ir: &str) -> Result<child::Ran, Failure> {
        let cannot_write = |error| Failure::CannotRun(self.program.display().to_string(), error);
        let file = tempfile::NamedTempFile::new().map_err(cannot_write)?;
        std::fs::write(&file, ir).map_err(cannot_write)?;
        let mut command = Command::new(&self.program);
        // Naming a crash's frames takes seconds.
        command
            .args(&self.flags)
            .arg("-S")
            .arg(file.path())
            .stdin(Stdio::null())
            .env("LLVM_DISABLE_SYMBOLIZATION", "1");
        child::output(&mut command, LIMIT)
    }

    fn vectorized(&self, ir: &str) -> Result<String, String> {
        let ran = self.run(ir).map_err(|why| why.to_string())?;
        if ran.status.success() { Ok(ran.output) } else { Err(ran.errors.lines().next().unwrap_or_default().into()) }
    }

    /// How it ends, if it crashes or hangs, and the first thing that it says.
    fn crash(&self, ir: &str) -> Option<(String, String)> {
        match self.run(ir) {
            Ok(ran) => {
                let first = ran.errors.lines().next().filter(|line| !line.starts_with("PLEASE")).unwrap_or_default();
                Some((crate::audit::crash(ran.status, &ran.errors)?, first.into()))
            }
            Err(Failure::TimedOut(_, seconds)) => Some((format!("it does not end in {seconds} s"), String::new())),
            Err(_) => None,
        }
    }

    /// Compares each loop's IR, and gives the seeds that are worth a whole audit: those that differ, and a few others
    /// for the sake of their plans, which take ten times as long to get.
    fn screen(&self, seeds: &[u64], after: &str, tally: &mut Tally) -> Result<Vec<u64>, String> {
        const SAMPLE: usize = 3;
        let read =
            |ir: &str| ir.parse::<Module>().map_err(|error| format!("the IR of a batch cannot be read: {error}"));
        let (before, after, mut chosen) = (read(&batch_module(seeds))?, read(after)?, Vec::new());
        for (old, &seed) in before.functions().zip(seeds) {
            let Some(new) = after.function(old.name()).filter(|new| after.check(new).is_valid()) else { continue };
            let pair = FunctionPair::new((&before, old), (&after, new));
            for source in pair.loops.iter().filter(|source| pair.is_changed(source)) {
                let evidence = pair.judge_loop(&self.method().quick(), source);
                tally.vectorized += 1;
                tally.unchecked += usize::from(evidence.is_unchecked());
                chosen.extend((evidence.is_different() || tally.vectorized <= SAMPLE).then_some(seed));
            }
        }
        Ok(chosen)
    }

    fn audit(&self, ir: &str, method: &Method) -> Result<(log::Unit, Vec<Audited>), String> {
        let words: Vec<_> = [self.program.display().to_string()].into_iter().chain(self.flags.clone()).collect();
        let options = Options {
            limit: LIMIT,
            functions: Vec::new(),
            plans: Plans::All,
            is_for_review: true,
            method: method.clone(),
            input: Some(ir.into()),
        };
        let audited = crate::audit::audit(&job_of(words)?, &options);
        audited.unit.origin.failure.clone().map_or(Ok((audited.unit, audited.loops)), Err)
    }
}

/// What is wrong with an audited loop.
pub(crate) fn symptom_of(audited: &Audited) -> Option<Symptom> {
    match audited.evidence.as_ref()? {
        Evidence::Counterexample(_) => Some(Symptom::Different(crate::interpret::Visibility::All)),
        Evidence::None(Skip::Invalid(_)) => audited.faults.errors().next().map(|it| Symptom::Invalid(it.rule().id())),
        _ => None,
    }
}

fn cause_of(unit: &log::Unit, audited: &Audited, symptom: &Symptom) -> Cause {
    let own = unit.dumps.iter().filter(|dump| dump.banner().function == audited.remarks.function);
    let last = own.rev().find_map(|dump| dump.plan().ok()).filter(|_| !matches!(symptom, Symptom::Invalid(_)));
    Cause::new(
        symptom,
        audited.blame.as_ref().and_then(|it| it.pass.clone()),
        last.as_ref().map(features).unwrap_or_default(),
    )
}

impl Setup for Opt {
    fn simpler(&self) -> Vec<Opt> {
        let without = |names: &[&str]| {
            let mut simpler = self.with([]);
            simpler.flags.retain(|flag| !names.contains(&name_of(flag)));
            simpler
        };
        // A flag whose value stands apart from it cannot go alone.
        let is_whole = |&(index, flag): &(usize, &String)| {
            flag.starts_with('-') && self.flags.get(index + 1).is_none_or(|next| next.starts_with('-'))
        };
        let names = self.flags.iter().enumerate().filter(is_whole).map(|(_, flag)| name_of(flag));
        let names: Vec<_> = names.filter(|name| !["passes", "p"].contains(name)).collect();
        let mut all = Vec::new();
        // Without a target, the finding runs on any machine.
        if names.contains(&"mtriple") {
            all.push(without(&["mtriple", "mattr"]));
            let plain = without(&["mtriple", "mattr", "force-vector-width", "force-vector-interleave"]);
            all.extend(
                ["-force-vector-interleave=1", "-force-vector-interleave=2"]
                    .map(|uf| plain.with(["-force-vector-width=4", uf])),
            );
        }
        all.extend(names.iter().filter(|&&name| name != "mtriple").map(|&name| without(&[name])));
        for name in ["force-vector-width", "force-vector-interleave"] {
            let number = self
                .flags
                .iter()
                .find(|it| name_of(it) == name)
                .and_then(|it| it.rsplit('=').next()?.parse::<u32>().ok());
            let smaller = [2, 4].into_iter().filter(|&smaller| Some(smaller) < number);
            all.extend(smaller.map(|smaller| without(&[name]).with([&*format!("-{name}={smaller}")])));
        }
        all
    }

    fn shows(&self, ir: &str, symptom: &Symptom) -> bool {
        let has_loop = ir.parse::<Module>().is_ok_and(|module| {
            module
                .functions()
                .any(|function| crate::build::loops(&module, function).is_ok_and(|loops| !loops.is_empty()))
        });
        match symptom {
            _ if !has_loop => false,
            Symptom::Crash => self.crash(ir).is_some(),
            Symptom::Invalid(_) => self
                .audit(ir, &self.method().quick())
                .is_ok_and(|(_, all)| all.iter().any(|it| symptom_of(it).as_ref() == Some(symptom))),
            &Symptom::Different(visibility) => {
                let method = Method { visibility, ..self.method() };
                self.vectorized(ir).is_ok_and(|after| first_difference(ir, &after, &method).is_some())
            }
        }
    }
}

impl Quarry for Opt {
    type Setup = Opt;

    fn try_batch(&self, seeds: &[u64], rng: &mut fastrand::Rng) -> Result<Batch<Opt>, String> {
        let chosen: Vec<_> = self.choices.iter().filter_map(|row| rng.choice(row)).collect();
        let mut opt = self.with(chosen.iter().flat_map(|choice| choice.split(' ')));
        // With no target to ask, LLVM would take no vectors.
        if !opt.flags.iter().any(|flag| ["mtriple", "force-vector-width"].contains(&name_of(flag))) {
            opt = opt.with(["-force-vector-width=4"]);
        }
        let mut batch = Batch { tally: Tally { loops: seeds.len(), ..Tally::default() }, suspects: Vec::new() };
        let mut seeds = seeds.to_vec();
        let mut after = opt.vectorized(&batch_module(&seeds));
        if after.is_err() {
            seeds.retain(|&seed| {
                let Some((how, first)) = opt.crash(&crate::testing::random_loop(seed)) else { return true };
                let cause = Cause::new(&Symptom::Crash, Some(format!("{how} {first}")), Default::default());
                batch.suspects.push(Suspect::new(seed, opt.clone(), Symptom::Crash, cause));
                false
            });
            after = opt.vectorized(&batch_module(&seeds));
        }
        let seeds = opt.screen(&seeds, &after?, &mut batch.tally)?;
        let (unit, all) =
            if seeds.is_empty() { Default::default() } else { opt.audit(&batch_module(&seeds), &opt.method())? };
        for audited in &all {
            let position =
                audited.remarks.function.as_ref().and_then(|name| name.strip_prefix('f')?.parse::<usize>().ok());
            if let Some((symptom, &seed)) = symptom_of(audited).zip(position.and_then(|position| seeds.get(position))) {
                let cause = cause_of(&unit, audited, &symptom);
                batch.suspects.push(Suspect::new(seed, opt.clone(), symptom, cause));
            }
        }
        batch.tally.wrong = batch.suspects.len();
        Ok(batch)
    }

    fn examine(&self, Case { ir, setup, symptom }: &Case<Opt>) -> Finding {
        let witness = match symptom {
            &Symptom::Different(visibility) => {
                Witness::find(ir, &Method { visibility, ..setup.method() }, &sibling(&setup.program, "lli"), |ir| {
                    setup.vectorized(ir).ok()
                })
            }
            _ => Witness::none("there is no code to run"),
        };
        let (flags, reorders) =
            (command_line(&setup.flags), if setup.method().reorders_floats { " --reorder-floats" } else { "" });
        let mut finding = Finding {
            cause: Cause::new(symptom, None, Default::default()),
            ir: ir.clone(),
            main: witness.main,
            flags: setup.flags.clone(),
            origin: setup.origin.clone(),
            vectorize: format!("opt {flags} -S %s"),
            check: match symptom {
                Symptom::Crash => format!("opt {flags} -disable-output %s"),
                Symptom::Invalid(_) => format!("vplanck audit -- opt {flags} %s"),
                _ => format!("opt {flags} -S %s | vplanck equiv %s -{reorders}"),
            },
            pass: None,
            blame: "it cannot be named".into(),
            diff: String::new(),
            fault: String::new(),
            example: witness.example,
            cpu: witness.cpu,
            seed: None,
        };
        // A plan that is wrong but seems right would put the blame on a later pass.
        let audit =
            setup.audit(ir, &Method { reorders_floats: setup.method().reorders_floats, ..Method::default() }).ok();
        if let Some((how, first)) = setup.crash(ir) {
            let last = audit.as_ref().and_then(|(unit, _)| unit.dumps.last()).map(|dump| dump.banner().when());
            finding.blame = last
                .as_ref()
                .map_or(finding.blame, |last| format!("what ran after the last plan, which is the one {last}"));
            finding.cause.place = Some(format!("{how} {first} {}", last.unwrap_or_default()));
            finding.fault = format!("the compiler crashed: {how}\n{first}");
        } else if let Some((unit, all)) = &audit
            && let Some(audited) = all.iter().find(|it| symptom_of(it).is_some())
        {
            finding.cause = cause_of(unit, audited, symptom).of_shrunk(ir, audited.blame.as_ref());
            finding.fault = audited.faults.to_string();
            if let Some(Evidence::Counterexample(found)) = &audited.evidence {
                finding.example.get_or_insert(found.example.clone());
            }
            if let Some(blame) = &audited.blame {
                let plan = |dump: &Option<crate::text::Dump>| dump.as_ref()?.plan().ok();
                let plans = plan(&blame.last_right).zip(plan(&blame.first_wrong));
                finding.diff = plans.map_or_else(String::new, |(right, wrong)| Diff::new(&right, &wrong).to_string());
                (finding.pass, finding.blame) = (blame.pass.clone(), blame.words.clone().unwrap_or(finding.blame));
            }
        }
        finding.fault = finding.example.as_ref().map_or(finding.fault, ToString::to_string);
        finding
    }
}
