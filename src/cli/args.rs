//! The command line.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::audit::Plans;
use crate::build::{MAX_VF, Options, Stage};
use crate::diagnostic::Rule;
use crate::judge::Method;
use crate::plan::Vf;
use crate::run::Class;
use crate::transform::{self, BUILT_IN, MAX_UF};

const EXAMPLES: &str = "\
Examples:
  vplanck audit -- clang -O2 -c file.c   check what LLVM's vectorizer does to each loop
  vplanck hunt -o found -- clang -O2     look for miscompiles, and shrink them
  vplanck check loops.ll                 plan each loop, and verify it after each stage
  opt ... 2>&1 | vplanck check -         find the pass that broke one of LLVM's plans
  vplanck plan loops.ll --vf 8 --uf 2    print each loop's plan
  vplanck show opt.log -o plans.html     review a log pass by pass
  vplanck equiv loops.ll --fold-tail     run each plan beside its scalar loop

Exit status:
  0  something was checked, and nothing is wrong
  1  a rule is broken, a test failed, or code differs
  2  a usage error, unreadable input, or nothing to check
  3  some code is unchecked (audit, replay, equiv --strict)

A file named `-` is standard input.";

const CLASSES: &[(&str, Class)] = &[
    ("value", Class::Value),
    ("undefined", Class::Undefined),
    ("poison", Class::Poison),
    ("zero-sign", Class::ZeroSign),
];

/// For an enum of the library, which knows nothing of the command line.
fn one_of<T: Copy + Send + Sync>(named: &'static [(&'static str, T)]) -> impl TypedValueParser<Value = T> {
    let value = |name: String| named.iter().find(|it| it.0 == name).map(|it| it.1).ok_or("it is not a possible value");
    PossibleValuesParser::new(named.iter().map(|it| it.0)).try_map(value)
}

/// Builds, reads, verifies, runs and draws a loop vectorizer's plans
#[derive(Parser)]
#[command(name = "vplanck", version, after_help = EXAMPLES)]
pub(super) struct Cli {
    /// Explain each stage, binding, type and skip on standard error; twice for each function too, three times for the lowered code
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Run a compiler, and check all the vector code that it makes
    #[command(
        after_help = "Examples:\n  vplanck audit -- clang -O2 -c file.c\n  vplanck audit -- cargo build --release\n  vplanck audit --compile-commands build --baseline known.json --cache .vplanck\n  vplanck audit --lit llvm/test/Transforms/LoopVectorize --compiler build/bin/opt"
    )]
    Audit(Audit),
    /// Try random code on LLVM's vector passes, or on ours, and shrink what goes wrong
    #[command(
        after_help = "Examples:\n  vplanck hunt -o found -- clang -O2 -march=x86-64-v3\n  vplanck hunt -o found --passes slp-vectorizer,vector-combine -- opt\n  vplanck hunt -o found --seconds 60 -- opt -mtriple=aarch64 -mattr=+sve\n  vplanck hunt -o found"
    )]
    Hunt(Hunt),
    /// Say which findings of earlier hunts a compiler still has
    #[command(after_help = "Example:\n  vplanck replay docs/findings -- opt")]
    Replay(Replay),
    /// Verify plans, logs and lit tests; or verify IR and the plan of each of its loops
    #[command(after_help = "Examples:\n  vplanck check loops.ll\n  vplanck check opt.log --ir loops.ll --format json")]
    Check(Check),
    /// Print the plan of each loop in some IR
    #[command(after_help = format!("{}\nExample:\n  vplanck plan loops.ll --function saxpy --uf 2 --passes sink,cse", plan_passes()))]
    Plan(Plan),
    /// Run passes on plans or on IR, verifying after each
    #[command(after_help = format!("{}\n{IR_PASSES}\nExample:\n  vplanck opt loop.vplan --passes simplify,dce --print-after-all", plan_passes()))]
    Opt(Opt),
    /// Dump plans for review, as text, JSON, DOT, SVG or one HTML page
    #[command(
        after_help = "Examples:\n  vplanck show opt.log -o plans.html\n  vplanck show loops.ll --function sum_if -o plan.svg"
    )]
    Show(Show),
    /// Show what changed between two plans or logs, or from pass to pass in one log
    #[command(
        after_help = "Lines are marked - removed, + added, < moved from here, > moved to here.\n\nExamples:\n  vplanck diff before.log after.log\n  git diff | vplanck diff"
    )]
    Diff(Diff),
    /// Run plans, or vectorized IR, beside the scalar code
    #[command(
        after_help = "Examples:\n  vplanck equiv loops.ll --vf 8 --fold-tail\n  vplanck equiv loops.ll opt.log\n  vplanck equiv scalar.ll vectorized.ll"
    )]
    Equiv(Equiv),
    /// Print IR with each planned loop replaced by its plan's code
    #[command(
        after_help = "Examples:\n  vplanck emit loops.ll --vf 8 | clang -O1 -x ir -c -\n  vplanck emit loops.ll opt.log -o vector.ll"
    )]
    Emit(Emit),
    /// Run file tests
    #[command(after_help = "Example:\n  vplanck test plans --bless")]
    Test {
        /// Test files, or folders of `.vplan` and `.ll` files
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        /// Write each test's output into its file
        #[arg(long)]
        bless: bool,
    },
    /// Shrink IR or a plan while it stays interesting
    #[command(
        after_help = "Examples:\n  vplanck reduce crash.ll --test ./crashes.sh -o small.ll\n  vplanck reduce broken.vplan --rule phi-dominance\n  vplanck reduce loops.ll --equiv --uf 2 --passes sink,cse"
    )]
    Reduce(Reduce),
    /// List the rules, or explain one with a wrong and a right example
    Explain {
        /// A rule's id
        #[arg(value_parser = rule)]
        rule: Option<Rule>,
        /// Write all rules as the Markdown of `docs/reference/rules.md`
        #[arg(long, conflicts_with = "rule")]
        markdown: bool,
    },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

