//! A plan's arenas, and reading from them.

use std::ops::Index;
use std::sync::Arc;

use compact_str::{CompactString, ToCompactString};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use slotmap::{Key, SlotMap};
use smallvec::SmallVec;

use super::{Assumption, EditError, Factors, Recipe, ScalarLoop, Spelling};
use crate::diagnostic::{Source, Span};
use crate::ir::{Type, sign_extend};

slotmap::new_key_type! {
    /// Names a block or a region of one plan, and of its clones.
    pub struct NodeId;
    /// Names a recipe of one plan, and of its clones.
    pub struct RecipeId;
    /// Names a value of one plan, and of its clones.
    pub struct ValueId;
}

/// An id's index in its arena, for dense side tables.
#[inline]
pub(crate) fn slot(id: impl Key) -> u32 {
    id.data().as_ffi() as u32
}

/// What a [`Node`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NodeKind {
    /// A block of recipes.
    Block,
    /// A block that wraps an IR block: `ir-bb<name>`.
    IrBlock,
    /// A region that repeats. Its back edge is implied.
    Loop,
    /// A region that runs once for each lane.
    Replicator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RegionRole {
    CanonicalIv,
    HeaderMask,
    Unknown,
}

/// A value that a region defines.
#[derive(Clone, Debug)]
pub(crate) struct RegionValue {
    pub value: ValueId,
    pub role: RegionRole,
    /// What follows its `=`.
    pub text: CompactString,
}

/// A block or a region.
#[derive(Clone, Debug)]
pub struct Node {
    pub(crate) name: CompactString,
    pub(crate) kind: NodeKind,
    pub(crate) parent: Option<NodeId>,
    pub(crate) successors: SmallVec<[NodeId; 2]>,
    pub(crate) predecessors: SmallVec<[NodeId; 2]>,
    pub(crate) first: Option<RecipeId>,
    pub(crate) last: Option<RecipeId>,
    pub(crate) entry: Option<NodeId>,
    pub(crate) exiting: Option<NodeId>,
    pub(crate) values: Vec<RegionValue>,
    pub(crate) span: Span,
    pub(crate) successors_span: Span,
    /// LLVM 19 prints no edge from its preheader, which still runs first.
    pub(crate) edge_is_implied: bool,
}

impl Node {
    /// The name as it is printed. Names may repeat, and may be empty.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is a block, a wrapped IR block, a loop or a replicator.
    pub fn kind(&self) -> NodeKind {
        self.kind
    }

    /// Whether it is a loop or a replicator.
    pub fn is_region(&self) -> bool {
        matches!(self.kind, NodeKind::Loop | NodeKind::Replicator)
    }

    /// The region that it lies in.
    pub fn parent(&self) -> Option<NodeId> {
        self.parent
    }

    /// The targets of its edges, in the order of its branch. One may repeat.
    pub fn successors(&self) -> &[NodeId] {
        &self.successors
    }

    /// The sources of the edges into it.
    pub fn predecessors(&self) -> &[NodeId] {
        &self.predecessors
    }

    /// A region's entry node.
    pub fn entry(&self) -> Option<NodeId> {
        self.entry
    }

    /// A region's exiting node.
    pub fn exiting(&self) -> Option<NodeId> {
        self.exiting
    }
}

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Definition {
    /// From outside the plan: an IR value, a constant, or a [`Symbol`].
    LiveIn,
    /// A recipe's result.
    Recipe(RecipeId),
    /// Defined by a region, on entry to it.
    Region(NodeId),
    /// Named in the text, and defined nowhere.
    Undefined,
}

/// One operand of one recipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Use {
    /// The user.
    pub recipe: RecipeId,
    /// The operand's position.
    pub index: usize,
}

/// A live-in, a recipe's result, or a value that a region defines.
#[derive(Clone, Debug)]
pub struct Value {
    pub(crate) name: CompactString,
    pub(crate) spelling: Spelling,
    pub(crate) definition: Definition,
    pub(crate) ty: Option<Type>,
    pub(crate) uses: SmallVec<[Use; 1]>,
    /// Where the text defines it. A value with a span keeps its name when it is printed.
    pub(crate) span: Span,
}

impl Value {
    /// The name, such as `ir<%x>`. Empty for a value that is numbered when the plan is printed.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where it comes from.
    pub fn definition(&self) -> Definition {
        self.definition
    }

    /// The type of one lane, where it is known.
    pub fn ty(&self) -> Option<&Type> {
        self.ty.as_ref()
    }

    /// Its uses, in no particular order.
    pub fn uses(&self) -> &[Use] {
        &self.uses
    }

    /// The number, if this is an integer constant. `true` is -1, as all its bits are set.
    pub fn as_int(&self) -> Option<i128> {
        match (self.spelling, self.definition) {
            (Spelling::Int(number), Definition::LiveIn) => Some(number.get()),
            _ => None,
        }
    }

    /// The IR value or the constant that it stands for, as IR spells that.
    pub(crate) fn ir_text(&self) -> Option<&str> {
        super::literal::ir_text(&self.name)
    }
}

