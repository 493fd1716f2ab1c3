//! Builds the probe that makes a release build of LLVM 19 to 22 print its plans.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use crate::child;

const SOURCE: &str = include_str!("probe.c");

/// The transforms of LLVM 19 to 22 on whose entry a plan is whole, and can be printed.
const STAGES: &str = ",addActiveLaneMask,addExplicitVectorLength,adjustFixedOrderRecurrences,canonicalizeEVLLoops,\
clearReductionWrapFlags,convertToAbstractRecipes,convertToConcreteRecipes,createAndOptimizeReplicateRegions,\
createInterleaveGroups,createLoopRegions,cse,dissolveLoopRegions,dropPoisonGeneratingRecipes,materializeBroadcasts,\
materializePacksAndUnpacks,materializeVectorTripCount,narrowInterleaveGroups,optimize,optimizeForVFAndUF,\
replicateByVF,truncateToMinimalBitwidths,tryAddExplicitVectorLength,unrollByUF,";

/// Those that show a loop's first plan and its optimized ones. `VPlan::execute` is always trapped.
const MAIN_STAGES: &str = ",createLoopRegions,optimize,";

/// Makes `command` append its plans to the file `plans`, or says why it cannot.
pub(super) fn attach(command: &mut Command, plans: &Path, has_every_stage: bool) -> Result<(), String> {
    static LIBRARY: OnceLock<Result<PathBuf, String>> = OnceLock::new();
    let mut preloaded = LIBRARY.get_or_init(build).clone()?.into_os_string();
    if let Some(others) = std::env::var_os("LD_PRELOAD") {
        preloaded.push(":");
        preloaded.push(others);
    }
    let stages = if has_every_stage { STAGES } else { MAIN_STAGES };
    command.env("LD_PRELOAD", preloaded).env("VPLANCK_PLANS", plans).env("VPLANCK_STAGES", stages);
    Ok(())
}

fn build() -> Result<PathBuf, String> {
    if !cfg!(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu")) {
        return Err("a release build of LLVM gives plans only on x86-64 Linux".into());
    }
    let folder = dirs::cache_dir().ok_or("there is no cache folder for the probe")?.join("vplanck");
    if folder.to_string_lossy().contains([' ', ':']) {
        return Err("the cache folder has a blank or a colon in its path; set `XDG_CACHE_HOME` to another".into());
    }
    let mut cached = std::fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path());
    if let Some(whole) = cached.find(|file| name_for(file).is_ok_and(|name| file.ends_with(name))) {
        return Ok(whole);
    }
    let failed = |error: std::io::Error| format!("the probe cannot be built in {}: {error}", folder.display());
    std::fs::create_dir_all(&folder).map_err(failed)?;
    // It gets its name only when it is whole, since another audit may be looking for it.
    let scratch = tempfile::tempdir_in(&folder).map_err(failed)?;
    let (source, built) = (scratch.path().join("probe.c"), scratch.path().join("probe.so"));
    std::fs::write(&source, SOURCE).map_err(failed)?;
    let words = std::env::var("CC").ok().and_then(|words| shlex::split(&words)).unwrap_or_default();
    let mut command = Command::new(words.first().map_or("cc", String::as_str));
    command.args(words.iter().skip(1)).args(["-O1", "-shared", "-fPIC", "-o"]).args([&built, &source]).arg("-ldl");
    let ran = child::output(&mut command, Duration::from_secs(60))
        .map_err(|why| format!("the probe needs a C compiler: {why}"))?;
    if !ran.status.success() {
        return Err(format!("the probe did not compile: {}", ran.errors.lines().next().unwrap_or_default()));
    }
    let library = folder.join(name_for(&built).map_err(failed)?);
    std::fs::rename(&built, &library).map_err(failed)?;
    Ok(library)
}

/// A probe is named for its source and its own bytes, so that one which is old or damaged is not taken.
fn name_for(library: &Path) -> std::io::Result<String> {
    Ok(format!("probe-{:016x}.so", rustc_hash::FxBuildHasher.hash_one((SOURCE, std::fs::read(library)?))))
}

/// The probe prints metadata as addresses, which say nothing and change from run to run.
pub(super) fn without_metadata(plans: &str) -> String {
    let mut kept = String::with_capacity(plans.len());
    for line in plans.lines() {
        let start =
            [", !", " (!"].into_iter().filter_map(|sign| line.find(sign)).min().filter(|_| line.contains("<0x"));
        let (before, rest) = line.split_at(start.unwrap_or(line.len()));
        kept.extend([before, rest.find(" (extra operand").map_or("", |at| &rest[at..]), "\n"]);
    }
    kept
}