const IR_PASSES: &str = "Passes on IR:
  load-pre        remove loads whose value is known on all incoming edges, or on all but one
  sort-blocks     put each block before all that it dominates, with loops together
";

fn plan_passes() -> String {
    BUILT_IN.iter().fold("Passes on plans:\n".to_owned(), |text, (name, what)| text + &format!("  {name:<15} {what}\n"))
}

fn rule(id: &str) -> Result<Rule, String> {
    Rule::from_id(id).ok_or_else(|| "there is no such rule; `vplanck explain` lists them".into())
}

fn vf(text: &str) -> Result<Vf, String> {
    Vf::read(text)
        .filter(|vf| (1..=MAX_VF).contains(&vf.lanes))
        .ok_or_else(|| format!("a VF is a number from 1 to {MAX_VF}, or `vscale x` such a number"))
}

fn plan_pass(name: &str) -> Result<String, String> {
    transform::by_name(name, 1)
        .map(|_| name.to_owned())
        .ok_or_else(|| format!("there is no such pass on plans\n\n{}", plan_passes()))
}

fn any_pass(name: &str) -> Result<String, String> {
    crate::ir::Pass::by_name(name)
        .map_or_else(|| plan_pass(name).map_err(|help| format!("{help}\n{IR_PASSES}")), |_| Ok(name.into()))
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Format {
    Human,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
enum LastStage {
    Cfg,
    Regions,
    Vector,
}

/// How loops in IR are planned.
#[derive(Args)]
pub(super) struct Planning {
    /// Only this function
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
    /// Lanes in a vector: `8`, or `"vscale x 4"` for a scalable one
    #[arg(long, value_name = "N", default_value = "4", value_parser = vf)]
    pub vf: Vf,
    /// Vectors in one iteration
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_UF)))]
    uf: u32,
    /// Mask the last vector iteration, and run no scalar remainder
    #[arg(long)]
    fold_tail: bool,
    /// Passes to run after the stages; `vplanck opt --help` lists them
    #[arg(long, value_name = "P,...", value_delimiter = ',', value_parser = plan_pass)]
    passes: Vec<String>,
    /// Stop after this stage
    #[arg(long, value_enum, default_value = "vector")]
    stage: LastStage,
}