/// A quantity that a plan declares before its blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Symbol {
    /// The number of lanes.
    Vf,
    /// The number of parts.
    Uf,
    /// The scalar iterations that one vector iteration does.
    VfTimesUf,
    /// The scalar iterations that the vector loop does.
    VectorTripCount,
    /// One less than the trip count.
    BackedgeTakenCount,
    /// The scalar loop's iterations.
    TripCount,
}

impl Symbol {
    pub(crate) const SPELLINGS: [(Symbol, &str); 6] = [
        (Symbol::Vf, "VF"),
        (Symbol::Uf, "UF"),
        (Symbol::VfTimesUf, "VF * UF"),
        (Symbol::VectorTripCount, "vector-trip-count"),
        (Symbol::BackedgeTakenCount, "backedge-taken count"),
        (Symbol::TripCount, "original trip-count"),
    ];
}

/// A line such as `Live-in vp<%0> = VF`.
#[derive(Clone, Debug)]
pub(crate) struct Declaration {
    pub symbol: Option<Symbol>,
    pub text: CompactString,
    pub value: ValueId,
    pub span: Span,
}

/// A vectorization plan. See the [module](super) for the model and an example.
///
/// `"...".parse()` reads LLVM's dump syntax, and `Display` prints it.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) name: String,
    pub(crate) factors: Factors,
    pub(crate) entry: NodeId,
    pub(crate) nodes: SlotMap<NodeId, Node>,
    pub(crate) recipes: SlotMap<RecipeId, Recipe>,
    pub(crate) values: SlotMap<ValueId, Value>,
    /// One more than the highest slot of a node, and of a value.
    pub(crate) node_slots: usize,
    pub(crate) value_slots: usize,
    pub(crate) live_ins: IndexMap<(CompactString, Option<Type>), ValueId, FxBuildHasher>,
    pub(crate) declarations: Vec<Declaration>,
    pub(crate) assumptions: Vec<Assumption>,
    pub(crate) scalar_loop: Option<Arc<ScalarLoop>>,
    /// The most scalar iterations that may run at once, where a memory dependence limits that.
    pub(crate) safe_width: Option<u64>,
    /// The values that were given a type. Inference starts from them.
    pub(crate) typed: Vec<ValueId>,
    /// The type of the symbols that are yet to be declared.
    pub(crate) index_type: Option<Type>,
    /// Whether the plan holds every run-time check that it needs, or an assumption for it. LLVM adds them late.
    pub(crate) has_its_checks: bool,
    /// What the reader had to guess, for the verifier to say.
    pub(crate) guesses: Vec<(RecipeId, &'static str)>,
    /// The text that it was read from, until it is edited.
    pub(crate) source: Option<Arc<Source>>,
    /// Whether the graph is as it was read, so that nodes print in that order and under those names.
    pub(crate) graph_as_read: bool,
    /// Whether unnamed blocks left open which successor of some branch is the first.
    pub(crate) branch_order_unknown: bool,
    /// Second definitions of a name in the text, each with the first.
    pub(crate) redefinitions: Vec<(ValueId, ValueId)>,
}

/// A [`NodeId`], a [`RecipeId`] or a [`ValueId`].
pub trait Id: Copy + sealed::Lookup {}

mod sealed {
    pub trait Lookup {
        const WHAT: &str;
        fn is_in(&self, plan: &super::Plan) -> bool;
    }
}

macro_rules! arena {
    ($id:ty, $item:ty, $field:ident, $what:literal) => {
        impl Id for $id {}

        impl sealed::Lookup for $id {
            const WHAT: &str = $what;
            fn is_in(&self, plan: &Plan) -> bool {
                plan.$field.contains_key(*self)
            }
        }

        impl Index<$id> for Plan {
            type Output = $item;
            #[inline]
            #[track_caller]
            fn index(&self, id: $id) -> &$item {
                self.$field.get(id).expect(concat!("this ", $what, " id is stale: what it named has been erased"))
            }
        }
    };
}

arena!(NodeId, Node, nodes, "node");
arena!(RecipeId, Recipe, recipes, "recipe");
arena!(ValueId, Value, values, "value");

impl Plan {
    /// A plan with one empty block, `entry`.
    pub fn new(name: &str) -> Plan {
        Plan::with_entry(name, "entry", NodeKind::Block)
    }

    pub(crate) fn with_entry(name: &str, entry: &str, kind: NodeKind) -> Plan {
        let mut plan = Plan::without_entry(name);
        plan.entry = plan.new_node(entry, kind, None);
        plan
    }

    pub(crate) fn without_entry(name: &str) -> Plan {
        Plan {
            name: name.to_owned(),
            factors: Factors::of_title(name),
            entry: NodeId::null(),
            nodes: SlotMap::default(),
            recipes: SlotMap::default(),
            values: SlotMap::default(),
            node_slots: 0,
            value_slots: 0,
            live_ins: IndexMap::default(),
            declarations: Vec::new(),
            assumptions: Vec::new(),
            scalar_loop: None,
            safe_width: None,
            typed: Vec::new(),
            index_type: None,
            has_its_checks: false,
            guesses: Vec::new(),
            source: None,
            graph_as_read: false,
            branch_order_unknown: false,
            redefinitions: Vec::new(),
        }
    }

