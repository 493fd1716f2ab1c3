//! Puts a loop, and what is to replace it, each into a function of the same parameters and results.
//!
//! The parameters are the leaves of the loop's context. The result is the number of the exit that was taken, and the
//! values of the exits' phis.

use std::borrow::Cow;

use compact_str::{CompactString, format_compact};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::context::{Context, Entry, Leaf};
use super::outlined::{Extent, Obligation, Side};
use super::pair::{Pairing, Region};
use super::parameters::parameters;
use super::plan::Planned;
use super::spell::Speller;
use super::{LoweredFunction, Place, lowered_function};
use crate::build::Loop;
use crate::ir::{BlockId, Function, InstId, Module, Opcode, Type, Value};
use crate::obligation::{Assumption, Assumptions, Lowering, Skip};

/// By instruction of a plan's code: the recipe that it is part of.
pub(crate) type Places = Vec<Option<Place>>;

/// One side's part of its function.
struct Part<'a> {
    function: &'a Function,
    speller: &'a Speller<'a>,
    context: &'a Context<'a>,
    /// Its branch leads into the part, unless a plan's code does.
    before: BlockId,
    blocks: &'a [BlockId],
    /// Each exit, with the phis that are its results.
    exits: &'a [(BlockId, Vec<InstId>)],
    /// For each result that is observed only in part, the bits that the rest of the function uses.
    masks: &'a [Option<u128>],
    lowered: Option<&'a LoweredFunction>,
}

/// A function's text, and the recipe of each of its instructions.
#[derive(Default)]
struct Text {
    text: String,
    places: Vec<Option<Place>>,
}

impl Text {
    fn label(&mut self, label: &str) {
        self.text.extend([&label[1..], ":\n"]);
    }

    fn inst(&mut self, line: &str, place: Option<Place>) {
        self.text.extend([line, "\n"]);
        self.places.push(place);
    }
}

impl Part<'_> {
    fn phi(&self, phi: InstId, inside: &FxHashSet<BlockId>) -> String {
        let function = self.function;
        let keep = |from: BlockId| inside.contains(&from) || from == self.before;
        self.speller.phi(Value::Inst(phi), &function[phi], keep, std::iter::empty())
    }

    /// `parameters` has a leaf, or a type for a parameter that this side has no use for.
    fn read<'m>(
        &self,
        module: &'m Module,
        parameters: &[(Option<Leaf>, String)],
        bodies: &[CompactString],
    ) -> Lowering<(Side<'m>, Places)> {
        let (function, speller, prefix) = (self.function, self.speller, &self.speller.prefix);
        let types = self.exits.iter().flat_map(|(_, phis)| phis).map(|&phi| format!(", {}", function[phi].ty));
        let result = format!("{{ i32{} }}", types.collect::<String>());
        let declare = |((leaf, ty), number): (&(Option<Leaf>, String), usize)| {
            format!(
                "{ty} {}",
                leaf.map_or_else(
                    || format_compact!("%{prefix}.unused{number}"),
                    |leaf| Context::leaf_name(speller, leaf)
                )
            )
        };
        let parameters: Vec<_> = parameters.iter().zip(0..).map(declare).collect();
        let mut out = Text {
            text: format!("define {result} @{prefix}.outlined({}) {{\n{prefix}.start:\n", parameters.join(", ")),
            places: Vec::new(),
        };
        self.context.lines(speller).iter().for_each(|line| out.inst(line, None));
        out.inst(&format!("br label {}", speller.block(self.before)), None);
        out.label(&format!("%{prefix}.unreached"));
        out.inst("unreachable", None);
        out.label(&speller.block(self.before));
        if let Some(branch) = function.terminator(self.before) {
            out.inst(&speller.unchanged(Value::Inst(branch), &function[branch]), None);
        }
        let inside: FxHashSet<_> = self.blocks.iter().copied().collect();
        for &block in self.blocks {
            out.label(&speller.block(block));
            for &id in &function[block].insts {
                let place = self.lowered.and_then(|it| it.places.get(&id).copied());
                match function[id].opcode {
                    Opcode::DebugRecord => {}
                    Opcode::Phi => out.inst(&self.phi(id, &inside), place),
                    _ => out.inst(&speller.unchanged(Value::Inst(id), &function[id]), place),
                }
            }
        }
        let mut field = 0;
        for ((exit, phis), number) in self.exits.iter().zip(0..) {
            out.label(&speller.block(*exit));
            phis.iter()
                .collect::<IndexSet<_, FxBuildHasher>>()
                .into_iter()
                .for_each(|&phi| out.inst(&self.phi(phi, &inside), None));
            let mut whole = format!("%{prefix}.exit{number}");
            out.inst(&format!("{whole} = insertvalue {result} poison, i32 {number}, 0"), None);
            for &phi in phis {
                let (ty, next) = (&function[phi].ty, format!("%{prefix}.result{}", field + 1));
                let mut value = speller.value(Value::Inst(phi), ty).to_string();
                if let Some(mask) = self.masks[field] {
                    out.inst(&format!("{next}.used = and {ty} {value}, {mask}"), None);
                    value = format!("{next}.used");
                }
                field += 1;
                out.inst(&format!("{next} = insertvalue {result} {whole}, {ty} {value}, {field}"), None);
                whole = next;
            }
            out.inst(&format!("ret {result} {whole}"), None);
        }
        let Text { text, places } = out;
        tracing::trace!("{text}");
        let outlined = module.read_function(text + "}\n").map_err(|error| Skip::IllTyped(error.message))?;
        if let Some(fault) = module.check(&outlined).errors().next() {
            return Err(Skip::IllTyped(fault.message().into()));
        }
        let find =
            |label: &CompactString| outlined.order.iter().copied().find(|&block| outlined[block].name == label[1..]);
        let bodies = bodies.iter().filter_map(find).collect();
        Ok((Side { module, bodies, function: Cow::Owned(outlined) }, places))
    }
}

