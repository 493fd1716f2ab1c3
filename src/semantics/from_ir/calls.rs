//! Calls: which are looked into, and what the others are known by.

use std::fmt::Write;

use super::kept::annotation;
use super::library::library_intrinsic;
use super::unmodelled::operation;
use super::variants::Variants;
use super::{Compiled, Compiler, Lanes, NotModelled, column};
use crate::ir::{
    Attribute, AttributeList, Attributes, Constant, Flags, Function, Inst, Memory, ModRef, Opcode, Treatment, Type,
    intrinsic,
};
use crate::semantics::{Action, Call, Callee, Effects, FloatOp, Scalar, Slot};

/// What holds of every intrinsic that is known.
const OF_INTRINSICS: [&str; 7] =
    ["mustprogress", "nocallback", "nofree", "norecurse", "nosync", "nounwind", "willreturn"];

/// Those that a call and its callee must agree on, in order.
pub(super) fn abi<'a>(attributes: impl IntoIterator<Item = &'a Attribute>) -> Vec<&'a Attribute> {
    let mut all: Vec<_> = attributes.into_iter().filter(|it| it.treatment == Treatment::Abi).collect();
    all.sort_unstable();
    all
}

impl<'a> Compiler<'a> {
    /// That of the function which `inst` calls. What an intrinsic's says does not count.
    pub(super) fn declaration(&self, inst: &Inst) -> Option<&'a Function> {
        let name = self.function.callee(inst).filter(|name| intrinsic::base_name(name).is_none())?;
        self.module.declared(name)
    }

    pub(super) fn call(&mut self, inst: &Inst, flags: Flags) -> Compiled<Lanes> {
        let call = inst.call().ok_or(NotModelled)?;
        let indices = call.arguments.clone().filter(|&index| inst.operands[index].ty != Type::Metadata);
        let operands = indices.map(|index| Ok((index, self.argument(inst, index)?))).collect::<Compiled<Vec<_>>>()?;
        self.keep_call_attributes(inst, &operands)?;
        let arguments: Vec<_> = operands.iter().map(|(_, lanes)| lanes.clone()).collect();
        match self.attempt_value(&inst.ty, |compiler| compiler.modelled_call(inst, flags, &arguments))? {
            Some(lanes) => Ok(lanes),
            None => self.opaque_call(inst, operands),
        }
    }

    fn modelled_call(&mut self, inst: &Inst, flags: Flags, arguments: &[Lanes]) -> Compiled<Lanes> {
        let (Some(call), Some(callee), None) = (inst.call(), self.function.callee(inst), self.successor) else {
            return Err(NotModelled);
        };
        let (name, mut types) = (intrinsic::base_name(callee), inst.arguments().iter().map(|it| &it.ty));
        let is_modelled = self.is_modelled(&inst.ty) && types.all(|ty| *ty == Type::Metadata || self.is_modelled(ty));
        if intrinsic::is_ignored(callee) {
            return Ok(Vec::new());
        }
        if !is_modelled || (!call.bundles.is_empty() && name != Some("assume")) {
            return Err(NotModelled);
        }
        if let Some(name) = name {
            // These say how a function is called, or how it may not be changed.
            if self.lasting(inst).any(|it| !matches!(it.name.as_str(), "signext" | "zeroext" | "noext" | "...")) {
                return Err(NotModelled);
            }
            return self.intrinsic(name, inst, flags, arguments);
        }
        let declared = self.declaration(inst).map(|it| abi(self.module.compared(&it.attributes))).unwrap_or_default();
        if !self.lasting(inst).filter(|it| it.treatment == Treatment::Same).all(|it| it.name == "nobuiltin")
            || abi(self.module.compared(&call.attributes)) != declared
        {
            return Err(NotModelled);
        }
        if let Some(variant) = Variants::find(self.settings.variants, callee) {
            return self.vector_variant(&variant, inst, flags, arguments);
        }
        let types: Vec<_> = inst.arguments().iter().map(|it| &it.ty).collect();
        let is_reordered = self.may_be_reordered(callee, &types, &inst.ty) && self.is_as_declared(inst);
        // The library's functions read nothing but the rounding mode, which LLVM takes to be the default.
        let writes_nothing = self.module.call_attributes(self.function, inst).contains(Attributes::NO_WRITES);
        let is_builtin = writes_nothing && self.builtin(inst, callee, &types, &inst.ty).is_some();
        if !is_reordered && !is_builtin {
            return Err(NotModelled);
        }
        if !writes_nothing && !self.code.taken_as_pure.iter().any(|it| it == callee) {
            self.code.taken_as_pure.push(callee.into());
        }
        let always = self.truth(true);
        self.pure_call(inst, callee, flags, (&types, &inst.ty), column(arguments, 0), always)
    }

    /// That a function has a vector variant says that its calls may be made in any order. LLVM does not believe it of
    /// one that takes a pointer.
    pub(super) fn may_be_reordered(&self, callee: &str, parameters: &[&Type], result: &Type) -> bool {
        self.settings.variants.is_some_and(|it| it.has_variant(callee))
            && *result != Type::Void
            && parameters.iter().all(|ty| ty.is_int() || ty.is_float())
    }

    fn builtin<'n>(
        &self,
        inst: &Inst,
        callee: &'n str,
        parameters: &[&Type],
        result: &Type,
    ) -> Option<(&'n str, Flags)> {
        library_intrinsic(callee, parameters, result).filter(|_| self.may_be_builtin(inst, callee))
    }

    /// A scalar function that does nothing but give its results. Where `mask` is off, those are poison.
    pub(super) fn pure_call(
        &mut self,
        inst: &Inst,
        callee: &str,
        flags: Flags,
        (parameters, result): (&[&Type], &Type),
        arguments: Lanes,
        mask: Slot,
    ) -> Compiled<Lanes> {
        let types: Vec<_> = self.scalars(result)?.into_iter().map(|(ty, _)| ty).collect();
        let known = intrinsic::base_name(callee).map(|name| (name, Flags::empty()));
        let results = match (known.or_else(|| self.builtin(inst, callee, parameters, result)), &types[..]) {
            (Some((name, own)), &[to]) => vec![self.in_one_lane(name, flags | own, &arguments, to)?],
            (Some((name, _)), &[_, second]) => self.two_results(name, flags, &arguments, second)?.to_vec(),
            _ => {
                let declared = self.module.declared(callee).map(|it| self.module.attributes(&it.attributes));
                let effects =
                    Effects::pure(&arguments, declared.is_some_and(|it| it.contains(Attributes::SPECULATABLE)));
                let results: Lanes = types.iter().map(|&ty| self.new_slot(ty)).collect();
                let callee = Callee::Function(callee.into());
                let call =
                    Call { callee: callee.clone(), effects, arguments: arguments.clone(), results: results.clone() };
                self.emit_call(call, mask);
                return self.with_call_flags(&callee, inst.flags, &arguments, results, mask);
            }
        };
        let in_mask = |lane: Slot| {
            let off = self.poison(lane.ty);
            self.select(mask, lane, off)
        };
        Ok(results.into_iter().map(in_mask).collect())
    }

    /// What fast-math flags do to a call that is not looked into.
    pub(super) fn with_call_flags(
        &mut self,
        callee: &Callee,
        flags: Flags,
        arguments: &[Slot],
        mut results: Lanes,
        mask: Slot,
    ) -> Compiled<Lanes> {
        let excluded =
            if flags.contains(Flags::NNAN) { 0x003 } else { 0 } | if flags.contains(Flags::NINF) { 0x204 } else { 0 };
        for &argument in arguments.iter().filter(|it| excluded != 0 && matches!(it.ty, Scalar::Float(_))) {
            self.spend(results.len())?;
            let is_excluded = self.float(FloatOp::Class(excluded), Flags::empty(), &[argument], Scalar::BOOL)?;
            results = results.into_iter().map(|lane| self.poison_if(lane, is_excluded)).collect();
        }
        // What they let a later pass do to an unknown function is not known.
        let is_modelled = results.iter().all(|lane| matches!(lane.ty, Scalar::Float(_)));
        let kept = if is_modelled { flags - Flags::NNAN - Flags::NINF } else { flags };
        for flag in kept.iter() {
            self.keep(&annotation(format!("the flag{flag} on a call of {callee}")), arguments.to_vec(), mask);
        }
        let flags = flags & (Flags::NNAN | Flags::NINF | Flags::NSZ);
        if is_modelled || flags.is_empty() {
            return results.into_iter().map(|lane| self.flagged_float(lane, flags)).collect();
        }
        let promise = format!("the flags{flags} on a call of {callee}");
        Ok(results.into_iter().map(|lane| self.poison_if_broken(&promise, lane)).collect())
    }

    /// The attributes of the call as a whole that both sides must have alike, unless its callee's say the same.
    fn lasting<'i>(&'i self, inst: &'i Inst) -> impl Iterator<Item = &'i Attribute> {
        let is_declared = |it: &Attribute| {
            self.declaration(inst).is_some_and(|callee| self.module.compared(&callee.attributes).any(|own| own == it))
        };
        let all = inst.call().into_iter().flat_map(|call| self.module.compared(&call.attributes));
        all.filter(move |it| it.treatment == Treatment::Abi || (it.treatment == Treatment::Same && !is_declared(it)))
    }

    /// Whether the callee's declaration says all that there is to say of how it is called.
    fn is_as_declared(&self, inst: &Inst) -> bool {
        let (Some(call), callee) = (inst.call(), self.declaration(inst)) else { return false };
        let parameters = callee.map_or(&[][..], |it| &it.parameters);
        let fits = |index: usize| {
            let (given, wanted) = (inst.argument_attributes(index), parameters.get(index - 1));
            let copy_alignment = |it: &&AttributeList| it.direct.contains(Attributes::BY_VALUE);
            wanted.is_none_or(|it| it.ty == inst.operands[index].ty)
                && abi(given.iter().flat_map(|it| &it.compared)) == abi(wanted.iter().flat_map(|it| &it.compared))
                && given
                    .filter(copy_alignment)
                    .is_none_or(|it| wanted.is_some_and(|own| own.pointee.align == it.pointee.align))
        };
        let mut lasting: Vec<_> = self.lasting(inst).collect();
        lasting.sort_unstable();
        call.bundles.is_empty()
            && call.metadata.is_empty()
            && inst.opcode != Opcode::CallBr
            && lasting == callee.map(|it| abi(self.module.compared(&it.attributes))).unwrap_or_default()
            && callee.is_none_or(|it| it.result == inst.ty && it.parameters.len() <= call.arguments.len())
            && call.arguments.clone().all(fits)
    }

    /// All of a call but its operands' values, and but what is modelled or kept. `shown` spells a type.
    fn describe_call(&self, inst: &Inst, callee: &str, shown: fn(&Type) -> &Type) -> String {
        let Some(call) = inst.call() else { return callee.into() };
        let (mut text, mut lasting) = (String::new(), Vec::from_iter(self.lasting(inst)));
        lasting.sort_unstable();
        lasting.iter().for_each(|attribute| _ = write!(text, "{attribute} "));
        _ = write!(text, "{} {callee}(", shown(&inst.ty));
        for index in call.arguments.clone() {
            _ = write!(text, "{}{}", if index == 1 { "" } else { ", " }, shown(&inst.operands[index].ty));
            let Some(list) = inst.argument_attributes(index) else { continue };
            abi(&list.compared).iter().for_each(|attribute| _ = write!(text, " {attribute}"));
            if list.direct.contains(Attributes::BY_VALUE) || self.masked_address(inst) == Some(index) {
                _ = write!(text, " align {}", 1u64 << list.pointee.align);
            }
        }
        text.push(')');
        call.metadata.iter().for_each(|field| _ = write!(text, " {}", self.module.describe(field)));
        for (tag, operands) in &call.bundles {
            let types: Vec<_> = inst.operands[operands.clone()].iter().map(|it| it.ty.to_string()).collect();
            _ = write!(text, " [\"{tag}\"({})]", types.join(", "));
        }
        if inst.opcode == Opcode::CallBr {
            _ = write!(text, " with {} labels", inst.operands.iter().filter(|it| it.block().is_some()).count());
        }
        text
    }

    /// `operands` are its arguments, each with its index.
    fn opaque_call(&mut self, inst: &Inst, mut operands: Vec<(usize, Lanes)>) -> Compiled<Lanes> {
        let call = inst.call().ok_or(NotModelled)?;
        let name = self.function.callee(inst);
        let base_name = name.and_then(intrinsic::base_name);
        let is_elementwise = base_name.is_some_and(intrinsic::is_elementwise) && inst.ty.lane().is_scalar();
        if let (Some(name), true, None) = (base_name, is_elementwise && call.bundles.is_empty(), self.successor) {
            let callee = operation(self.describe_call(inst, &format!("@llvm.{name}{}", inst.flags), Type::lane));
            let operands: Vec<_> =
                operands.into_iter().map(|(index, lanes)| (&inst.operands[index].ty, lanes)).collect();
            // These two are undefined where they overflow.
            let is_speculatable = !matches!(name, "smul.fix" | "umul.fix");
            return self.lanewise_call(&callee, is_speculatable, &operands, &inst.ty);
        }
        for index in call.bundles.iter().flat_map(|(_, operands)| operands.clone()) {
            if inst.operands[index].ty != Type::Metadata {
                operands.push((index, self.operand(&inst.operands[index])?));
            }
        }
        let (spelled, plain) = match self.function.constant(inst.operands[0].value) {
            Some(Constant::Global(name)) => {
                (format!("@{name}"), base_name.is_none().then(|| Callee::Function(name.clone())))
            }
            Some(Constant::Other(assembly)) => (assembly.to_string(), None),
            _ => {
                operands.insert(0, (0, self.operand(&inst.operands[0])?));
                ("a function pointer".into(), Some(Callee::Pointer))
            }
        };
        let effects = self.call_effects(inst, &operands);
        let arguments: Lanes = operands.into_iter().flat_map(|(_, lanes)| lanes).collect();
        let describe = |compiler: &Self| compiler.describe_call(inst, &spelled, |ty| ty);
        let callee = plain.filter(|_| self.is_as_declared(inst)).unwrap_or_else(|| operation(describe(self)));
        let has_declared_types = self.declaration(inst).is_some_and(|it| it.parameters.len() == call.arguments.len());
        if !has_declared_types && !matches!(callee, Callee::Unmodelled(_)) {
            self.keep_always(format!("the types of {}", describe(self)), arguments.clone());
        }
        let (results, always) =
            (self.call_with(callee.clone(), effects, arguments.clone(), &inst.ty)?, self.truth(true));
        self.with_call_flags(&callee, inst.flags, &arguments, results, always)
    }

    pub(super) fn emit_call(&mut self, call: Call, mask: Slot) {
        self.spent += call.arguments.len();
        self.code.calls.push(call);
        self.emit(Action::Call(self.code.calls.len() as u32 - 1), Scalar::BOOL, Flags::empty(), &[mask, mask]);
    }

    /// Those of the call's own that its callee does not imply.
    fn keep_call_attributes(&mut self, inst: &Inst, operands: &[(usize, Lanes)]) -> Compiled<()> {
        let (module, name, declared) = (self.module, self.function.callee(inst), self.declaration(inst));
        let Some(call) = inst.call() else { return Ok(()) };
        let known = name.and_then(intrinsic::base_name).and_then(intrinsic::memory);
        let claimed = module.memory(&call.attributes);
        let memory = known.or(declared.map(|it| module.memory(&it.attributes))).unwrap_or(Memory::ALL);
        let is_implied = |attribute: &Attribute| match attribute.name.as_str() {
            // It promises that the callee leaves the caller's stack alone.
            "tail" => !self.has_stack_objects || (memory & claimed).anywhere() == ModRef::NONE,
            "memory" | "readnone" | "readonly" => memory & claimed == memory,
            name => {
                (known.is_some() && OF_INTRINSICS.contains(&name))
                    || declared.is_some_and(|it| module.compared(&it.attributes).any(|own| own == attribute))
            }
        };
        // Nothing else examines how an intrinsic that is modelled is called.
        let is_kept =
            |it: &Attribute| it.treatment == Treatment::Kept || (it.treatment == Treatment::Abi && known.is_some());
        let callee = name.map_or("a function pointer".into(), |name| format!("@{name}"));
        let whole = module.compared(&call.attributes).filter(|it| is_kept(it) && !is_implied(it));
        let descriptions: Vec<_> = whole.map(|it| format!("{it} on a call of {callee}")).collect();
        for description in descriptions {
            self.keep_always(description, operands.iter().flat_map(|(_, lanes)| lanes).copied().collect());
            self.spend(0)?;
        }
        for (index, lanes) in operands {
            let of_callee = declared.and_then(|it| it.parameters.get(index - 1)).map_or(&[][..], |it| &it.compared);
            let own = inst.argument_attributes(*index).into_iter().flat_map(|list| &list.compared);
            for attribute in own.filter(|it| (it.treatment != Treatment::Abi || is_kept(it)) && !of_callee.contains(it))
            {
                self.keep_always(format!("{attribute} on argument {index} of {callee}"), lanes.clone());
                self.spend(0)?;
            }
        }
        Ok(())
    }
}
