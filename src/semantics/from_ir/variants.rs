//! The vector function ABI: which scalar function a vector one stands for, and how it takes its arguments.

use compact_str::CompactString;
use rustc_hash::{FxHashMap, FxHashSet};

use super::library::library_intrinsic;
use super::{Compiled, Compiler, Lanes, NotModelled, column};
use crate::ir::{Flags, FloatKind, Inst, Module, Predicate, Shape, Type, intrinsic};
use crate::semantics::{Call, Callee, Effects, IntOp, Scalar};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Passing {
    /// A lane of a vector, or one scalar for all lanes.
    AsItIs,
    /// The first lane's value. Each further lane has this much more.
    Linear(i64),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Variant {
    pub scalar: CompactString,
    pub parameters: Vec<Passing>,
    /// `None` if it is scalable.
    pub lanes: Option<usize>,
    /// A mask follows the parameters.
    pub is_masked: bool,
}

/// The variants that some modules name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Variants {
    by_vector_name: FxHashMap<CompactString, Variant>,
    scalars: FxHashSet<CompactString>,
}

impl Variants {
    /// Those that the source's module names, and those that LLVM adds to the target's from a vector library.
    pub fn of(source: &Module, target: &Module) -> Variants {
        let added = target.variant_names().filter_map(read).filter(|(name, it)| it.is_of_library(name, target));
        let by_vector_name: FxHashMap<_, _> = added.chain(source.variant_names().filter_map(read)).collect();
        Variants { scalars: by_vector_name.values().map(|it| it.scalar.clone()).collect(), by_vector_name }
    }

    /// Whether an entry of `vector-function-abi-variant` says nothing that is not known here.
    pub fn knows(&self, entry: &str) -> bool {
        read(entry).is_some_and(|(name, variant)| self.by_vector_name.get(&name) == Some(&variant))
    }

    /// The function that a vector one stands for.
    pub fn scalar_of(&self, vector: &str) -> Option<CompactString> {
        Variants::find(Some(self), vector).map(|variant| variant.scalar)
    }

    /// Without the modules' lists, a name of the ABI says what it stands for.
    pub(super) fn find(variants: Option<&Variants>, callee: &str) -> Option<Variant> {
        match variants {
            Some(variants) => variants.by_vector_name.get(callee).cloned(),
            None => Some(read(callee)?.1),
        }
    }

    pub(super) fn has_variant(&self, scalar: &str) -> bool {
        self.scalars.contains(scalar)
    }
}

impl Variant {
    /// Whether a vector library may have it, as `name`, for a function of the C library or an intrinsic.
    fn is_of_library(&self, name: &str, module: &Module) -> bool {
        const OTHERS: &str = "acosh asinh atanh cbrt cdfnorm cdfnorminv cospi erf erfc erfcinv erfinv expm1 fdim fmod
            hypot ilogb lgamma log1p logb modf nextafter sincos sincospi sinpi tanpi tgamma";
        let Some(scalar) = module.declared(&self.scalar).filter(|_| module.function(name).is_none()) else {
            return false;
        };
        let parameters: Vec<_> = scalar.parameters.iter().map(|it| &it.ty).collect();
        let is_single = parameters.first() == Some(&&Type::Float(FloatKind::Float));
        if let Some(base) = intrinsic::base_name(&self.scalar) {
            return self.is_spelled(name, base, is_single);
        }
        let plain = self.scalar.trim_start_matches("__").trim_end_matches("_finite");
        let Some(stem) = plain.strip_suffix(if is_single { "f" } else { "" }) else { return false };
        let is_library = library_intrinsic(plain, &parameters, &scalar.result).is_some()
            || OTHERS.split_whitespace().any(|it| it == stem);
        is_library && self.is_spelled(name, stem, is_single)
    }

    /// Whether `name` is what one of LLVM's vector libraries calls the function `stem`, in this width and precision.
    fn is_spelled(&self, name: &str, stem: &str, is_single: bool) -> bool {
        let (suffix, letter, precision, bits) = if is_single { ("f", 'f', 's', 32) } else { ("", 'd', 'd', 64) };
        if let Some((_, own)) = read(name) {
            return own.lanes == self.lanes && (own.scalar == self.scalar || own.scalar == format!("{stem}{suffix}"));
        }
        let lanes = self.lanes.unwrap_or(0);
        // Arm has other names for the routines that return a pair.
        let (of_pair, name) = (stem.replace("sincos", "cexpi"), name.replace("_stret", ""));
        let spellings = [
            format!("v{stem}{suffix}"),
            format!("_simd_{stem}_{letter}{lanes}"),
            format!("__{stem}{letter}{lanes}"),
            format!("__svml_{stem}{suffix}{lanes}"),
            format!("amd_vr{precision}{lanes}_{stem}{suffix}"),
        ];
        let of_arm =
            |stem: &str| name == format!("armpl_v{stem}q_f{bits}") || name == format!("armpl_sv{stem}_f{bits}_x");
        spellings.contains(&name)
            || of_arm(stem)
            || of_arm(&of_pair)
            || name.starts_with(&format!("Sleef_{stem}{letter}x_"))
    }
}

