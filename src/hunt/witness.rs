//! A `main` that shows a difference on a CPU, and what a CPU says to it.

use std::fmt::Write;

use super::cpu::{Cpu, Runner, Tools};
use super::target::triple_of;
use crate::interpret::{Reproducer, ReproducerValue};
use crate::ir::{Function, Module, Type, intrinsic};
use crate::judge::{Method, first_difference};
use crate::reduce::Symptom;
use crate::semantics::{Scalar, signed};

/// Where the pages that cannot be touched start: after the largest object.
const FENCE: usize = 1 << 16;

fn array(bytes: &[u8]) -> String {
    let text: String = bytes.iter().map(|byte| format!("\\{byte:02X}")).collect();
    format!("[{} x i8] c\"{text}\"", bytes.len())
}

/// An object with room after it. Wrong code may misjudge its size, find an overlap with the next, and stay scalar.
fn object_with_gap(name: &str, bytes: &[u8]) -> String {
    let (size, gap) = (bytes.len(), format!("[{FENCE} x i8]"));
    format!(
        "@{name} = internal global {{ [{size} x i8], {gap} }} {{ {}, {gap} zeroinitializer }}, align 16\n",
        array(bytes)
    )
}

fn start_of(reproducer: &Reproducer, object: usize) -> String {
    match &reproducer.objects[object].global {
        Some((name, offset)) => format!("getelementptr (i8, ptr @\"{}\", i64 {offset})", name.trim_matches('"')),
        None if reproducer.objects[object].is_fenced => {
            let size = reproducer.objects[object].before.len();
            format!("getelementptr (i8, ptr @witness.pages, i64 {})", FENCE - size)
        }
        None => format!("@witness.data{object}"),
    }
}

fn constant(reproducer: &Reproducer, (ty, value): (Scalar, ReproducerValue)) -> String {
    match (ty, value) {
        (_, ReproducerValue::Address { object, offset: 0 }) => start_of(reproducer, object),
        (_, ReproducerValue::Address { object, offset }) => {
            format!("getelementptr (i8, ptr {}, i64 {offset})", start_of(reproducer, object))
        }
        (Scalar::Pointer(_), _) => "null".into(),
        (Scalar::Int(bits), ReproducerValue::Bits(value)) => signed(value, bits).to_string(),
        (Scalar::Float(_), ReproducerValue::Bits(value)) => {
            format!("bitcast (i{} {} to {ty})", ty.bits(), signed(value, ty.bits()))
        }
    }
}

/// No pass changes it, or looks through it into the function. `None` if the function is not one that it could call.
fn main_text(module: &Module, function: &Function, reproducer: &Reproducer) -> Option<String> {
    let is_scalar = function.parameters.iter().all(|it| it.ty.is_scalar());
    let is_defined = |(name, _): &(String, i64)| module.global(name).is_some_and(|it| it.initializer.is_some());
    let is_plain = is_scalar && (function.result.is_scalar() || function.result == Type::Void);
    let has_memory = reproducer.objects.iter().all(|object| object.global.iter().all(is_defined));
    if !is_plain || !has_memory || module.symbols.contains_key("main") {
        return None;
    }
    let (mut globals, mut before, mut after) = (String::new(), String::new(), String::new());
    let arguments: Vec<_> =
        reproducer.arguments.iter().map(|&it| format!("{} {}", it.0, constant(reproducer, it))).collect();
    let call = format!("call {} @\"{}\"({})", function.result, function.name().trim_matches('"'), arguments.join(", "));
    match reproducer.results.first() {
        Some(&(ty @ Scalar::Float(_), ReproducerValue::Bits(bits))) => {
            let (int, bits) = (Scalar::Int(ty.bits()), signed(bits, ty.bits()));
            _ = writeln!(
                after,
                "  %result = {call}\n  %bits = bitcast {ty} %result to {int}\n  %wrong0 = icmp ne {int} %bits, {bits}"
            );
        }
        Some(&result) => {
            _ = writeln!(
                after,
                "  %result = {call}\n  %wrong0 = icmp ne {} %result, {}",
                result.0,
                constant(reproducer, result)
            );
        }
        None => _ = writeln!(after, "  {call}\n  %wrong0 = or i1 false, false"),
    }
    let mut checks = 0;
    for (number, object) in reproducer.objects.iter().enumerate() {
        let (start, size) = (start_of(reproducer, number), object.before.len());
        globals += &object_with_gap(&format!("witness.data{number}"), &object.before);
        if object.is_fenced {
            _ = writeln!(globals, "@witness.pages = internal global [{} x i8] zeroinitializer, align 4096", 2 * FENCE);
            _ = writeln!(
                before,
                "  call i32 @mprotect(ptr getelementptr (i8, ptr @witness.pages, i64 {FENCE}), i64 4096, i32 0)"
            );
            globals += "declare i32 @mprotect(ptr, i64, i32)\n";
        }
        if object.global.is_some() || object.is_fenced {
            _ = writeln!(before, "  call ptr @memcpy(ptr {start}, ptr @witness.data{number}, i64 {size})");
        }
        if size > 0 {
            _ = writeln!(globals, "@witness.wanted{number} = internal constant {}", array(&object.after));
            _ = writeln!(
                after,
                "  %order{number} = call i32 @memcmp(ptr {start}, ptr @witness.wanted{number}, i64 {size})"
            );
            _ = writeln!(after, "  %differs{number} = icmp ne i32 %order{number}, 0");
            _ = writeln!(after, "  %wrong{} = or i1 %wrong{checks}, %differs{number}", checks + 1);
            checks += 1;
        }
    }
    for (name, result, is_used) in [("memcmp", "i32", checks > 0), ("memcpy", "ptr", !before.is_empty())] {
        if is_used && !module.symbols.contains_key(name) {
            _ = writeln!(globals, "declare {result} @{name}(ptr, ptr, i64)");
        }
    }
    Some(format!(
        "\n{globals}\ndefine i32 @main() noinline optnone {{\n{before}{after}  %status = zext i1 %wrong{checks} to i32\n  ret i32 %status\n}}\n"
    ))
}

