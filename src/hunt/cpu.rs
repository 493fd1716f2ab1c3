//! Runs a module's `main` with what is at hand: `lli`, or clang and this machine or an emulator.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use super::shell::{command_line, shown};
use super::target::without_target;
use crate::audit::Compiler;
use crate::child;

/// The releases whose tools are looked for when any will do.
const RELEASES: std::ops::Range<u32> = 19..40;

/// What `without_target` does. Vectors of fixed length mean the same on every machine.
const WITHOUT_TARGET: &str = r#"sed -e '/^target /d' -e 's/"target-/"was-target-/g' -e 's/"tune-/"was-tune-/g'"#;

/// What a CPU makes of a finding's `main`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cpu {
    /// With the means that were used.
    Confirms(String),
    /// Our verdict is wrong.
    Disagrees(String),
    NotAsked(String),
}

/// Where the tools of one LLVM release are.
#[derive(Default)]
pub(super) struct Tools {
    beside: Option<PathBuf>,
    release: Option<u32>,
}

impl Tools {
    pub fn beside(compiler: &Compiler) -> Tools {
        Tools { beside: Some(compiler.program.clone()), release: compiler.llvm }
    }

    /// `clang-22` has `opt-22` beside it, and `clang` has `opt`.
    pub fn candidates(&self, tool: &str) -> Vec<PathBuf> {
        let Some(program) = &self.beside else {
            return RELEASES.rev().map(|release| format!("{tool}-{release}").into()).chain([tool.into()]).collect();
        };
        let numbered = self.release.map(|release| format!("{tool}-{release}"));
        let has_number = program.to_string_lossy().ends_with(|last: char| last.is_ascii_digit());
        let sibling = program.with_file_name(numbered.as_deref().filter(|_| has_number).unwrap_or(tool));
        [sibling].into_iter().chain(numbered.map(PathBuf::from)).collect()
    }

    fn find(&self, tool: &str) -> Option<PathBuf> {
        self.candidates(tool).into_iter().find_map(|candidate| which::which(candidate).ok())
    }
}

/// A machine with scalable vectors.
struct Architecture {
    name: &'static str,
    flags: &'static [&'static str],
    /// The instruction that calls Linux, and the registers of its result, its number and its arguments.
    system_call: (&'static str, &'static str),
    /// For `qemu -cpu`, with a blank for the bytes or the bits of a vector.
    cpu: &'static str,
    unit_of_vscale: u32,
}

const SVE: Architecture = Architecture {
    name: "aarch64",
    flags: &["-march=armv8.6-a+sve2"],
    system_call: ("svc 0", "={x0},{x8},{x0},{x1},{x2}"),
    cpu: "max,sve-default-vector-length= ",
    unit_of_vscale: 16,
};

const RVV: Architecture = Architecture {
    name: "riscv64",
    flags: &["-march=rv64gcv", "-mno-relax"],
    system_call: ("ecall", "={x10},{x17},{x10},{x11},{x12}"),
    cpu: "rv64,v=true,vlen= ",
    unit_of_vscale: 64,
};

impl Architecture {
    /// What `main` needs of a C library, since the emulator has none.
    fn runtime(&self) -> String {
        let (instruction, registers) = self.system_call;
        let call = |arguments: &str| {
            format!("call i64 asm sideeffect \"{instruction}\", \"{registers},~{{memory}}\"({arguments})")
        };
        let each_byte = |name: &str, result: &str, work: &str, at_end: &str| {
            format!(
                "define {result} @{name}(ptr %a, ptr %b, i64 %n) {{ entry: br label %test\n\
                 test: %i = phi i64 [0, %entry], [%j, %body] %sum = phi i8 [0, %entry], [%more, %body]\n  \
                 %done = icmp eq i64 %i, %n br i1 %done, label %end, label %body\n\
                 body: %p = getelementptr i8, ptr %a, i64 %i %q = getelementptr i8, ptr %b, i64 %i %y = load i8, ptr %q\n  \
                 {work} %j = add i64 %i, 1 br label %test\nend: {at_end} }}\n"
            )
        };
        [
            format!(
                "declare i32 @main()\ndefine void @_start() {{ %status = call i32 @main()\n  {} unreachable }}\n",
                call("i64 93, i32 %status, i64 0, i64 0")
            ),
            format!(
                "define i32 @mprotect(ptr %p, i64 %n, i32 %k) {{\n  {} ret i32 0 }}\n",
                call("i64 226, ptr %p, i64 %n, i32 %k")
            ),
            each_byte("memcpy", "ptr", "store i8 %y, ptr %p %more = or i8 0, 0", "ret ptr %a"),
            each_byte(
                "memcmp",
                "i32",
                "%x = load i8, ptr %p %d = xor i8 %x, %y %more = or i8 %sum, %d",
                "%r = zext i8 %sum to i32 ret i32 %r",
            ),
        ]
        .concat()
    }
}

/// A way to run IR.
#[derive(Clone, Debug)]
pub(super) enum Runner {
    Lli(PathBuf),
    /// `flags` come before the input. With an emulator, so does `runtime`.
    Clang {
        program: PathBuf,
        flags: Vec<String>,
        emulator: Option<Emulator>,
    },
}

#[derive(Clone, Debug)]
pub(super) struct Emulator {
    program: PathBuf,
    cpu: String,
    runtime: String,
}