impl Planning {
    /// As with no flags but `--function`.
    pub fn of_function(function: Option<String>) -> Planning {
        Planning { function, vf: Vf::fixed(4), uf: 1, fold_tail: false, passes: Vec::new(), stage: LastStage::Vector }
    }

    pub fn last_stage(&self) -> Stage {
        match self.stage {
            LastStage::Cfg => Stage::Cfg,
            LastStage::Regions => Stage::Regions,
            LastStage::Vector => Stage::Vector,
        }
    }

    pub fn options(&self) -> Options {
        let options = Options::new().with_vf(self.vf).uf(self.uf).fold_tail(self.fold_tail).until(self.last_stage());
        self.passes.iter().filter_map(|name| transform::by_name(name, self.uf)).fold(options, Options::then)
    }

    pub fn selects(&self, function: Option<&str>) -> bool {
        self.function.as_deref().is_none_or(|wanted| Some(wanted.trim_start_matches('@')) == function)
    }
}

#[derive(Args)]
pub(super) struct Check {
    /// IR, plans, logs or lit tests; the content tells which
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The IR that the plans were made from, to check types and live-ins too
    #[arg(long, value_name = "F.ll")]
    pub ir: Option<PathBuf>,
    #[arg(long, value_enum, default_value = "human")]
    pub format: Format,
    /// Do not report this rule
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = rule)]
    pub allow: Vec<Rule>,
    /// Make this rule an error
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = rule)]
    pub deny: Vec<Rule>,
    /// Time the verifier on each plan, and give the best of several runs as `verify_ns`
    #[arg(long)]
    pub timings: bool,
    #[command(flatten)]
    pub planning: Planning,
}

#[derive(Args)]
pub(super) struct Plan {
    #[arg(value_name = "F.ll")]
    pub file: PathBuf,
    /// Print the plan after each stage and pass
    #[arg(long)]
    pub print_after_all: bool,
    #[command(flatten)]
    pub planning: Planning,
}

#[derive(Args)]
pub(super) struct Opt {
    /// Plans, a log, or IR
    pub file: PathBuf,
    /// The passes, in order. With none, the input is checked and printed back
    #[arg(long, value_name = "P,...", value_delimiter = ',', value_parser = any_pass)]
    pub passes: Vec<String>,
    /// The factor for `unroll`
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_UF)))]
    pub uf: u32,
    /// Print the result after each pass
    #[arg(long)]
    pub print_after_all: bool,
    /// Write to this file
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum ShowFormat {
    Text,
    Json,
    Dot,
    Svg,
    Html,
}

#[derive(Args)]
pub(super) struct Show {
    /// Plans, a log, a lit test, or IR
    pub file: PathBuf,
    /// Only this plan or loop: its `index` in `check --format json`
    #[arg(long, value_name = "N")]
    pub index: Option<usize>,
    /// [default: by the output's extension, or text]
    #[arg(long, value_enum)]
    pub format: Option<ShowFormat>,
    /// In text, note each phi operand's incoming block and each block's immediate dominator
    #[arg(long)]
    pub annotate: bool,
    /// In DOT and SVG, draw the dominator tree
    #[arg(long)]
    pub dominators: bool,
    /// On the page of a saved audit, try as hard for proofs as `audit --prove` does
    #[arg(long)]
    pub prove: bool,
    /// Write to this file
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub planning: Planning,
}

#[derive(Args)]
pub(super) struct Diff {
    /// A plan, a log, IR, or a unified diff of lit tests
    #[arg(default_value = "-")]
    pub a: PathBuf,
    /// What to compare it with. Without it, each pass is compared with the one before
    pub b: Option<PathBuf>,
    #[command(flatten)]
    pub planning: Planning,
}

#[derive(Args)]
pub(super) struct Equiv {
    #[arg(value_name = "F.ll")]
    pub file: PathBuf,
    /// Plans or a log for that IR, or the same IR after vectorizing. Without it, the file's own plans, or else ours
    #[arg(value_name = "PLANS|AFTER.ll")]
    pub plans: Option<PathBuf>,
    #[arg(long, value_enum, default_value = "human")]
    pub format: Format,
    /// Exit with 3 if a loop is left unchecked
    #[arg(long)]
    pub strict: bool,
    #[command(flatten)]
    pub comparing: Comparing,
    #[command(flatten)]
    pub planning: Planning,
}

