//! Turns the input of a slice's suspect into a wish for the whole function.

use rustc_hash::FxHashMap;

use super::example::Finding;
use super::generate::Generator;
use super::inputs::{Argument, Input, Pin, Planted};
use super::pair::Pair;
use super::space::Anchor;

/// The live-ins that are arguments get their values, and those that are loaded or come from calls are pinned.
pub(crate) fn lead_from(slice: &Pair, finding: &Finding, whole: &Pair) -> Input {
    let (suspect, live_ins) = (&finding.input, &slice.obligation.live_ins);
    let positions: FxHashMap<_, _> =
        whole.source.inputs.iter().zip(0..).map(|(it, at)| (it.slot.register, at)).collect();
    let anchor = |anchor: Anchor| match anchor {
        Anchor::Input(index) => match live_ins.get(index).and_then(|it| positions.get(&it.register)) {
            Some(&position) => Some(Anchor::Input(position)),
            None => Some(Anchor::Shared(index as u64)),
        },
        Anchor::Global(index) => {
            whole.globals.all.get_index_of(slice.globals.all.get_index(index)?.0).map(Anchor::Global)
        }
        found => Some(found),
    };
    let value = |value: Argument| match value {
        Argument::Pointer { anchor: own, offset } => Some(Argument::Pointer { anchor: anchor(own)?, offset }),
        number => Some(number),
    };
    let mut lead = Generator::new(whole, suspect.data.seed).tame();
    (lead.data, lead.low) = (suspect.data, suspect.low.and_then(anchor));
    let planted = suspect.planted.iter().filter_map(|it| Some(Planted { anchor: anchor(it.anchor)?, ..*it }));
    lead.planted = planted.collect();
    for ((live_in, input), &given) in live_ins.iter().zip(&slice.source.inputs).zip(&suspect.arguments) {
        let Some(value) = value(given) else { continue };
        if let Some(&position) = positions.get(&live_in.register) {
            lead.arguments[position] = value;
        } else if let Some(op) = live_in.origin.filter(|&op| op < whole.source.ops.len()) {
            let results = whole.source.call_at(op).map_or(&[][..], |call| &call.results);
            let position = results.iter().position(|it| it.register == live_in.register).unwrap_or(0);
            lead.pin(Pin { op: op as u32, position: position as u32, ty: input.slot.ty, value });
        }
    }
    // A slice's op is part of the same instruction as the whole function's.
    let site = |code: &crate::semantics::Code, op: usize| {
        Some((code.origins.get(op)?.inst, code.origins[op].lane, std::mem::discriminant(&code.ops[op].action)))
    };
    let ops: FxHashMap<_, _> =
        (0..whole.source.ops.len()).filter_map(|op| Some((site(whole.source, op)?, op))).collect();
    for pin in &suspect.pins {
        if let (Some(&op), Some(value)) =
            (site(slice.source, pin.op as usize).and_then(|it| ops.get(&it)), value(pin.value))
        {
            lead.pin(Pin { op: op as u32, value, ..*pin });
        }
    }
    lead
}
