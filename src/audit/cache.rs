//! Keeps each unit's records, under a hash of all that they depend on. An entry is one file, which is replaced whole.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::compilation::Compilation;
use super::compiler::Family;
use super::dumps::text_in;
use super::record::Unit;
use super::unit::Options;

/// What a front end takes from its environment, and neither its arguments nor its input show.
const VARIABLES: [&str; 3] = ["RUSTC_BOOTSTRAP", "RUSTUP_TOOLCHAIN", "LD_LIBRARY_PATH"];

#[derive(PartialEq)]
pub(super) struct Entry(PathBuf);

/// A program's size and time, and those of the LLVM libraries beside it.
fn identity(program: &Path) -> Option<String> {
    static KNOWN: Mutex<BTreeMap<PathBuf, Option<String>>> = Mutex::new(BTreeMap::new());
    let examine = || {
        let program = which::which(program).ok()?.canonicalize().ok()?;
        let libraries = std::fs::read_dir(program.parent()?.join("../lib")).into_iter().flatten().flatten();
        let is_llvms = |name: &str| {
            ["libLLVM", "libclang-cpp", "librustc_driver"].iter().any(|it| name.starts_with(it))
                && !name.ends_with(".a")
        };
        let libraries = libraries.filter(|it| is_llvms(&it.file_name().to_string_lossy())).map(|it| it.path());
        let mut files: Vec<_> = libraries.chain([program]).collect();
        files.sort();
        let files = files.iter().filter_map(|file| file.metadata().ok());
        Some(files.map(|it| format!("{} {:?}", it.len(), it.modified().ok())).collect())
    };
    KNOWN.lock().ok()?.entry(program.into()).or_insert_with(examine).clone()
}

/// The files of a Makefile rule.
fn files_of(rule: &str) -> Vec<String> {
    let joined = rule.replace("\\\n", " ").replace("\\ ", "\0");
    let files = joined.lines().next().and_then(|line| line.split_once(": ")).map_or("", |(_, files)| files);
    files.split_whitespace().map(|file| file.replace('\0', " ").replace("\\#", "#").replace("$$", "$")).collect()
}

/// A word, and each part of it that may be a path: `-fx=a=b.txt` has `a=b.txt` and `b.txt`.
fn paths_in(word: &str) -> impl Iterator<Item = &str> {
    let values = word.match_indices('=').map(|(at, _)| &word[at + 1..]).chain([word]);
    values.flat_map(|value| value.split(',').chain([value]))
}

/// Of what the compiler reads when it is asked now. `build` is a folder whose name differs from run to run.
fn hash_of_input(compilation: &Compilation, options: &Options, build: &str) -> Option<u128> {
    let (scratch, mut hasher) = (super::scratch_folder().ok()?, Xxh3::new());
    let (rule_file, mut read) = (scratch.path().join("rule"), Vec::new());
    if let Some(mut command) = compilation.preprocessing(&rule_file, scratch.path()) {
        let ran = crate::child::output(&mut command, options.limit).ok().filter(|ran| ran.status.success())?;
        let rule = text_in(&rule_file)?;
        // `rustc` lists the variables that it has read, with their values.
        let variables: String = rule.lines().filter(|line| line.starts_with("# env-dep:")).collect();
        hasher.update((ran.output + &variables).replace(build, "").as_bytes());
        read = files_of(&rule);
    }
    // Preprocessing loses the columns and the comments that records quote.
    let in_directory = |file: &str| compilation.user.directory.join(file);
    let words = compilation.arguments.iter().chain(&compilation.llvm_flags);
    // An `.rlib` or an `.rmeta` has a hash of all that it depends on.
    let named = words.flat_map(|word| paths_in(word)).map(in_directory).filter(|file| file.is_file());
    for file in read.iter().map(|file| in_directory(file)).chain(named) {
        hasher.update(&xxh3_128(&std::fs::read(file).ok()?).to_le_bytes());
    }
    Some(hasher.digest128())
}

impl Entry {
    /// `None` for a compile of which it cannot be known what it reads. `scratch` is the audit's own folder.
    pub fn of(folder: &Path, compilation: &Compilation, options: &Options, scratch: &Path) -> Option<Entry> {
        let Compilation { compiler, user, arguments, llvm_flags, makers, source, has_its_link } = compilation;
        let has_modules = arguments.iter().any(|it| it.starts_with("-fmodule") || it.starts_with("-fprebuilt-module"));
        if matches!(compiler.family, Family::Flang | Family::Lld)
            || !makers.is_empty()
            || source.is_none()
            || has_modules
        {
            return None;
        }
        // The same program must not seem new on a machine that has just installed it.
        static OWN: OnceLock<Option<u128>> = OnceLock::new();
        let own = (*OWN.get_or_init(|| Some(xxh3_128(&std::fs::read(std::env::current_exe().ok()?).ok()?))))?;
        // Code without changed loops goes to the solver even where no proof is asked for.
        let solver = identity(Path::new(options.method.prover.clone().unwrap_or_default().program()));
        let tools = (own, &compiler.version, identity(&compiler.program)?, solver, VARIABLES.map(std::env::var_os));
        let variables = Vec::from_iter(user.environment.iter().filter(|(name, _)| VARIABLES.contains(&name.as_str())));
        let command =
            (&user.directory, &user.file, &user.words, variables, user.run_line, arguments, llvm_flags, has_its_link);
        let (scratch, project) = (scratch.display().to_string(), std::env::current_dir().ok()?);
        let input = hash_of_input(compilation, options, &scratch)?;
        let key = format!("{tools:?} {command:?} {options:?} {project:?} {input}").replace(&scratch, "");
        Some(Entry(folder.join(format!("{:032x}.json", xxh3_128(key.as_bytes())))))
    }

    /// `None` if it is missing or damaged.
    pub fn load(&self) -> Option<Unit> {
        let text = std::fs::read_to_string(&self.0).ok()?;
        let (_, json) =
            text.split_once('\n').filter(|(sum, json)| *sum == format!("{:032x}", xxh3_128(json.as_bytes())))?;
        serde_json::from_str(json).ok()
    }

    /// A cache that cannot be written only costs time.
    pub fn store(&self, unit: &Unit) -> Option<()> {
        let json = serde_json::to_string(unit).ok()?;
        crate::testing::write_whole(&self.0, format!("{:032x}\n{json}", xxh3_128(json.as_bytes())).as_bytes()).ok()
    }
}