/// The scalar loop's side, for which the other side's leaves are yet to be added.
struct Scalar<'a> {
    source: &'a Loop<'a>,
    speller: Speller<'a>,
    blocks: Vec<BlockId>,
    exits: Vec<(BlockId, Vec<InstId>)>,
    masks: Vec<Option<u128>>,
    context: Context<'a>,
    own_leaves: IndexSet<Leaf, FxBuildHasher>,
}

impl<'a> Scalar<'a> {
    fn new(source: &'a Loop<'a>, entry: Entry, is_kept: &'a dyn Fn(InstId) -> bool) -> Self {
        let (function, blocks) = (source.function(), source.blocks());
        let exits: Vec<_> =
            source.exits().into_iter().map(|exit| (exit, function.phis(exit).collect::<Vec<_>>())).collect();
        let mut context = Context::new(source.module, &source.prepared, source.preheader(), entry, is_kept);
        context.require_for(&blocks, source.insts().chain(exits.iter().flat_map(|(_, phis)| phis).copied()));
        let results = || exits.iter().flat_map(|(_, phis)| phis);
        let demanded =
            if results().any(|&phi| function[phi].ty.is_int()) { function.demanded_bits() } else { Default::default() };
        let mask = |phi: &InstId| match (&function[*phi].ty, demanded.get(phi)) {
            (&Type::Int(bits), Some(&used)) if used != 0 && used.count_ones() < bits => Some(used),
            _ => None,
        };
        let masks = results().map(mask).collect();
        Scalar {
            source,
            speller: Speller::new(function, false),
            blocks,
            exits,
            masks,
            own_leaves: context.leaves(),
            context,
        }
    }

