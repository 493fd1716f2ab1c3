//! Hunts our own verdicts: on LLVM's vector code as it is, and after small random edits.
//!
//! A proof is held against the interpreter and against a CPU, and a counterexample against a CPU.

use std::fmt::Write;

use fastrand::Rng;
use rayon::prelude::*;

use super::comparison::evidence;
use super::cpu::{Cpu, Runner};
use super::link::{link, suffix};
use super::optimizer::Optimizer;
use super::vary::varied;
use super::vectorizer::Vectorizer;
use super::witness::Witness;
use crate::audit::Entities;
use crate::audit::passes::DEFAULT;
use crate::interpret::{Visibility, interpret};
use crate::ir::{Module, Opcode, Type};
use crate::judge::{Evidence, Method};
use crate::prove::Prover;
use crate::reduce::Symptom;

const FUNCTIONS_OF_BATCH: usize = 24;
const EDITS_OF_FUNCTION: usize = 4;
/// Of each array, the bytes that are random and are summed. Its pointer starts a third of the way in.
const SUMMED_BYTES: usize = 3072;

#[derive(Debug, Default)]
struct Tally {
    unedited: usize,
    unedited_proved: usize,
    unedited_different: usize,
    edits: usize,
    edits_proved: usize,
    proofs_run_on_cpu: usize,
}

/// `@sum` calls the function on random arrays, and sums its result and those. `None` if a CPU may rightly give another sum.
fn driver(ir: &str, rng: &mut Rng) -> Option<String> {
    let module: Module = ir.parse().ok()?;
    let function = module.functions().next()?;
    let is_open =
        ["float", "double", "freeze", "undef ", "vscale", "@llvm.vp.", "@llvm.experimental", "declare void @"];
    if is_open.iter().any(|word| ir.contains(word)) || !function.result.is_int() {
        return None;
    }
    // A load of an `i3` is defined only on a byte that a store of one may have left.
    let mut loads = function.inst_ids().map(|id| &function[id]).filter(|inst| inst.opcode == Opcode::Load);
    let loads_part_of_byte = loads.any(|inst| matches!(inst.ty, Type::Int(bits) if bits < 8));
    let (mut text, mut arguments, mut sums) = (String::new(), Vec::new(), String::new());
    for (number, parameter) in function.parameters.iter().enumerate() {
        let mut summed = "0".to_owned();
        if parameter.ty.is_ptr() {
            let most = rng.choice([3, 16, 255]).map(|most| if loads_part_of_byte { 1 } else { most })?;
            let bytes: String = (0..SUMMED_BYTES).map(|_| format!("\\{:02X}", rng.u8(..=most))).collect();
            let (own, rest) = (format!("[{SUMMED_BYTES} x i8]"), "[40960 x i8]");
            _ = writeln!(
                text,
                "@array{number} = global {{ {own}, {rest} }} {{ {own} c\"{bytes}\", {rest} zeroinitializer }}, align 16"
            );
            arguments.push(format!("ptr getelementptr (i8, ptr @array{number}, i64 {})", SUMMED_BYTES / 3));
            _ = writeln!(sums, "  %of{number} = call i64 @sum.array(ptr @array{number})");
            summed = format!("%of{number}");
        } else {
            arguments.push(format!("{} {}", parameter.ty, rng.i32(-2..70)));
        }
        _ = writeln!(sums, "  %sum{} = xor i64 %sum{number}, {summed}", number + 1);
    }
    let (ty, name, count) = (&function.result, function.name(), arguments.len());
    let widen = if *ty == Type::I64 { "bitcast" } else { "zext" };
    Some(format!(
        "{text}define i64 @sum() {{\n  %result = call {ty} @{name}({})\n  %sum0 = {widen} {ty} %result to i64\n{sums}  ret i64 %sum{count}\n}}\n\
         define i64 @sum.array(ptr %p) {{\nentry:\n  br label %loop\nloop:\n  %i = phi i64 [ 0, %entry ], [ %j, %loop ]\n  \
         %s = phi i64 [ 0, %entry ], [ %t, %loop ]\n  %at = getelementptr i8, ptr %p, i64 %i\n  %x = load i64, ptr %at\n  \
         %m = mul i64 %s, 31\n  %t = add i64 %m, %x\n  %j = add i64 %i, 8\n  %done = icmp eq i64 %j, {SUMMED_BYTES}\n  \
         br i1 %done, label %exit, label %loop\nexit:\n  ret i64 %t\n}}\n",
        arguments.join(", ")
    ))
}

struct Batch {
    opt: Optimizer,
    rng: Rng,
    tally: Tally,
    /// Each with its two modules.
    complaints: Vec<String>,
}

impl Batch {
    fn judge(&self, before: &str, after: &str, method: &Method) -> Option<Evidence> {
        let (before, after): (Module, Module) = (before.parse().ok()?, after.parse().ok()?);
        let (old, new) = (before.functions().next()?, after.functions().next()?);
        after.check(new).is_valid().then(|| evidence(self.opt.subject, (&before, old), (&after, new), method))?
    }

