//! Emitted code on a real or emulated CPU, beside the scalar loops.

use std::fmt::Write;

use crate::support::{assert_llvm_accepts, has, has_shared, is_full_campaign, read, run, vplanck};

/// A program that calls each function of `ir` with several counts, and prints a hash of its memory and result for each.
fn driver(ir: &str) -> String {
    let (mut prototypes, mut calls) = (String::new(), String::new());
    for definition in ir.split("\ndefine ").skip(1) {
        let (head, rest) = definition.split_once('@').unwrap();
        let (name, rest) = rest.split_once('(').unwrap();
        let c_type = |ty: &str| match ty {
            "ptr" => "void *",
            "i64" => "long",
            "float" => "float",
            "double" => "double",
            "void" => "void",
            _ => "int",
        };
        // An attribute's arguments are numbers, or stand in brackets.
        let is_parameter =
            |piece: &&str| !piece.starts_with(|first: char| first.is_ascii_digit() || "(-".contains(first));
        let header = rest.lines().next().unwrap();
        let parameters: Vec<_> = header.split(", ").filter(is_parameter).collect();
        let types: Vec<_> = parameters.iter().map(|it| c_type(it.split(' ').next().unwrap())).collect();
        let argument = |(index, ty): (usize, &&str)| match *ty {
            "void *" if parameters[index].contains("%end") => "(int *)array(0) + n".to_owned(),
            // The random loops' first two arrays overlap on some turns, where they may.
            "void *"
                if index == 1 && !parameters[..2].concat().contains("noalias") && name[1..].parse::<u32>().is_ok() =>
            {
                "turn % 2 ? array(1) : (int *)array(0) + turn - 7".into()
            }
            "void *" => format!("array({index})"),
            "long" if index + 1 == types.len() || !parameters[index].contains("%stride") => "n".into(),
            _ => "1 + n % 3".into(),
        };
        let call = format!("{name}({})", types.iter().enumerate().map(argument).collect::<Vec<_>>().join(", "));
        let result = c_type(head.split_whitespace().last().unwrap());
        let (body, call) =
            (definition.split("\n}").next().unwrap(), if result == "void" { format!("({call}, 0)") } else { call });
        let contents = if body.contains("load double") {
            "DOUBLES"
        } else if body.contains("load float") {
            "FLOATS"
        } else {
            "INTS"
        };
        writeln!(prototypes, "{result} {name}({});", types.join(", ")).unwrap();
        writeln!(calls, "EACH_COUNT(\"{name}\", {contents}, {call});").unwrap();
    }
    format!("{}\n{prototypes}\nvoid run_all(void) {{\n{calls}}}\n", read("tests/real/driver.c"))
}

/// `target` is the architecture, and any flags for it.
pub fn hashes(driver: &str, ir: &str, target: &[&str], emulator: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    std::fs::write(path("driver.c"), driver).unwrap();
    std::fs::write(path("loops.ll"), ir).unwrap();
    let flags = "-O1 -w -fno-vectorize -fno-slp-vectorize -ffreestanding -nostdlib -static -fuse-ld=lld -Xclang -disable-llvm-passes";
    let files = [path("driver.c"), path("loops.ll"), "-o".into(), path("program")];
    let arguments: Vec<_> =
        flags.split(' ').chain(target.iter().copied()).chain(files.iter().map(String::as_str)).collect();
    let built = run("clang-22", &arguments, "");
    assert_eq!(built.status, 0, "{}", built.err);
    let command = [emulator, &[&files[3]]].concat();
    let ran = run(command[0], &command[1..], "");
    assert_eq!(ran.status, 0, "after {:?}: {}", ran.out.lines().last(), ran.err);
    ran.out
}

pub fn native_hashes(scalar: &str, ir: &str) -> String {
    hashes(&driver(scalar), ir, &[], &[])
}

#[test]
fn our_plans_give_the_scalar_results() {
    if !has("clang-22") || !has("ld.lld-22") {
        return;
    }
    let scalar = read("fixtures/kernels.ll");
    let wanted = native_hashes(&scalar, &scalar);
    assert_eq!(wanted.lines().count(), 34);
    let factors = ["1", "4", "8"].into_iter().flat_map(|vf| [(vf, "1"), (vf, "2")]);
    for (vf, uf) in factors.filter(|&it| is_full_campaign() || it == ("4", "2")) {
        for tail in [&[][..], &["--fold-tail"]] {
            let ran = vplanck(&[&["emit", "fixtures/kernels.ll", "--vf", vf, "--uf", uf], tail].concat(), "");
            assert!(ran.status == 0 && ran.err.is_empty(), "{}", ran.err);
            assert_llvm_accepts(&ran.out, vf);
            assert_eq!(native_hashes(&scalar, &ran.out), wanted, "VF {vf}, UF {uf} {tail:?}");
        }
    }
}

#[test]
fn llvms_last_plans_give_the_scalar_results() {
    if !has_shared() || !has("clang-22") || !has("ld.lld-22") || !has("qemu-aarch64") {
        return;
    }
    let cases: [(&str, &str, &[&str], &[&str]); 4] = [
        ("vf4-uf2", "x86", &[], &[]),
        ("tail-folded", "x86", &[], &[]),
        (
            "sve-lane-mask",
            "sve",
            &["--target=aarch64-linux-gnu", "-march=armv8-a+sve"],
            &["qemu-aarch64", "-cpu", "max,sve256=on"],
        ),
        (
            "rvv-evl",
            "rvv",
            &["--target=riscv64-linux-gnu", "-march=rv64gcv", "-mno-relax"],
            &["qemu-riscv64", "-cpu", "rv64,v=true,vlen=256"],
        ),
    ];
    for (log, ir, target, emulator) in cases {
        let (ir, log) = (format!("../shared/corpus/ir/{ir}.ll"), format!("../shared/corpus/logs/llvm22-{log}.log"));
        let (scalar, ran) = (read(&ir), vplanck(&["emit", &ir, &log], ""));
        assert_eq!((ran.status, ran.err.as_str()), (0, ""), "{log}");
        assert_llvm_accepts(&ran.out, &log);
        let [wanted, found] = [&scalar, &ran.out].map(|ir| hashes(&driver(&scalar), ir, target, emulator));
        assert_eq!((found.lines().count(), &found), (34, &wanted), "{log}");
    }
}