    fn part(&self) -> Part<'_> {
        let Scalar { source, speller, blocks, exits, masks, context, .. } = self;
        Part {
            function: source.function(),
            speller,
            context,
            before: source.preheader(),
            blocks,
            exits,
            masks,
            lowered: None,
        }
    }

    /// `read_subject` gets the leaves, each with its type.
    fn beside<'m>(
        &self,
        module: &'m Module,
        extent: Extent,
        used: &[Leaf],
        read_subject: impl FnOnce(&[(Option<Leaf>, String)]) -> Lowering<(Side<'m>, Places)>,
    ) -> Lowering<(Obligation<'m>, Places)> {
        let mut assumptions =
            Assumptions::from_iter(self.context.assumes_outer_loop_ends().then_some(Assumption::OuterLoopEnds));
        let function = self.source.function();
        let mut leaves = self.context.leaves();
        leaves.extend(used);
        let (parameters, types): (Vec<_>, Vec<_>) = parameters(
            module,
            function,
            &self.source.prepared.loops.predecessors,
            leaves.iter().copied(),
            &mut assumptions,
        )
        .into_iter()
        .unzip();
        let declared: Vec<_> = leaves.iter().copied().map(Some).zip(types).collect();
        let name = |value: Value| format!("%{}", function.name_of(value));
        let header = self.speller.block(self.source.header_block());
        let (reference, _) = self.part().read(module, &declared, &[header])?;
        let (subject, places) = read_subject(&declared)?;
        let obligation = Obligation {
            extent,
            assumptions,
            parameters,
            exits: self.exits.iter().map(|&(exit, _)| name(Value::Block(exit))).collect(),
            results: self
                .exits
                .iter()
                .flat_map(|(_, phis)| phis)
                .map(|&phi| (name(Value::Inst(phi)), function[phi].ty.clone()))
                .collect(),
            reference,
            subject,
            own_in_nest: self
                .context
                .has_later_iterations()
                .then(|| leaves.iter().map(|leaf| self.own_leaves.contains(leaf)).collect()),
        };
        Ok((obligation, places))
    }
}

/// A loop beside its plan.
pub(crate) fn outline_plan<'m>(
    source: &Loop<'m>,
    planned: Planned,
    entry: Entry,
) -> Result<(Obligation<'m>, Places), Skip> {
    let mut scalar = Scalar::new(source, entry, &|_| false);
    let lowered = lowered_function(source, planned)?;
    let (old, function) = (source.function(), &lowered.function);
    let mut blocks: Vec<_> = function.order.iter().copied().filter(|it| it.0 as usize >= old.blocks.len()).collect();
    blocks.extend(&scalar.blocks);
    let new_insts = &function.insts[old.insts.len()..];
    let joins = scalar.exits.iter().map(|it| it.0).chain([source.header_block()]).flat_map(|it| function.phis(it));
    let operands = new_insts.iter().chain(joins.map(|it| &function[it])).flat_map(|it| &it.operands);
    scalar.context.require(operands.filter(|it| it.ty != Type::Metadata).map(|it| it.value).filter(|&it| match it {
        Value::Inst(id) => (id.0 as usize) < old.insts.len() && !source.defines(it),
        _ => matches!(it, Value::Argument(_)),
    }));
    let used: Vec<_> = scalar.context.leaves().into_iter().collect();
    scalar.context.add_guards();
    let speller = Speller::new(function, false);
    let bodies: Vec<_> = lowered.bodies.iter().map(|&body| speller.block(body)).collect();
    scalar.beside(source.module, Extent::Plan, &used, |parameters| {
        Part { function, speller: &speller, blocks: &blocks, lowered: Some(&lowered), ..scalar.part() }.read(
            source.module,
            parameters,
            &bodies,
        )
    })
}

