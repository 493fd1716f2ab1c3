//! Each file under `plans/` is a test of its own. `VPLANCK_BLESS=1` writes their outputs.

use libtest_mimic::{Arguments, Trial};
use vplanck::testing::FileTests;

fn main() -> std::io::Result<()> {
    let trial =
        |path: std::path::PathBuf| Trial::test(path.display().to_string(), move || Ok(FileTests::new().run(&path)?));
    libtest_mimic::run(&Arguments::from_args(), FileTests::discover("plans")?.into_iter().map(trial).collect()).exit()
}