    /// The name, such as `Initial VPlan for VF={4},UF>=1`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The node where the plan starts.
    pub fn entry(&self) -> NodeId {
        self.entry
    }

    /// Whether `id` still names something in this plan.
    pub fn contains(&self, id: impl Id) -> bool {
        id.is_in(self)
    }

    pub(crate) fn check<I: Id>(&self, id: I) -> Result<(), EditError> {
        if self.contains(id) { Ok(()) } else { Err(EditError::Stale(I::WHAT)) }
    }

    /// What must hold at run time for the plan to be right.
    pub fn assumptions(&self) -> &[Assumption] {
        &self.assumptions
    }

    /// The recipe that defines `value`.
    pub fn defining_recipe(&self, value: ValueId) -> Option<RecipeId> {
        match self[value].definition {
            Definition::Recipe(recipe) => Some(recipe),
            _ => None,
        }
    }

    pub(crate) fn definer(&self, value: ValueId) -> Option<&Recipe> {
        self.defining_recipe(value).map(|recipe| &self[recipe])
    }

    /// The block or region that defines `value`. A live-in has none.
    pub fn defining_node(&self, value: ValueId) -> Option<NodeId> {
        match self[value].definition {
            Definition::Recipe(recipe) => Some(self[recipe].block),
            Definition::Region(region) => Some(region),
            _ => None,
        }
    }

    /// The recipes that use `value`, once for each use.
    pub fn users(&self, value: ValueId) -> impl Iterator<Item = &Recipe> {
        self[value].uses.iter().map(|used| &self[used.recipe])
    }

    /// Whether a recipe uses `value`, or the plan declares it as its trip count or another [`Symbol`].
    pub fn is_used(&self, value: ValueId) -> bool {
        !self[value].uses.is_empty() || self.declarations.iter().any(|declaration| declaration.value == value)
    }

    /// The value that stands for `symbol`, if the plan declares it.
    pub fn symbol(&self, symbol: Symbol) -> Option<ValueId> {
        self.declarations.iter().find(|declaration| declaration.symbol == Some(symbol)).map(|found| found.value)
    }

    /// The value that stands for `symbol`, which is declared as a live-in if it was not yet.
    pub fn declare(&mut self, symbol: Symbol) -> ValueId {
        self.symbol(symbol).unwrap_or_else(|| {
            let value = self.new_value("", Definition::LiveIn, self.index_type.clone());
            self.declare_as(symbol, value);
            value
        })
    }

    pub(crate) fn declare_as(&mut self, symbol: Symbol, value: ValueId) {
        self.source = None;
        let at = self.declarations.partition_point(|declaration| declaration.symbol < Some(symbol));
        let text = Symbol::SPELLINGS[symbol as usize].1.into();
        self.declarations.insert(at, Declaration { symbol: Some(symbol), text, value, span: Span::default() });
    }

    /// The live-in that prints as `ir<text>`: `%n`, `@table`, `0` or `true`. The same text gives the same value.
    pub fn live_in(&mut self, text: &str) -> ValueId {
        self.typed_live_in(text, None)
    }

    /// As [`live_in`](Self::live_in), with a type for the verifier. `0` as an `i8` and as an `i32` are two values.
    pub fn typed_live_in(&mut self, text: &str, ty: impl Into<Option<Type>>) -> ValueId {
        let ty = if matches!(text, "true" | "false") { Some(Type::BOOL) } else { ty.into() };
        let key = (CompactString::from(text), ty.clone().filter(|_| !text.starts_with(['%', '@'])));
        if let Some(&known) = self.live_ins.get(&key) {
            return known;
        }
        let value = self.new_value(&ir_name(text), Definition::LiveIn, ty);
        self.live_ins.insert(key, value);
        value
    }

    /// An integer constant, wrapped to the width of `ty`.
    pub(crate) fn integer(&mut self, number: i128, ty: Option<Type>) -> ValueId {
        let text = match ty {
            Some(Type::Int(1)) => (number & 1 == 1).to_compact_string(),
            Some(Type::Int(bits)) => sign_extend(number, bits).to_compact_string(),
            _ => number.to_compact_string(),
        };
        self.typed_live_in(&text, ty)
    }

    pub(crate) fn new_value(&mut self, name: &str, definition: Definition, ty: Option<Type>) -> ValueId {
        let is_typed = ty.is_some();
        let value = Value {
            name: name.into(),
            spelling: Spelling::of(name),
            definition,
            ty,
            uses: SmallVec::new(),
            span: Span::default(),
        };
        let id = self.values.insert(value);
        self.value_slots = self.value_slots.max(slot(id) as usize + 1);
        self.typed.extend(is_typed.then_some(id));
        id
    }

    pub(crate) fn set_type(&mut self, value: ValueId, ty: Type) {
        if self.values[value].ty.replace(ty).is_none() {
            self.typed.push(value);
        }
    }
}

/// `ir<text>`.
pub(crate) fn ir_name(text: &str) -> CompactString {
    let mut name = CompactString::const_new("ir<");
    name.push_str(text);
    name.push('>');
    name
}