/// How vector code is compared with scalar code.
#[derive(Args)]
pub(super) struct Comparing {
    /// Draw other inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Let float reductions be reordered, as LLVM does under `-force-vector-width`
    #[arg(long)]
    reorder_floats: bool,
    /// Show a difference of this class, and do not fail for it
    #[arg(long, value_name = "CLASS", value_delimiter = ',', value_parser = one_of(CLASSES))]
    pub allow: Vec<Class>,
    /// Try harder for a proof, and test proved code as much as any other
    #[arg(long)]
    pub prove: bool,
    /// Only test the loops, and try no proof
    #[arg(long, conflicts_with_all = ["prove", "solver", "prove_timeout"])]
    no_prove: bool,
    /// An SMT solver with its arguments, which reads SMT-LIB on standard input [default: z3]
    #[arg(long, value_name = "COMMAND", value_parser = words)]
    solver: Option<Words>,
    /// The last stop for one proof. More than the default also gives it more work
    #[arg(long, value_name = "SECONDS", default_value_t = crate::prove::TIME_LIMIT_SECONDS)]
    prove_timeout: u64,
    /// For the prover's own tests
    #[arg(long, hide = true, requires = "prove")]
    skip_testing: bool,
}

#[derive(Clone)]
struct Words(Vec<String>);

fn words(command: &str) -> Result<Words, String> {
    let words = shlex::split(command).filter(|words| !words.is_empty()).ok_or("this is no command")?;
    which::which(&words[0]).map(|_| Words(words)).map_err(|error| error.to_string())
}

impl Comparing {
    pub fn method(&self) -> Method {
        let mut prover = crate::prove::Prover::new().time_limit(std::time::Duration::from_secs(self.prove_timeout));
        if let Some(Words(command)) = &self.solver {
            prover = prover.solver(command);
        }
        prover.is_quick = !self.prove;
        Method {
            seed: self.seed,
            reorders_floats: self.reorder_floats,
            prover: (!self.no_prove).then_some(prover.skip_testing(self.skip_testing)),
            ..Method::default()
        }
    }
}

