//! The IR builder as a plan sees it: values that know whether they have lanes, and the recipe of each instruction.

use rustc_hash::FxHashMap;

use crate::ir::{BlockId, Builder, Constant, Flags, Inst, InstId, Opcode, Operand, Predicate, Shape, Type, Value};
use crate::plan::RecipeId;

#[derive(Clone, Debug, PartialEq)]
enum Content {
    Value(Value),
    /// It is added to the function where it is used.
    Constant(Constant),
}

/// An operand.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Val {
    content: Content,
    pub ty: Type,
    /// It has a lane for each iteration. An IR vector that one iteration computes does not.
    pub is_wide: bool,
}

impl Val {
    pub fn scalar(value: Value, ty: &Type) -> Val {
        Val { content: Content::Value(value), ty: ty.clone(), is_wide: false }
    }

    pub fn constant(constant: Constant, ty: &Type) -> Val {
        Val { content: Content::Constant(constant), ty: ty.clone(), is_wide: false }
    }

    /// A whole number, as an integer or a float.
    pub fn int(number: i128, ty: &Type) -> Val {
        Val::constant(Constant::number(number, ty), ty)
    }

    /// A vector of fixed length with these numbers in its lanes.
    pub fn ints(numbers: impl Iterator<Item = u64>, lane: &Type) -> Val {
        let lanes: Vec<_> = numbers.map(|number| (lane.clone(), Constant::number(number.into(), lane))).collect();
        let ty = Type::vector(lanes.len() as u64, false, lane.clone());
        Val::constant(Constant::Aggregate(lanes.into()), &ty).wide_if(true)
    }

    pub fn truth(holds: bool) -> Val {
        Val::int(holds.into(), &Type::BOOL)
    }

    pub fn poison(ty: &Type, is_wide: bool) -> Val {
        Val::constant(Constant::Poison, ty).wide_if(is_wide)
    }

    fn of(result: Operand, is_wide: bool) -> Val {
        Val { content: Content::Value(result.value), ty: result.ty, is_wide }
    }

    pub fn wide_if(self, is_wide: bool) -> Val {
        Val { is_wide, ..self }
    }

    pub fn as_constant(&self) -> Option<&Constant> {
        match &self.content {
            Content::Constant(constant) => Some(constant),
            Content::Value(_) => None,
        }
    }

    /// A truth value is no number.
    pub fn as_int(&self) -> Option<i128> {
        if matches!(self.ty, Type::Int(2..)) { self.as_constant()?.as_int() } else { None }
    }

    /// The type of one iteration's value.
    pub fn lane_type(&self) -> &Type {
        if self.is_wide { self.ty.lane() } else { &self.ty }
    }
}

/// The recipe that an instruction is part of: in the main plan or its epilogue, and in a replicate region its lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub is_epilogue: bool,
    pub recipe: RecipeId,
    pub lane: Option<u32>,
}

pub(super) struct LaneBuilder<'f> {
    pub ir: Builder<'f>,
    /// Each place, with the first instruction that was made there.
    places: Vec<(InstId, Option<Place>)>,
}

impl<'f> LaneBuilder<'f> {
    pub fn new(ir: Builder<'f>) -> Self {
        LaneBuilder { ir, places: Vec::new() }
    }

    pub fn place(&self) -> Option<Place> {
        self.places.last()?.1
    }

    pub fn set_place(&mut self, place: Option<Place>) {
        self.places.push((self.ir.next_inst(), place));
    }

    /// The place of each instruction that has one.
    pub fn places(&self) -> FxHashMap<InstId, Place> {
        let ends = self.places.iter().skip(1).map(|&(first, _)| first).chain([self.ir.next_inst()]);
        let mut places = FxHashMap::default();
        for (&(first, place), end) in self.places.iter().zip(ends) {
            if let Some(place) = place {
                places.extend((first.0..end.0).map(|id| (InstId(id), place)));
            }
        }
        places
    }