    /// Whether a CPU gives the target the sum that the source has in the interpreter, if that has one.
    fn cpu_agrees(&mut self, before: &str, after: &str) -> Option<bool> {
        let driver = driver(before, &mut self.rng).filter(|_| driver(after, &mut self.rng.clone()).is_some())?;
        let wanted = interpret(&format!("{before}\n{driver}").parse().ok()?, "sum", &[], 1_000_000).ok()??;
        let main = format!(
            "{driver}define i32 @main() {{\n  %sum = call i64 @sum()\n  %wrong = icmp ne i64 %sum, {}\n  \
             %status = zext i1 %wrong to i32\n  ret i32 %status\n}}\n",
            wanted as i64
        );
        Runner::find(&self.opt.tools(), None, "").ok()?.succeeds(&format!("{after}\n{main}")).ok()
    }

    /// Gives the verdict of the prover alone.
    fn try_pair(&mut self, before: &str, after: &str) -> Option<Evidence> {
        let prover = Some(Prover::quick().skip_testing(true));
        let verdict = self.judge(before, after, &Method { prover, only_runs: false, ..self.opt.method() })?;
        if !verdict.is_proved() {
            return Some(verdict);
        }
        let testing = Method { seed: self.rng.u64(..), inputs: 400, only_runs: true, ..self.opt.method() };
        let on_cpu = self.cpu_agrees(before, after);
        self.tally.proofs_run_on_cpu += usize::from(on_cpu.is_some());
        let complaint = match self.judge(before, after, &testing) {
            Some(Evidence::Counterexample(found)) => found.example.to_string(),
            _ if on_cpu == Some(false) => "a CPU gives another result".into(),
            _ => return Some(verdict),
        };
        self.complaints.push(format!("proved, but {complaint}\n; source\n{before}\n; target\n{after}"));
        Some(verdict)
    }

    fn try_function(&mut self, before: &str, after: &str) {
        let Some(verdict) = self.try_pair(before, after) else { return };
        self.tally.unedited += 1;
        self.tally.unedited_proved += usize::from(verdict.is_proved());
        if !verdict.is_proved() && self.judge(before, after, &self.opt.method()).is_some_and(|it| it.is_different()) {
            self.tally.unedited_different += 1;
            let symptom = Symptom::Different(Visibility::Values);
            let witness =
                Witness::find(before, &symptom, self.opt.method(), &self.opt.tools(), |ir| self.opt.run(ir).ok());
            if let Cpu::Disagrees(how) = witness.cpu {
                self.complaints.push(format!("different, but {how}\n; {}\n{before}", self.opt.command_line()));
            }
        }
        for _ in 0..EDITS_OF_FUNCTION {
            let edited = varied(after, &mut self.rng);
            self.tally.edits += 1;
            self.tally.edits_proved += usize::from(self.try_pair(before, &edited).is_some_and(|it| it.is_proved()));
        }
    }

    fn run(hunted: &Optimizer, seed: u64) -> Batch {
        let mut rng = Rng::with_seed(seed);
        let opt = hunted.random_setup(&mut rng);
        let feeds = hunted.feeds(&opt);
        let modules: Vec<_> =
            (0..FUNCTIONS_OF_BATCH).map(|_| feeds[rng.usize(..feeds.len())].draw(&mut rng).0).collect();
        let before = link(&modules);
        let after = opt.run(&before).unwrap_or_default();
        let mut batch = Batch { opt, rng, tally: Tally::default(), complaints: Vec::new() };
        let (before, after) = (Entities::new(&before), Entities::new(&after));
        for name in (0..FUNCTIONS_OF_BATCH).map(|position| format!("f{}", suffix(position))) {
            batch.try_function(&before.excerpt(&[&name]), &after.excerpt(&[&name]));
        }
        batch
    }
}

/// `VPLANCK_FULL` makes it long, and gives its first seed if it is a number.
#[test]
fn no_verdict_is_contradicted() {
    let hunted = match Optimizer::for_hunt(&["opt-22".into()], &DEFAULT.map(|pass| pass.to_string())) {
        Ok(hunted) => hunted,
        Err(why) => {
            assert!(std::env::var_os("CI").is_none(), "CI needs opt-22: {why}");
            _ = std::io::Write::write_all(
                &mut std::io::stderr(),
                b"skipped: the hunt of our own verdicts needs opt-22\n",
            );
            return;
        }
    };
    let seeds = std::env::var("VPLANCK_FULL").map_or(0..2, |first| {
        let first = first.parse::<u64>().unwrap_or(1) * 1000;
        first..first + 60
    });
    let batches: Vec<_> = seeds.into_par_iter().map(|seed| Batch::run(&hunted, seed)).collect();
    let sum = |count: fn(&Tally) -> usize| batches.iter().map(|batch| count(&batch.tally)).sum::<usize>();
    let tally = Tally {
        unedited: sum(|it| it.unedited),
        unedited_proved: sum(|it| it.unedited_proved),
        unedited_different: sum(|it| it.unedited_different),
        edits: sum(|it| it.edits),
        edits_proved: sum(|it| it.edits_proved),
        proofs_run_on_cpu: sum(|it| it.proofs_run_on_cpu),
    };
    let complaints: Vec<_> = batches.iter().flat_map(|batch| &batch.complaints).map(String::as_str).collect();
    println!("{tally:#?}");
    assert!(complaints.is_empty(), "{} verdicts are contradicted:\n\n{}", complaints.len(), complaints.join("\n\n"));
    assert!(tally.edits_proved > 0 && tally.edits_proved < tally.edits && tally.proofs_run_on_cpu > 0);
}
