//! Builds the probe that makes a release build of LLVM print its plans.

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

/// Makes `command` append its plans to the file `plans`, or says why it cannot.
pub(super) fn attach(command: &mut Command, plans: &Path) -> Result<(), String> {
    static LIBRARY: OnceLock<Result<PathBuf, String>> = OnceLock::new();
    let mut preloaded = LIBRARY.get_or_init(build).clone()?.into_os_string();
    if let Some(others) = std::env::var_os("LD_PRELOAD") {
        preloaded.push(":");
        preloaded.push(others);
    }
    command.env("LD_PRELOAD", preloaded).env("VPLANCK_PLANS", plans).env("VPLANCK_STAGES", STAGES);
    Ok(())
}

fn build() -> Result<PathBuf, String> {
    if !cfg!(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu")) {
        return Err("a release build of LLVM gives plans only on x86-64 Linux".into());
    }
    let folder = dirs::cache_dir().ok_or("there is no cache folder for the probe")?.join("vplanck");
    let library = folder.join(format!("probe-{:016x}.so", rustc_hash::FxBuildHasher.hash_one(SOURCE)));
    if library.to_string_lossy().contains([' ', ':']) {
        return Err("the cache folder has a blank or a colon in its path; set `XDG_CACHE_HOME` to another".into());
    }
    if library.is_file() {
        return Ok(library);
    }
    let failed = |error: std::io::Error| format!("the probe cannot be built in {}: {error}", folder.display());
    std::fs::create_dir_all(&folder).map_err(failed)?;
    // It gets its name only when it is whole, since another audit may be looking for it.
    let scratch = tempfile::tempdir_in(&folder).map_err(failed)?;
    let (source, built) = (scratch.path().join("probe.c"), scratch.path().join("probe.so"));
    std::fs::write(&source, SOURCE).map_err(failed)?;
    let mut command = Command::new(std::env::var_os("CC").unwrap_or("cc".into()));
    command.args(["-O1", "-shared", "-fPIC", "-o"]).args([&built, &source]).arg("-ldl");
    match child::output(&mut command, Duration::from_secs(60)) {
        Ok(ran) if ran.status.success() => std::fs::rename(&built, &library).map_err(failed).map(|()| library.clone()),
        Ok(ran) => Err(format!("the probe did not compile: {}", ran.errors.lines().next().unwrap_or_default())),
        Err(why) => Err(format!("the probe needs a C compiler: {why}")),
    }
}