impl Runner {
    /// `vscale` is the one that the code needs, if it has scalable vectors. An `Err` says what is missing.
    pub fn find(tools: &Tools, vscale: Option<u32>, triple: &str) -> Result<Runner, String> {
        let release = tools.release.map_or_else(String::new, |release| format!(" of LLVM {release}"));
        let mut flags = vec!["-O0".to_owned(), "-w".into()];
        let Some(vscale) = vscale else {
            flags.push("-lm".into());
            let native = || tools.find("clang").map(|program| Runner::Clang { program, flags, emulator: None });
            let found = tools.find("lli").map(Runner::Lli).or_else(native);
            return found.ok_or_else(|| format!("there is no `lli` or `clang`{release}"));
        };
        let architecture = if triple.starts_with(RVV.name) { RVV } else { SVE };
        let qemu = format!("qemu-{}", architecture.name);
        let missing = |tool: &str| format!("it has scalable vectors, and there is no {tool}");
        let program = tools.find("clang").ok_or_else(|| missing(&format!("`clang`{release}")))?;
        let linker = Tools::default().find("ld.lld").ok_or_else(|| missing("`ld.lld`"))?;
        let emulator = Emulator {
            program: which::which(&qemu).map_err(|_| missing(&format!("`{qemu}`")))?,
            cpu: architecture.cpu.replace(' ', &(vscale * architecture.unit_of_vscale).to_string()),
            runtime: architecture.runtime(),
        };
        flags.extend([format!("--target={}-linux-gnu", architecture.name), "-nostdlib".into(), "-static".into()]);
        flags.extend(architecture.flags.iter().map(|&flag| flag.into()));
        flags.push(format!("--ld-path={}", linker.file_name().unwrap_or_default().display()));
        Ok(Runner::Clang { program, flags, emulator: Some(emulator) })
    }

    pub fn name(&self) -> String {
        match self {
            Runner::Lli(program) => format!("`{}`", shown(program)),
            Runner::Clang { program, emulator: None, .. } => format!("`{}` and a native run", shown(program)),
            Runner::Clang { program, emulator: Some(it), .. } => {
                format!("`{}` and `{}`", shown(program), shown(&it.program))
            }
        }
    }

    /// Whether `main` returns 0, and does not return 1 or fault. An `Err` says why it did not run.
    pub fn succeeds(&self, ir: &str) -> Result<bool, String> {
        let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
        let write = |name: &str, text: &str| {
            let path = folder.path().join(name);
            std::fs::write(&path, text).map(|()| path).map_err(|error| error.to_string())
        };
        let run = |command: &mut Command| {
            command.current_dir(&folder).stdin(Stdio::null()).env("LLVM_DISABLE_SYMBOLIZATION", "1");
            let ran = child::output(command, Duration::from_secs(20)).map_err(|why| why.to_string())?;
            match ran
                .errors
                .lines()
                .find(|it| it.to_lowercase().contains("error:") || it.contains("Illegal instruction"))
            {
                Some(error) => Err(format!("{} cannot run it: {error}", self.name())),
                None => Ok(ran.status.success()),
            }
        };
        let (input, executable) = (write("main.ll", &without_target(ir))?, folder.path().join("main"));
        let (program, flags, emulator) = match self {
            Runner::Lli(program) => return run(Command::new(program).arg(input)),
            Runner::Clang { program, flags, emulator } => (program, flags, emulator),
        };
        let runtime = emulator.as_ref().map(|it| write("runtime.ll", &it.runtime)).transpose()?;
        if !run(Command::new(program).arg(input).args(runtime).args(flags).arg("-o").arg(&executable))? {
            return Err(format!("`{}` cannot compile it", shown(program)));
        }
        match emulator {
            Some(emulator) => run(Command::new(&emulator.program).args(["-cpu", &emulator.cpu]).arg(executable)),
            None => run(&mut Command::new(executable)),
        }
    }

    /// Lit's lines that run the file, and then what `vectorize` prints.
    pub fn run_lines(&self, vectorize: &str, has_target: bool) -> String {
        let (scalar, vector) = if has_target {
            (format!("{WITHOUT_TARGET} %s"), format!("{vectorize} | {WITHOUT_TARGET}"))
        } else {
            ("cat %s".into(), vectorize.to_owned())
        };
        let (first, consumer) = match self {
            Runner::Lli(program) => ("", shown(program)),
            Runner::Clang { program, flags, emulator: None } => {
                ("", format!("{} -x ir - {} -o %t && %t", shown(program), command_line(flags)))
            }
            Runner::Clang { program, flags, emulator: Some(emulator) } => {
                let build = format!("{} -x ir - %t.runtime.ll {} -o %t", shown(program), command_line(flags));
                let run = format!("{} -cpu {} %t", shown(&emulator.program), emulator.cpu);
                ("; RUN: sed -n 's/^; LIBC //p' %s > %t.runtime.ll\n", format!("{build} && {run}"))
            }
        };
        format!("{first}; RUN: {scalar} | {consumer}\n; RUN: {vector} | {consumer}\n")
    }

    /// The comment lines that the first `RUN` line cuts out, if there is such a line.
    pub fn runtime(&self) -> Option<String> {
        match self {
            Runner::Clang { emulator: Some(it), .. } => {
                Some(it.runtime.lines().map(|line| format!("; LIBC {line}\n")).collect())
            }
            _ => None,
        }
    }
}