impl Compiler<'_> {
    /// The scalar function in each lane that is on. The lanes that are off are poison.
    pub(super) fn vector_variant(
        &mut self,
        variant: &Variant,
        inst: &Inst,
        flags: Flags,
        arguments: &[Lanes],
    ) -> Compiled<Lanes> {
        let lanes = arguments.iter().map(Vec::len).max().unwrap_or(1).max(self.length(&inst.ty));
        let types: Vec<_> = inst.arguments().iter().take(variant.parameters.len()).map(|it| it.ty.lane()).collect();
        let result = match self.module.layout.shape(&inst.ty) {
            Some(Shape::Struct { fields, packed }) => {
                Shape::Struct { fields: fields.iter().map(|it| it.lane().clone()).collect(), packed: *packed }.into()
            }
            _ => inst.ty.lane().clone(),
        };
        let declared = self.module.declared(&variant.scalar);
        let is_as_declared = self.declaration(inst).is_none_or(|it| {
            it.result == inst.ty && it.parameters.iter().map(|it| &it.ty).eq(inst.arguments().iter().map(|it| &it.ty))
        });
        if !is_as_declared
            || variant.lanes.is_some_and(|own| own != lanes)
            || arguments.len() != variant.parameters.len() + usize::from(variant.is_masked)
            || arguments.iter().any(|it| it.len() != lanes && it.len() != 1)
            || declared.is_some_and(|it| !it.parameters.iter().map(|it| &it.ty).eq(types.iter().copied()))
        {
            return Err(NotModelled);
        }
        let is_pure = self.may_be_reordered(&variant.scalar, &types, &result);
        let mut by_member = vec![Vec::new(); self.scalars(&result)?.len()];
        for lane in 0..lanes {
            self.origin.lane = Some(lane as u32);
            self.spend(arguments.len())?;
            let mut own = column(arguments, lane);
            let mask = own.split_off(variant.parameters.len()).pop().unwrap_or(self.truth(true));
            let off = self.number(0, mask.ty);
            let is_on = if mask.ty == Scalar::BOOL { mask } else { self.compare(Predicate::Ne, mask, off) };
            for (argument, passing) in own.iter_mut().zip(&variant.parameters) {
                let Passing::Linear(step) = *passing else { continue };
                let distance = self.number(i128::from(step) * lane as i128, Scalar::Int(argument.ty.bits()));
                *argument = match argument.ty {
                    Scalar::Pointer(_) => self.offset(*argument, distance, 1, Flags::empty()),
                    _ => self.int(IntOp::Add, *argument, distance),
                };
            }
            let results = if is_pure || intrinsic::base_name(&variant.scalar).is_some() {
                self.pure_call(inst, &variant.scalar, flags, (&types, &result), own, is_on)?
            } else {
                let each: Vec<_> = own.iter().map(|&argument| vec![argument]).collect();
                let effects = declared.map_or_else(|| Effects::unknown(&own), |it| self.declared_effects(it, &each));
                let (callee, results) = (Callee::Function(variant.scalar.clone()), self.fresh(&result)?);
                self.emit_call(
                    Call { callee: callee.clone(), effects, arguments: own.clone(), results: results.clone() },
                    is_on,
                );
                self.with_call_flags(&callee, inst.flags, &own, results, is_on)?
            };
            by_member.iter_mut().zip(results).for_each(|(all, result)| all.push(result));
        }
        self.origin.lane = None;
        if !self.code.variants_of.contains(&variant.scalar) {
            self.code.variants_of.push(variant.scalar.clone());
        }
        Ok(by_member.concat())
    }
}

/// From `_ZGV<isa><mask><lanes><parameters>_<scalar name>`, perhaps with the vector function's name in brackets.
fn read(mangled: &str) -> Option<(CompactString, Variant)> {
    let (name, redirected) = crate::ir::split_variant(mangled).unwrap_or((mangled, mangled));
    let rest = name.strip_prefix("_ZGV")?;
    let (shape, scalar) = rest.strip_prefix("_LLVM_").or(rest.get(1..))?.split_once('_')?;
    let (mask, rest) = shape.split_at_checked(1)?;
    let (lanes, mut rest) =
        rest.split_at(rest.find(|it: char| !it.is_ascii_digit() && it != 'x').unwrap_or(rest.len()));
    let mut parameters = Vec::new();
    while let Some((letter, more)) = rest.split_at_checked(1) {
        let digits = more.strip_prefix('n').unwrap_or(more);
        rest = digits.trim_start_matches(|it: char| it.is_ascii_digit());
        let size: i64 = digits[..digits.len() - rest.len()].parse().unwrap_or(1);
        match letter {
            "v" | "u" => parameters.push(Passing::AsItIs),
            "l" => parameters.push(Passing::Linear(if more.starts_with('n') { -size } else { size })),
            _ => return None,
        }
    }
    Some((
        redirected.into(),
        Variant { scalar: scalar.into(), parameters, lanes: lanes.parse().ok(), is_masked: mask == "M" },
    ))
}
