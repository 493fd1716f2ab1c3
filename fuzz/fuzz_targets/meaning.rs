//! Binding, lowering and the passes, on IR that plans follow. None may panic or break a valid plan.
#![no_main]

use vplanck::build::{Binder, loops};
use vplanck::run::Comparer;
use vplanck::text::find_plans;
use vplanck::transform::{BUILT_IN, Pipeline, by_name};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (ir, plans) = text.split_at(text.find("VPlan '").unwrap_or(0));
    let Ok(module) = ir.parse::<vplanck::ir::Module>() else { return };
    let binder = Binder::new(&module);
    for mut plan in find_plans(plans).iter().filter_map(|dump| dump.plan().ok()) {
        if !binder.verify(&mut plan, None).is_valid() {
            continue;
        }
        for source in module.functions().flat_map(|function| loops(&module, function)).flatten() {
            _ = Comparer::new(&source).compare(&plan);
        }
        for pass in BUILT_IN.iter().filter_map(|(name, _)| by_name(name, 2)) {
            Pipeline::new().then(pass).run(&mut plan.clone()).unwrap();
        }
    }
});