/// How a difference is shown.
pub(super) struct Witness {
    pub main: Option<String>,
    pub runner: Option<Runner>,
    pub cpu: Cpu,
    /// On the input of `main`, if there is one.
    pub difference: Option<Box<crate::interpret::Finding>>,
}

impl Witness {
    fn none(why: &str) -> Witness {
        Witness { main: None, runner: None, cpu: Cpu::NotAsked(why.into()), difference: None }
    }

    /// `vectorize` gives the vector code of a module.
    pub fn find(
        ir: &str,
        symptom: &Symptom,
        method: Method,
        tools: &Tools,
        vectorize: impl Fn(&str) -> Option<String>,
    ) -> Witness {
        const UNSEEN: &str = "it shows only as poison or undefined behaviour, or on an input that `main` cannot set up";
        let &Symptom::Different(visibility) = symptom else { return Witness::none("there is no code to run") };
        let found = vectorize(ir).and_then(|after| first_difference(ir, &after, &Method { visibility, ..method }));
        let Some((name, difference)) = found else { return Witness::none(UNSEEN) };
        let main = match (ir.parse::<Module>(), &difference.reproducer) {
            (Ok(module), Some(reproducer)) => module.function(&name).and_then(|it| main_text(&module, it, reproducer)),
            _ => return Witness { difference: Some(difference), ..Witness::none(UNSEEN) },
        };
        let before = format!("{ir}\n{}", main.as_deref().unwrap_or_default());
        let Some(after) = main.as_ref().and_then(|_| vectorize(&before)) else {
            return Witness { difference: Some(difference), ..Witness::none("`main` cannot call this function") };
        };
        let (vectorized, _) = Module::read(after.clone());
        let is_scalable = has_scalable_vectors(&vectorized) || calls(&vectorized, "vscale");
        // Only a machine with scalable vectors has strided accesses.
        let is_strided = calls(&vectorized, "vp.strided.load") || calls(&vectorized, "vp.strided.store");
        let vscale = difference.example.vscale.or((is_scalable || is_strided).then_some(2));
        let runner = match Runner::find(tools, vscale, triple_of(&after).unwrap_or_default()) {
            Ok(runner) => runner,
            Err(why) => return Witness { main, runner: None, cpu: Cpu::NotAsked(why), difference: Some(difference) },
        };
        let cpu = match (runner.succeeds(&before), runner.succeeds(&after)) {
            (Ok(true), Ok(false)) => Cpu::Confirms(runner.name()),
            (Ok(true), Ok(true)) if difference.reproducer.as_ref().is_some_and(|it| it.is_uncertain) => {
                let why = "it touches memory out of bounds, which happens to do no harm on this machine";
                return Witness { difference: Some(difference), ..Witness::none(why) };
            }
            (Ok(true), Ok(true)) if calls(&vectorized, "get.vector.length") => {
                let why = "this machine gives the right result, but it tries only one of the allowed vector lengths";
                return Witness { difference: Some(difference), ..Witness::none(why) };
            }
            (Ok(true), Ok(true)) => Cpu::Disagrees("the vector code gives the right result".into()),
            (Ok(false), _) => Cpu::Disagrees("the scalar code does not give the result that was expected".into()),
            (Err(why), _) | (_, Err(why)) => Cpu::NotAsked(why),
        };
        let runner = Some(runner).filter(|_| !matches!(cpu, Cpu::NotAsked(_)));
        Witness { main, runner, cpu, difference: Some(difference) }
    }
}

/// Whether the module calls the intrinsic of this base name.
fn calls(module: &Module, name: &str) -> bool {
    module.functions().any(|function| {
        function.insts.iter().any(|inst| function.callee(inst).and_then(intrinsic::base_name) == Some(name))
    })
}

fn has_scalable_vectors(module: &Module) -> bool {
    let insts = module.functions().flat_map(|function| &function.insts);
    let mut types = insts.flat_map(|inst| inst.operands.iter().map(|operand| &operand.ty).chain([&inst.ty]));
    types.any(|ty| ty.length().is_some_and(|(_, is_scalable)| is_scalable))
}
