//! The IR reader, its checks and the builder. A plan that is built from valid IR must be valid.
#![no_main]

use vplanck::build::{Options, loops};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(module) = text.parse::<vplanck::ir::Module>() else { return };
    for function in module.functions() {
        match loops(&module, function) {
            Ok(loops) => {
                for built in loops.iter().flat_map(|source| source.plan(&Options::new().uf(2).fold_tail(true))) {
                    assert!(built.report.is_valid(), "{}", built.report);
                }
            }
            Err(report) => _ = report.to_string(),
        }
    }
    _ = module.to_string();
});