/// A loop beside the code that a vectorizer has put in its place.
pub(crate) fn outline_region<'m>(
    source: &Loop<'m>,
    pairing: &Pairing<'m>,
    region: &Region,
    entry: Entry,
) -> Result<Obligation<'m>, Skip> {
    let (after, function) = (&pairing.after, &pairing.after.function);
    // A value that an earlier loop gives is a leaf on both sides, since that loop may be vectorized too.
    let ends_loop = |phi: InstId| {
        source.function()[phi].incoming().any(|(_, from)| source.prepared.loops.cycles.innermost(from.0).is_some())
    };
    let is_kept = |phi: InstId| pairing.value_after(Value::Inst(phi)).is_some() && ends_loop(phi);
    let is_kept_after =
        |phi: InstId| matches!(pairing.value_before(Value::Inst(phi)), Some(Value::Inst(own)) if is_kept(own));
    let mut scalar = Scalar::new(source, entry, &is_kept);
    let mut context = Context::new(pairing.module, after, region.before, entry, &is_kept_after);
    let insts = region
        .blocks
        .iter()
        .flat_map(|&block| &function[block].insts)
        .chain(region.exits.iter().flat_map(|(_, phis)| phis));
    context.require_for(&region.blocks, insts.copied().chain(function.terminator(region.before)));
    let mut shared = FxHashMap::default();
    for leaf in context.leaves() {
        let own = match leaf {
            Leaf::Value(value) => pairing.value_before(value).map(Leaf::Value),
            Leaf::Iteration(header) => pairing.block_before(header).map(Leaf::Iteration),
        };
        shared.insert(
            own.ok_or(Skip::Unpaired("the vector code starts from a value that has no match in the scalar code"))?,
            leaf,
        );
    }
    let used: Vec<_> = context
        .leaves()
        .into_iter()
        .filter_map(|leaf| shared.iter().find(|it| *it.1 == leaf).map(|it| *it.0))
        .collect();
    scalar
        .context
        .require(used.iter().filter_map(|leaf| if let Leaf::Value(value) = leaf { Some(*value) } else { None }));
    scalar.context.add_guards();
    if used.iter().any(|leaf| matches!(leaf, Leaf::Value(_)) && !scalar.context.leaves().contains(leaf)) {
        return Err(Skip::Unpaired("a value before the loop is not computed alike in both"));
    }
    let speller = Speller::new(function, false);
    let part = Part {
        function,
        speller: &speller,
        context: &context,
        before: region.before,
        blocks: &region.blocks,
        exits: &region.exits,
        masks: &scalar.masks,
        lowered: None,
    };
    let bodies: Vec<_> = region.bodies.iter().map(|&body| speller.block(body)).collect();
    let outlined = scalar.beside(source.module, Extent::Loop, &used, |parameters| {
        let own: Vec<_> = parameters
            .iter()
            .map(|(leaf, ty)| (leaf.and_then(|leaf| shared.get(&leaf).copied()), ty.clone()))
            .collect();
        part.read(pairing.module, &own, &bodies)
    });
    outlined.map(|(obligation, _)| obligation)
}

/// A whole function beside its namesake. `bodies` are blocks of `after`.
pub(crate) fn outline_functions<'m>(
    before: (&'m Module, &'m Function),
    after: (&'m Module, &'m Function),
    bodies: Vec<BlockId>,
) -> Result<Obligation<'m>, Skip> {
    let types = |function: &'m Function| function.parameters.iter().map(|it| &it.ty).chain([&function.result]);
    if !types(before.1).eq(types(after.1)) {
        return Err(Skip::Unpaired("the two functions have different types"));
    }
    let leaves = (0..before.1.parameters.len() as u32).map(|index| Leaf::Value(Value::Argument(index)));
    let loops = crate::ir::Loops::new(before.1);
    let headers = loops.cycles.ids().map(|cycle| BlockId(loops.cycles.header(cycle))).collect();
    let side = |(module, function), bodies| Side { module, function: Cow::Borrowed(function), bodies };
    let promises = |it: &'m crate::ir::Parameter| (it.attributes, it.pointee.align, it.pointee.bytes, &it.range);
    if let Some((_, changed)) =
        before.1.parameters.iter().zip(&after.1.parameters).find(|(a, b)| promises(a) != promises(b))
    {
        return Err(Skip::UnknownPromise(format!("the attributes of %{}", changed.name)));
    }
    let mut assumptions = Assumptions::new();
    let parameters = parameters(before.0, before.1, &loops.predecessors, leaves, &mut assumptions);
    Ok(Obligation {
        extent: Extent::Function,
        assumptions,
        parameters: parameters.into_iter().map(|(parameter, _)| parameter).collect(),
        exits: Vec::new(),
        results: vec![("the result".into(), before.1.result.clone())],
        reference: side(before, headers),
        subject: side(after, bodies),
        own_in_nest: None,
    })
}