    /// `value` for a use of type `ty`. An integer constant takes that width; anything else had better have the type.
    pub fn used_as(&mut self, value: &Val, ty: &Type) -> Operand {
        match &value.content {
            Content::Value(defined) => Operand::new(*defined, ty.clone()),
            Content::Constant(Constant::Int(number)) if ty.is_int() => {
                self.ir.constant(Constant::number(*number, ty), ty.clone())
            }
            Content::Constant(constant) => self.ir.constant(constant.clone(), ty.clone()),
        }
    }

    fn used(&mut self, value: &Val) -> Operand {
        self.used_as(value, &value.ty)
    }

    pub fn branch(&mut self, condition: &Val, then: BlockId, otherwise: BlockId) {
        let condition = self.used(condition);
        self.ir.branch(condition, then, otherwise);
    }

    pub fn phi(&mut self, ty: &Type, is_wide: bool) -> (Val, InstId) {
        let phi = self.ir.phi(ty.clone());
        (Val::scalar(Value::Inst(phi), ty).wide_if(is_wide), phi)
    }

    pub fn add_incoming(&mut self, phi: InstId, value: &Val, from: BlockId) {
        let ty = self.ir.function()[phi].ty.clone();
        let value = self.used_as(value, &ty).value;
        self.ir.add_incoming(phi, value, from);
    }

    /// An instruction like `model`, for one iteration. There is a value for each of its operands.
    pub fn copy(&mut self, model: &Inst, values: &[Val]) -> Val {
        let values: Vec<_> =
            values.iter().zip(&model.operands).map(|(value, operand)| self.used_as(value, &operand.ty).value).collect();
        Val::of(self.ir.copy(model, values), false)
    }

    pub fn binary(&mut self, opcode: Opcode, flags: Flags, a: &Val, b: &Val) -> Val {
        match (opcode, a.as_int(), b.as_int()) {
            (Opcode::Add, Some(a_number), Some(b_number)) if flags.is_empty() => {
                Val::int(a_number.wrapping_add(b_number), &a.ty)
            }
            (Opcode::Sub, Some(a_number), Some(b_number)) if flags.is_empty() => {
                Val::int(a_number.wrapping_sub(b_number), &a.ty)
            }
            (Opcode::Mul, Some(a_number), Some(b_number)) if flags.is_empty() => {
                Val::int(a_number.wrapping_mul(b_number), &a.ty)
            }
            (Opcode::Add | Opcode::Sub, _, Some(0)) | (Opcode::Mul, _, Some(1)) => a.clone(),
            _ => {
                let (left, right) = (self.used(a), self.used_as(b, &a.ty));
                Val::of(self.ir.binary(opcode, flags, left, right), a.is_wide)
            }
        }
    }

    pub fn plain(&mut self, opcode: Opcode, a: &Val, b: &Val) -> Val {
        self.binary(opcode, Flags::empty(), a, b)
    }

    pub fn unary(&mut self, opcode: Opcode, flags: Flags, value: &Val) -> Val {
        let operand = self.used(value);
        Val::of(self.ir.unary(opcode, flags, operand), value.is_wide)
    }

    pub fn freeze(&mut self, value: &Val) -> Val {
        self.unary(Opcode::Freeze, Flags::empty(), value)
    }

    pub fn compare(&mut self, predicate: Predicate, flags: Flags, a: &Val, b: &Val) -> Val {
        let (left, right) = (self.used(a), self.used_as(b, &a.ty));
        Val::of(self.ir.compare(predicate, flags, left, right), a.is_wide)
    }

    pub fn select(&mut self, condition: &Val, then: &Val, otherwise: &Val) -> Val {
        self.select_with(Flags::empty(), condition, then, otherwise)
    }

    pub fn select_with(&mut self, flags: Flags, condition: &Val, then: &Val, otherwise: &Val) -> Val {
        let (condition, first, second) = (self.used(condition), self.used(then), self.used(otherwise));
        Val::of(self.ir.select(flags, condition, first, second), then.is_wide)
    }