#[derive(Args)]
pub(super) struct Emit {
    #[arg(value_name = "F.ll")]
    pub file: PathBuf,
    /// Plans or a log for that IR, of which each loop's last is taken. Without them, each loop's plan is built
    pub plans: Option<PathBuf>,
    /// Write to this file
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub planning: Planning,
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("interest").required(true).args(["test", "rule", "equiv"]))]
pub(super) struct Reduce {
    /// IR, or text with a plan in it. It is never changed
    pub file: PathBuf,
    /// A program that gets the candidate's path last, and exits with 0 if it is interesting
    #[arg(long, value_name = "CMD")]
    pub test: Option<PathBuf>,
    /// An argument for the test, before the path
    #[arg(long, value_name = "A", allow_hyphen_values = true, requires = "test")]
    pub test_arg: Vec<std::ffi::OsString>,
    /// Shrink while this rule is broken
    #[arg(long, value_parser = rule)]
    pub rule: Option<Rule>,
    /// Shrink IR, and the flags below, while a loop's plan differs from it or is invalid
    #[arg(long)]
    pub equiv: bool,
    /// Where the best result so far is kept [default: reduced.ll or reduced.vplan]
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Only these reductions
    #[arg(long, value_name = "P,...", value_delimiter = ',', value_parser = clap::builder::PossibleValuesParser::new(crate::reduce::pass_names()))]
    pub delta_passes: Vec<String>,
    /// Stop if a reduction makes a fault that the input did not have, rather than drop that candidate
    #[arg(long)]
    pub abort_on_invalid_reduction: bool,
    /// A test that runs longer than this is killed, and its candidate is not interesting
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    pub timeout: u32,
    #[command(flatten, next_help_heading = "With --equiv")]
    pub planning: Planning,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum AuditFormat {
    Human,
    Json,
    Sarif,
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("subject").required(true))]
pub(super) struct Audit {
    /// The command: `clang`, `clang++`, `flang`, `ld.lld`, `opt`, `rustc` or `cargo`, with its arguments
    #[arg(last = true, value_name = "COMPILER ARG", group = "subject")]
    pub command: Vec<String>,
    /// Audit each entry of this `compile_commands.json`
    #[arg(long, value_name = "FILE", group = "subject")]
    pub compile_commands: Option<PathBuf>,
    /// Audit each RUN line of these tests, or folders, that runs one of the passes
    #[arg(long, value_name = "PATH", num_args = 1.., group = "subject")]
    pub lit: Vec<PathBuf>,
    /// Run this in place of the compiler that a database or a RUN line names
    #[arg(long, value_name = "PROGRAM")]
    pub compiler: Option<PathBuf>,
    /// Fail only on what is worse than in this JSON of an earlier audit
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Audit again only the units that have changed
    #[arg(long, value_name = "DIR")]
    pub cache: Option<PathBuf>,
    /// In a project, list the loops that were left scalar
    #[arg(long)]
    pub list_scalar: bool,
    /// Only this function, by its name in the source or its symbol; may be repeated
    #[arg(long, value_name = "NAME")]
    pub function: Vec<String>,
    /// The passes to audit, by `opt`'s names: any on functions or loops
    #[arg(long, value_name = "P,...", value_delimiter = ',', default_values = crate::audit::passes::DEFAULT.map(|pass| pass.name))]
    pub passes: Vec<String>,
    /// Which loops' plans are captured and verified: those of all, or only of those that are not shown right
    #[arg(long, default_value = "all", value_parser = one_of(&[("all", Plans::All), ("suspects", Plans::Suspects)]))]
    pub plans: Plans,
    #[arg(long, value_enum, default_value = "human")]
    pub format: AuditFormat,
    /// Keep all that was captured in this file, which `check`, `equiv`, `show` and `diff` read
    #[arg(long, value_name = "LOG")]
    pub save: Option<PathBuf>,
    /// Write the review page to this file
    #[arg(long, value_name = "PAGE")]
    pub html: Option<PathBuf>,
    /// Shrink each wrong loop or function to a regression test in this folder, with the `opt` beside the compiler
    #[arg(long, value_name = "DIR")]
    pub reduce: Option<PathBuf>,
    /// Stop a run of the compiler after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    pub timeout: u64,
    #[command(flatten)]
    pub comparing: Comparing,
}

#[derive(Args)]
pub(super) struct Replay {
    /// Findings, or folders of them
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// `opt` and flags for every run, or a clang that has its `opt` beside it
    #[arg(last = true, required = true, value_name = "COMPILER")]
    pub command: Vec<String>,
    #[arg(long, value_enum, default_value = "human")]
    pub format: Format,
}

#[derive(Args)]
pub(super) struct Hunt {
    /// `clang` with its flags, for that whole pipeline; or `opt` with those that are not to be varied. Without it, our own passes are hunted
    #[arg(last = true, value_name = "COMPILER ARG")]
    pub command: Vec<String>,
    /// The passes to hunt, by `opt`'s names. By default `loop-vectorize`, and in a pipeline all three vector passes
    #[arg(long, value_name = "P,...", value_delimiter = ',', requires = "command")]
    pub passes: Vec<String>,
    /// The folder for the findings
    #[arg(short, long, value_name = "DIR")]
    pub output: PathBuf,
    /// Try and vary only the functions of these IR files, lit tests, saved audit logs, or folders of them
    #[arg(long, value_name = "PATH", num_args = 1..)]
    pub from: Vec<PathBuf>,
    /// Start no more functions after this long. What is being shrunk gets 15 seconds more
    #[arg(long, value_name = "N", default_value_t = 240)]
    pub seconds: u64,
    /// Stop after this many functions, if that comes first
    #[arg(long, value_name = "N")]
    pub loops: Option<u64>,
    /// The same seed gives the same functions, flags and findings, in the same order
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    #[arg(long, value_enum, default_value = "human")]
    pub format: Format,
}
