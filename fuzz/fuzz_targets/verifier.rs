//! The verifier on random plans that random edits have broken in any way that the model can hold.
#![no_main]

use vplanck::plan::{At, NodeKind};

libfuzzer_sys::fuzz_target!(|input: (u8, Vec<(u8, u8, u8)>)| {
    let mut plan = vplanck::testing::random_plan(input.0.into());
    let (nodes, recipes) = (plan.walk_deep(None), plan.walk_recipes(None));
    let values: Vec<_> = recipes.iter().filter_map(|&recipe| plan[recipe].result()).collect();
    for &(edit, a, b) in input.1.iter().take(12) {
        let (a, b) = (usize::from(a), usize::from(b));
        let (from, to, recipe, value) = (nodes[a % nodes.len()], nodes[b % nodes.len()], recipes[a % recipes.len()], values[b % values.len()]);
        let phis = if plan.contains(to) { plan.edge_phis(to).len() } else { 0 };
        _ = match edit % 10 {
            0 => plan.set_operand(recipe, usize::from(edit / 100), value),
            1 => plan.move_recipe(recipe, At::Start(to)),
            2 => plan.add_edge(from, to, &vec![value; phis]),
            3 => plan.remove_edge(from, to),
            4 => plan.erase(recipe),
            5 => plan.merge_blocks(from, to),
            6 => plan.split_block(At::Before(recipe), "split").map(drop),
            7 => plan.wrap_in_region(from, to, NodeKind::Loop, "wrapped").map(drop),
            8 => plan.dissolve_region(from),
            _ => plan.push_operand(recipe, value),
        };
    }
    _ = (vplanck::verify(&plan).to_string(), plan.to_string());
});
