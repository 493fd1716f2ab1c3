//! What alias scopes and type tags promise of each access, and whether the source's imply the target's.

use super::scopes::Scoped;
use super::terms::Term;
use super::trace::Trace;
use crate::ir::InstId;
use crate::ir::alias::tbaa_implies;
use crate::obligation::{Obligation, Side};
use crate::semantics::Action;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// An instruction's `!tbaa`, `!alias.scope` and `!noalias`. Instructions that are alike in these promise the same.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Tags {
    pub tbaa: Option<u32>,
    pub scopes: Option<u32>,
    pub excluded: Option<u32>,
}

/// The promises of one side, worked out once for each two kinds of instruction.
pub(super) struct Promises<'m> {
    pub side: &'m Side<'m>,
    pub tags: FxHashMap<InstId, Tags>,
    pub by_tbaa: FxHashMap<[Option<u32>; 2], bool>,
    pub by_scopes: FxHashMap<[Tags; 2], Vec<u32>>,
    /// The scopes that the code declares. Each is taken to stand for the other side's of the same position.
    pub declared: IndexSet<u32, FxBuildHasher>,
}

pub(super) struct Metadata<'m> {
    pub source: Promises<'m>,
    pub target: Promises<'m>,
    pub implied: FxHashMap<[Option<u32>; 2], bool>,
    /// By register of the target. A lane of a wide load that nothing uses is no access, as in an interleave group's gap.
    pub is_used: Option<Vec<bool>>,
}

/// Whether the alias scopes of these instructions of the target promise no more than the source's do.
pub(crate) fn are_scopes_implied(whole: &Obligation, all: &[Scoped]) -> bool {
    Metadata::new(whole).are_scopes_implied(all)
}

impl<'m> Promises<'m> {
    pub fn new(side: &'m Side<'m>) -> Self {
        let declared = side
            .code
            .ops
            .iter()
            .filter_map(|op| if let Action::DeclareScope(scope) = op.action { Some(scope) } else { None });
        let (tags, by_tbaa, by_scopes) = Default::default();
        Promises { side, tags, by_tbaa, by_scopes, declared: declared.collect() }
    }

    /// The positions of the declared scopes among those that keep the two apart. `None` if none does.
    pub fn lapses(&mut self, a: InstId, b: InstId) -> Option<Vec<usize>> {
        let scopes = self.apart_by_scopes(a, b).to_vec();
        (!scopes.is_empty()).then(|| scopes.iter().filter_map(|scope| self.declared.get_index_of(scope)).collect())
    }

    pub fn positions(&self, trace: &Trace) -> Vec<(Option<usize>, Term)> {
        trace.declared.iter().map(|(scope, guard)| (self.declared.get_index_of(scope), *guard)).collect()
    }

    pub fn tags(&mut self, inst: InstId) -> Tags {
        let function = self.side.function;
        *self.tags.entry(inst).or_insert_with(|| {
            let node = |kind| function.attachment(&function[inst], kind);
            Tags { tbaa: node("tbaa"), scopes: node("alias.scope"), excluded: node("noalias") }
        })
    }

    pub fn apart_by_tbaa(&mut self, a: InstId, b: InstId) -> bool {
        let (Side { module, function, .. }, key) = (self.side, [a, b].map(|inst| self.tags(inst).tbaa));
        *self.by_tbaa.entry(key).or_insert_with(|| module.tbaa_apart(function, &function[a], &function[b]))
    }

    /// The scopes by which the two are apart.
    pub fn apart_by_scopes(&mut self, a: InstId, b: InstId) -> &[u32] {
        let (Side { module, function, .. }, key) =
            (self.side, [a, b].map(|inst| Tags { tbaa: None, ..self.tags(inst) }));
        self.by_scopes.entry(key).or_insert_with(|| module.scopes_apart(function, &function[a], &function[b]))
    }
}

impl<'m> Metadata<'m> {
    pub fn new(obligation: &'m Obligation<'m>) -> Self {
        let (source, target) = (Promises::new(&obligation.source), Promises::new(&obligation.target));
        Metadata { source, target, implied: FxHashMap::default(), is_used: None }
    }

    /// A scope that is declared again between two accesses says nothing of them.
    pub fn source_keeps_apart(&mut self, a: InstId, b: InstId, is_redeclared: impl Fn(u32) -> bool) -> bool {
        self.source.apart_by_tbaa(a, b) || {
            let scopes = self.source.apart_by_scopes(a, b);
            !scopes.is_empty() && !scopes.iter().any(|&scope| is_redeclared(scope))
        }
    }

    pub fn target_has_scopes(&mut self, inst: InstId) -> bool {
        let tags = self.target.tags(inst);
        tags.scopes.is_some() || tags.excluded.is_some()
    }

    pub fn is_tbaa_implied(&mut self, twin: InstId, inst: InstId) -> bool {
        let key = [self.source.tags(twin).tbaa, self.target.tags(inst).tbaa];
        let of = |side: &'m Side<'m>, inst: InstId| (side.module, side.function, &side.function[inst]);
        *self.implied.entry(key).or_insert_with(|| tbaa_implies(of(self.source.side, twin), of(self.target.side, inst)))
    }

    /// Whether the target's op at `index` is a store, or a load whose result counts.
    pub fn counts(&mut self, index: usize) -> bool {
        let code = &self.target.side.code;
        let is_used = self.is_used.get_or_insert_with(|| code.used_registers());
        code.ops[index].action != Action::Load || is_used[code.ops[index].to as usize]
    }

    /// Whether each two of these that the target's scopes keep apart stand for two that the source's do.
    pub fn are_scopes_implied(&mut self, all: &[Scoped]) -> bool {
        let mut kinds = IndexMap::<_, &Scoped, FxBuildHasher>::default();
        for scoped in all {
            let mut twins: Vec<_> =
                scoped.twins.iter().map(|&twin| self.source.tags(twin)).map(|it| (it.scopes, it.excluded)).collect();
            twins.sort_unstable();
            twins.dedup();
            kinds
                .entry((Tags { tbaa: None, ..self.target.tags(scoped.inst) }, twins, scoped.vector_step))
                .or_insert(scoped);
        }
        for (position, a) in kinds.values().enumerate() {
            for b in kinds.values().skip(position).filter(|b| a.vector_step.is_none() || a.vector_step != b.vector_step)
            {
                let mut twins = a.twins.iter().flat_map(|&a| b.twins.iter().map(move |&b| (a, b)));
                let Some(own) = self.target.lapses(a.inst, b.inst) else { continue };
                // The source's promise may lapse only at a declaration at which the target's does.
                if !twins
                    .any(|(a, b)| self.source.lapses(a, b).is_some_and(|all| all.iter().all(|it| own.contains(it))))
                {
                    return false;
                }
            }
        }
        true
    }
}