    /// `to` is the type of a lane.
    pub fn cast(&mut self, opcode: Opcode, flags: Flags, value: &Val, to: &Type) -> Val {
        let to = if value.is_wide { value.ty.with_lane(to.clone()) } else { to.clone() };
        if opcode == Opcode::ZExt && value.ty == to {
            return value.clone();
        }
        let operand = self.used(value);
        Val::of(self.ir.cast(opcode, flags, operand, to), value.is_wide)
    }

    /// An integer as an integer of another width, or as a float.
    pub fn convert(&mut self, value: &Val, to: &Type, is_signed: bool) -> Val {
        let opcode = match (value.ty.lane(), to, value.as_int()) {
            (from, _, _) if from == to => return value.clone(),
            (_, Type::Int(_), Some(number)) if number >= 0 || is_signed => return Val::int(number, to),
            (Type::Int(from), Type::Int(to), _) if from > to => Opcode::Trunc,
            (_, Type::Float(_), _) if is_signed => Opcode::SiToFp,
            (_, Type::Float(_), _) => Opcode::UiToFp,
            _ if is_signed => Opcode::SExt,
            _ => Opcode::ZExt,
        };
        self.cast(opcode, Flags::empty(), value, to)
    }

    /// `base` moved by `index` times `scale` bytes.
    pub fn offset(&mut self, flags: Flags, base: &Val, index: &Val, scale: i64) -> Val {
        if index.as_int() == Some(0) {
            return base.clone();
        }
        let byte = Type::Int(8);
        let element = if scale == 1 { byte } else { Shape::Array { len: scale as u64, element: byte }.into() };
        let (pointer, elements) = (self.used(base), self.used(index));
        Val::of(self.ir.element_pointer(flags, element, pointer, elements), base.is_wide || index.is_wide)
    }

    pub fn load(&mut self, ty: &Type, is_wide: bool, address: &Val, align: u64) -> Val {
        let address = self.used(address);
        Val::of(self.ir.load(ty.clone(), address, align), is_wide)
    }

    pub fn store(&mut self, value: &Val, address: &Val, align: u64) -> Val {
        let (value, address) = (self.used(value), self.used(address));
        Val::of(self.ir.store(value, address, align), false)
    }

    /// `name` is without `llvm.`, and `overloads` are the types that its full name ends in.
    pub fn intrinsic(
        &mut self,
        name: &str,
        overloads: &[&Type],
        flags: Flags,
        arguments: &[&Val],
        result: &Type,
    ) -> Val {
        let arguments = arguments.iter().map(|argument| self.used(argument)).collect();
        Val::of(self.ir.intrinsic(name, overloads, flags, arguments, result.clone()), result.length().is_some())
    }

    /// A vector of type `ty` with `value` in each lane.
    pub fn splat(&mut self, value: &Val, ty: &Type) -> Val {
        if let Some(constant) = value.as_constant() {
            return Val::constant(Constant::Splat(Box::new((value.ty.clone(), constant.clone()))), ty).wide_if(true);
        }
        let poison = Val::poison(ty, true);
        let first = self.insert(&poison, value, &Val::int(0, &Type::I32));
        self.shuffle_by(&first, &poison, &Val::constant(Constant::Zero, &ty.with_lane(Type::I32)))
    }

    pub fn insert(&mut self, vector: &Val, value: &Val, lane: &Val) -> Val {
        let (vector, value, lane) = (self.used(vector), self.used(value), self.used(lane));
        Val::of(self.ir.insert_element(vector, value, lane), true)
    }

    pub fn extract(&mut self, value: &Val, lane: &Val) -> Val {
        if !value.is_wide {
            return value.clone();
        }
        let (vector, lane) = (self.used(value), self.used(lane));
        Val::of(self.ir.extract_element(vector, lane), false)
    }

    pub fn shuffle(&mut self, first: &Val, second: &Val, picks: impl Iterator<Item = u64>) -> Val {
        self.shuffle_by(first, second, &Val::ints(picks, &Type::I32))
    }

    fn shuffle_by(&mut self, first: &Val, second: &Val, picks: &Val) -> Val {
        let (first, second, picks) = (self.used(first), self.used(second), self.used(picks));
        Val::of(self.ir.shuffle(first, second, picks), true)
    }
}
