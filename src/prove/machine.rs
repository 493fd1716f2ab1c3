//! The prover's machine at one op: what its accesses and calls leave in the trace, and what they show or require.

use super::atoms::{CellName, Part, Symbol, Variable};
use super::bounds::{Need, Span};
use super::execute::{Executor, LengthCall, State};
use super::facts::Ground;
use super::symbols::{Held, PROVENANCE_BITS, Role, Symbols, Value};
use super::terms::{FALSE, Node, TRUE, Term};
use super::trace::{Cell, Event, EventKind, Footprint, Happening, Interval, Location, PureCall, Store, Touch};
use super::unproved::{Claim, End, Limit};
use crate::ir::{Attributes, Predicate};
use crate::obligation::Places;
use crate::semantics::{
    self, Access, Action, Call, Callee, Code, Domain, Lane, Obstacle, Op, Register, Scalar, Slot, Trap,
};

pub(super) struct Frame<'f, 'e> {
    pub executor: &'f mut Executor<'e>,
    pub code: &'f Code,
    pub state: &'f mut State,
    pub index: usize,
    /// Of the results that are yet to be set, the last first.
    pub provenances: Vec<Option<Term>>,
}

impl Executor<'_> {
    /// Runs one operation by the semantics. `provenance` is that of its result.
    pub(super) fn apply(
        &mut self,
        code: &Code,
        state: &mut State,
        index: usize,
        provenance: Option<Term>,
    ) -> Result<(), End> {
        let mut frame = Frame { executor: self, code, state, index, provenances: vec![provenance] };
        semantics::step(&mut frame, code, &code.ops[index], index)
    }

    /// What a cell holds after `stores`.
    pub fn content(&mut self, cell: &Cell, stores: &[Store], ty: Scalar) -> Held {
        let certain = stores.iter().rposition(|store| store.guard == TRUE);
        let mut content = match certain {
            Some(last) => stores[last].value,
            None => {
                let Location { address, provenance, bits, .. } = cell.location;
                let name =
                    CellName { epoch: self.symbols.scope.epoch, address, provenance, bits, version: cell.version };
                self.symbols.unknown(Slot { register: 0, ty }, |part| Variable::Cell { name, part })
            }
        };
        for store in &stores[certain.map_or(0, |last| last + 1)..] {
            content = self.symbols.choose(store.guard, store.value, content, matches!(ty, Scalar::Int(_)));
        }
        content
    }
}

impl Frame<'_, '_> {
    fn symbols(&mut self) -> &mut Symbols {
        &mut self.executor.symbols
    }

    pub(super) fn provenance_of(&mut self, pointer: Register) -> Term {
        self.state.registers[pointer as usize].provenance.unwrap_or_else(|| self.executor.symbols.no_object())
    }

    fn places_behind(&mut self, pointer: Register) -> Places {
        let provenance = self.provenance_of(pointer);
        self.executor.places_of(provenance)
    }

    /// Notes an access, and gives its cell with when it happens.
    pub(super) fn touch(&mut self, access: Access<Term>, writes: bool) -> Result<(usize, Term), End> {
        let provenance = self.provenance_of(access.pointer);
        let symbols = self.symbols();
        let (guard, (stem, offset)) =
            (symbols.terms.all([symbols.guard, access.guard]), symbols.terms.split(access.address));
        let mut location = Location { address: access.address, stem, offset, bits: access.ty.bits(), provenance };
        if symbols.role == Role::Target {
            location = self.as_source_spells(location, access.guard, writes);
        }
        let (inst, phase) = (self.code.origins[access.index].inst, self.executor.symbols.phase);
        let touch = Touch { guard, writes, op: access.index, inst, phase, declared: self.state.trace.declared.len() };
        let cell = self.cell_for(location, access.ty, touch)?;
        match (self.executor.symbols.role, writes) {
            (_, true) => *self.state.trace.stores_by_address.entry(access.address).or_default() += 1,
            (Role::Source, false) => _ = self.executor.read_objects.insert(location.provenance),
            // Though the bytes are there, `memory`, `writeonly` or `noalias` may forbid reading them.
            (Role::Target, false) if !self.executor.read_objects.contains(&location.provenance) => {
                self.executor.symbols.fail_if(access.guard, Claim::SameObjects)
            }
            (Role::Target, false) => {}
        }
        match self.executor.symbols.role {
            Role::Source => self.show(location, access.guard, guard),
            Role::Target => self.require_there(cell, access.guard, guard),
        }
        Ok((cell, guard))
    }

    /// An address that is none of the source's is guessed to equal one that is spelled otherwise, and is required to.
    fn as_source_spells(&mut self, location: Location, mask: Term, writes: bool) -> Location {
        let (symbols, State { trace, source, .. }) = (&mut self.executor.symbols, &*self.state);
        if symbols.put_off.is_none() || source.by_location.contains_key(&location) {
            return location;
        }
        let need = symbols.need(location.provenance, location.address, location.bytes());
        let is_likely = |cell: &&Cell| {
            let other = cell.location;
            (other.provenance, other.bits) == (location.provenance, location.bits)
                && other.stem != location.stem
                && cell.accesses.iter().any(|touch| touch.writes == writes)
                && trace.twin(cell).is_none_or(|own| own.accesses.iter().all(|touch| touch.writes != writes))
        };
        match source.cells.iter().find(is_likely) {
            Some(cell) if symbols.scope.bounds.holds_by_constants(&mut symbols.terms, need) == FALSE => {
                let is_same = symbols.terms.equal(cell.location.address, location.address);
                let differs = symbols.terms.unless(mask, is_same);
                symbols.fail_if(differs, Claim::InBounds);
                cell.location
            }
            _ => location,
        }
    }

    fn cell_for(&mut self, location: Location, ty: Scalar, touch: Touch) -> Result<usize, End> {
        let (time, places) = (self.state.trace.history.len(), self.executor.places_of(location.provenance));
        let versions = self.state.trace.by_location.get(&location).map_or(&[][..], Vec::as_slice);
        let (version, latest) = (versions.len() as u32, versions.last().copied());
        let index = match latest {
            Some(latest) if !self.executor.is_disturbed(self.state, latest, touch)? => {
                self.executor.note_stale_read(&self.state.trace, latest, touch)?;
                latest
            }
            _ => {
                let (stores, accesses, time) = (Vec::new(), Vec::new(), Interval { first: time, last: time });
                let trace = &mut self.state.trace;
                trace.by_location.entry(location).or_default().push(trace.cells.len());
                if self.executor.follows_aliasing {
                    let start = (location.provenance, location.stem, location.offset);
                    trace.by_start.entry(start).or_default().push(trace.cells.len());
                }
                trace.cells.push(Cell { location, version, ty, places, stores, accesses, time });
                trace.cells.len() - 1
            }
        };
        let trace = &mut self.state.trace;
        trace.cells[index].accesses.push(touch);
        trace.cells[index].time.last = time;
        trace.history.push(Happening::Access { cell: index, writes: touch.writes });
        Ok(index)
    }

    /// The source's access shows that its bytes are there, and each lesser alignment that the target might state.
    fn show(&mut self, location: Location, mask: Term, guard: Term) {
        let align = self.code.ops[self.index].align;
        let symbols = self.symbols();
        let bytes = symbols.terms.constant(location.bytes() as u128, symbols.terms.bits(location.address));
        let span = Span { start: location.address, bytes, guard, era: Some(symbols.era) };
        symbols.scope.bounds.add(&mut symbols.terms, location.provenance, span);
        for low in location.bytes().ilog2() as u8..align.min(8) {
            let is_misaligned = symbols.is_misaligned(location.address, low);
            let is_misaligned = symbols.terms.all([mask, is_misaligned]);
            symbols.trap_if(is_misaligned, Trap::Misaligned);
        }
    }

    /// No event that may free a cell comes between the two sides' accesses to it, since their order is required.
    fn require_there(&mut self, cell: usize, mask: Term, guard: Term) {
        let (symbols, cell) = (&mut self.executor.symbols, &self.state.trace.cells[cell]);
        let twins = self.state.source.twin(cell).into_iter().flat_map(|twin| &twin.accesses);
        let mut ways: Vec<_> = twins.filter(|twin| twin.phase <= symbols.phase).map(|twin| twin.guard).collect();
        if ways.contains(&TRUE) || ways.contains(&guard) {
            return;
        }
        let need =
            Need { guard, ..symbols.need(cell.location.provenance, cell.location.address, cell.location.bytes()) };
        let by_twins = symbols.terms.any(ways.clone());
        let is_alone = symbols.terms.unless(guard, by_twins);
        if is_alone != FALSE && !symbols.terms.is_refuted(is_alone) {
            ways.push(symbols.scope.bounds.holds(&mut symbols.terms, need));
            let is_there = symbols.terms.any(ways);
            let is_missing = symbols.terms.unless(mask, is_there);
            symbols.fail_if(is_missing, Claim::InBounds);
        }
    }

    /// Gives the event's turn. What the source's attributes say of an event holds for the target's too.
    fn event(&mut self, kind: EventKind, mask: Term, arguments: Vec<Held>, footprint: Footprint, returns: bool) -> u32 {
        let (symbols, State { trace, source, .. }) = (&mut self.executor.symbols, &mut *self.state);
        let turn = trace.events.len();
        let twin = source.events.get(turn).filter(|_| symbols.role == Role::Target);
        let (footprint, returns) = twin.map_or((footprint, returns), |twin| (twin.footprint, twin.returns));
        let (guard, time) = (symbols.terms.all([symbols.guard, mask]), trace.history.len());
        let inst = self.code.origins[self.index].inst;
        trace.events.push(Event { kind, guard, arguments, footprint, returns, time, inst });
        trace.history.push(Happening::Event(turn));
        symbols.phase += u32::from(!returns);
        symbols.era += u32::from(!returns || footprint.writes != 0);
        turn as u32
    }

    fn event_result(&mut self, turn: u32, result: u32, slot: Slot) -> Held {
        let epoch = self.executor.symbols.scope.epoch;
        let held = self.symbols().unknown(slot, |part| Variable::Event { epoch, turn, result, part });
        self.note_places(held, slot);
        held
    }

    fn note_places(&mut self, held: Held, slot: Slot) {
        let executor = &mut *self.executor;
        if let (Role::Source, Some(provenance)) = (executor.symbols.role, held.provenance) {
            let places = executor.result_places.get(slot.register as usize).copied();
            *executor.places.entry(provenance).or_default() |= places.unwrap_or(Places::MAX);
        }
    }

    fn footprint(&mut self, call: &Call) -> Footprint {
        let obligation = self.executor.obligation;
        let visible = obligation.global_places.values().fold(obligation.unknown_places, |all, places| all | places);
        let pointers =
            call.arguments.iter().zip(&call.effects.through_arguments).filter(|(slot, _)| slot.ty.is_pointer());
        let reached: Vec<_> = pointers.map(|(slot, &how)| (self.places_behind(slot.register), how)).collect();
        let mut footprint = Footprint::default();
        for (places, how) in reached.into_iter().chain([(visible, call.effects.other)]) {
            footprint.reads |= if how.reads { places } else { 0 };
            footprint.writes |= if how.writes { places } else { 0 };
        }
        if call.effects.pops_stack {
            footprint.writes = Places::MAX;
        }
        let side = self.executor.side();
        let inst = &side.function[self.code.origins[self.index].inst];
        // Whoever catches what it throws sees all that is not on this function's stack.
        if !call.effects.returns && !side.module.call_attributes(side.function, inst).contains(Attributes::NO_UNWIND) {
            footprint.reads |= !self.executor.local_places;
        }
        footprint
    }

    fn pure_call(&mut self, call: &Call, arguments: Vec<Held>, mask: Term) -> Vec<Held> {
        let callee = self.executor.callees.insert_full(call.callee.clone()).0 as u32;
        let symbols = &mut self.executor.symbols;
        let (guard, bits) =
            (symbols.terms.all([symbols.guard, mask]), Vec::from_iter(arguments.iter().map(|it| it.value.bits)));
        if symbols.role == Role::Target
            && let Some(results) = self.as_source_calls(call, callee, &arguments, &bits, mask)
        {
            return results;
        }
        let symbols = &mut self.executor.symbols;
        let parts = arguments.iter().flat_map(|it| [Some(it.value.bits), Some(it.value.marks), it.provenance]);
        let operands: Vec<Term> = parts.flatten().collect();
        let mut results = Vec::new();
        for (slot, result) in call.results.iter().zip(0..) {
            let mut part = |part, bits| {
                symbols.terms.make(Node::Apply(Symbol::Call { callee, result, part }, operands.clone()), bits)
            };
            let value = Lane { bits: part(Part::Bits, slot.ty.bits()), marks: part(Part::IsPoison, 1) };
            results.push(Held::new(value, slot.ty.is_pointer().then(|| part(Part::Provenance, PROVENANCE_BITS))));
        }
        let made = PureCall {
            guard,
            arguments,
            results: results.clone(),
            phase: symbols.phase,
            position: self.state.trace.position(&bits),
        };
        self.state.trace.pure_calls.entry(callee).or_default().entry(bits).or_default().push(made);
        call.results.iter().zip(&results).for_each(|(&slot, &held)| self.note_places(held, slot));
        results
    }

    /// Requires that the source makes this pure call too, unless it is speculatable. Where the source's arguments have
    /// the same bits, its results stand for the target's, which refine them.
    fn as_source_calls(
        &mut self,
        call: &Call,
        callee: u32,
        arguments: &[Held],
        bits: &[Term],
        mask: Term,
    ) -> Option<Vec<Held>> {
        const MOST_OTHERS: usize = 64;
        let (symbols, all) = (&mut self.executor.symbols, self.state.source.pure_calls.get(&callee));
        let mut alike = all.and_then(|all| all.get(bits)).map_or(&[][..], Vec::as_slice);
        // Arguments that are only spelled otherwise would make all that is computed from the results differ.
        if alike.is_empty() && !call.effects.is_speculatable {
            let own = self.state.trace.pure_calls.get(&callee);
            let is_free = |(other, _): &(&Vec<Term>, _)| own.is_none_or(|own| !own.contains_key(*other));
            let unlikeness = |(other, _): &(&Vec<Term>, _)| other.iter().zip(bits).filter(|(a, b)| a != b).count();
            let nearest = all.into_iter().flatten().filter(is_free).take(MOST_OTHERS).min_by_key(unlikeness);
            if let Some((other, calls)) = nearest.filter(|(other, _)| other.len() == bits.len()) {
                self.state.trace.pure_calls.entry(callee).or_default().entry(other.clone()).or_default();
                alike = calls;
            }
        } else if !alike.is_empty() {
            self.state.trace.pure_calls.entry(callee).or_default().entry(bits.to_vec()).or_default();
        }
        let (phase, guard) = (symbols.phase, symbols.terms.all([symbols.guard, mask]));
        let refines = |symbols: &mut Symbols, made: &PureCall| {
            let pairs = made.arguments.iter().zip(arguments);
            let failures: Vec<_> = pairs.flat_map(|(&wanted, &found)| symbols.fails_to_refine(wanted, found)).collect();
            let fails = symbols.terms.any(failures);
            symbols.terms.not(fails)
        };
        if !call.effects.is_speculatable {
            let others = all.into_iter().flat_map(|all| all.values().flatten()).take(MOST_OTHERS);
            let candidates: Vec<_> = if alike.is_empty() { others.collect() } else { alike.iter().collect() };
            let (mut ways, position) = (Vec::new(), self.state.trace.position(bits));
            let is_in_place = |made: &PureCall| !matches!(call.callee, Callee::Kept(_)) || made.position == position;
            for made in candidates
                .into_iter()
                .filter(|it| it.phase <= phase && it.arguments.len() == arguments.len() && is_in_place(it))
            {
                let conditions = [if made.guard == guard { TRUE } else { made.guard }, refines(symbols, made)];
                ways.push(symbols.terms.all(conditions));
            }
            let is_made = symbols.terms.any(ways);
            let is_added = symbols.terms.unless(mask, is_made);
            symbols.fail_if(is_added, Claim::OnlyWhereSourceHas(call.callee.clone()));
        }
        let is_identical =
            |made: &&PureCall| made.arguments.iter().map(|it| it.key()).eq(arguments.iter().map(|it| it.key()));
        let made =
            alike.iter().find(is_identical).or(alike.first()).filter(|it| it.results.len() == call.results.len())?;
        if !call.results.is_empty() {
            let holds = refines(symbols, made);
            let fails = symbols.terms.unless(mask, holds);
            symbols.fail_if(fails, Claim::SameValues);
        }
        Some(made.results.clone())
    }

    /// `memcpy` or `memset`, as an event that touches only the objects of its pointers.
    fn bulk(&mut self, kind: EventKind, op: &Op) {
        let reads = if kind == EventKind::Copy { self.places_behind(op.b) } else { 0 };
        let footprint = Footprint { reads, writes: self.places_behind(op.a) };
        let arguments = [op.a, op.b, op.c].map(|register| self.state.registers[register as usize]);
        self.event(kind, TRUE, arguments.into(), footprint, true);
    }
}

impl semantics::Machine for Frame<'_, '_> {
    type Domain = Symbols;
    type Stop = End;

    fn domain(&mut self) -> &mut Symbols {
        self.symbols()
    }

    fn get(&self, register: Register) -> Value {
        self.state.registers[register as usize].value
    }

    fn set(&mut self, register: Register, value: Value) {
        let provenance = self.provenances.pop().flatten();
        self.state.registers[register as usize] = Held { value, provenance, op: self.index as u32 };
    }

    fn number(&self, bits: Term) -> Option<u128> {
        let terms = &self.executor.symbols.terms;
        terms.value(terms.facts.replacement(bits))
    }

    fn stop_if_trapped(&self) -> Result<(), End> {
        Ok(())
    }

    fn cannot_run(&self, obstacle: Option<u32>) -> End {
        let obstacle: Option<&Obstacle> = obstacle.and_then(|number| self.code.obstacles.get(number as usize));
        obstacle.cloned().map_or(Limit::Terms, Limit::Obstacle).into()
    }

    fn load(&mut self, access: Access<Term>) -> Result<Value, End> {
        if let Some(pieces) = self.as_source_cuts(access, false) {
            return self.load_pieces(access, &pieces);
        }
        let (cell, _) = self.touch(access, false)?;
        let cell = &self.state.trace.cells[cell];
        let content = self.executor.content(cell, &cell.stores, access.ty);
        if access.ty.is_pointer() {
            self.provenances =
                vec![Some(content.provenance.unwrap_or_else(|| self.executor.exposed(content.value.bits)))];
        }
        self.symbols().selects_bits = true;
        Ok(content.value)
    }

    fn store(&mut self, access: Access<Term>, value: Value) -> Result<(), End> {
        if let Some(pieces) = self.as_source_cuts(access, true) {
            return self.store_pieces(access, &pieces, value);
        }
        let (cell, guard) = self.touch(access, true)?;
        let stored = self.state.registers[self.code.ops[access.index].c as usize];
        let value = Held::new(value, stored.provenance.filter(|_| access.ty.is_pointer()));
        self.state.trace.cells[cell].stores.push(Store { guard, value });
        Ok(())
    }

    fn allocate(&mut self, index: usize, bytes: Term, align: u8) -> Result<Term, End> {
        let op = &self.code.ops[index];
        let size = self.state.registers[op.a as usize];
        let turn = self.event(EventKind::Allocate { align }, TRUE, vec![size], Footprint::default(), true);
        let pointer = self.event_result(turn, 0, Slot { register: op.to, ty: op.ty });
        if let (Role::Source, Some(provenance)) = (self.executor.symbols.role, pointer.provenance) {
            let lasts = self.executor.lasting_slots.contains(&self.code.origins[index].inst);
            let symbols = self.symbols();
            let bytes = symbols.terms.resize(bytes, op.ty.bits(), false);
            let span =
                Span { start: pointer.value.bits, bytes, guard: symbols.guard, era: (!lasts).then_some(symbols.era) };
            symbols.scope.bounds.add(&mut symbols.terms, provenance, span);
            self.executor.state_alignment(pointer.value.bits, align.into());
        }
        self.provenances = vec![pointer.provenance];
        Ok(pointer.value.bits)
    }

    fn dereferenceable(&mut self, pointer: Register, address: Term, bytes: Term, mask: Term) -> Result<(), End> {
        let provenance = self.provenance_of(pointer);
        let lasts = self.code.ops[self.index].action == Action::Dereferenceable { lasts: true };
        let symbols = self.symbols();
        let bytes = symbols.terms.resize(bytes, symbols.terms.bits(address), false);
        let (guard, era) = (symbols.terms.all([symbols.guard, mask]), (!lasts).then_some(symbols.era));
        let span = Span { start: address, bytes, guard, era };
        if symbols.role == Role::Source {
            symbols.scope.bounds.add(&mut symbols.terms, provenance, span);
        } else if !symbols.scope.bounds.has(&mut symbols.terms, provenance, span) {
            let need = symbols
                .terms
                .value(bytes)
                .map(|bytes| Need { guard, ..symbols.need(provenance, address, bytes as i128) });
            let is_there =
                need.filter(|_| !lasts).map_or(FALSE, |need| symbols.scope.bounds.holds(&mut symbols.terms, need));
            let is_missing = symbols.terms.unless(mask, is_there);
            symbols.trap_if(is_missing, Trap::NotDereferenceable);
        }
        Ok(())
    }

    fn lifetime(&mut self, _: usize, pointer: Register, _: Term, starts: bool) -> Result<(), End> {
        let footprint = Footprint { reads: 0, writes: self.places_behind(pointer) };
        self.event(EventKind::Lifetime { starts }, TRUE, vec![self.state.registers[pointer as usize]], footprint, true);
        Ok(())
    }

    fn declare_scope(&mut self, scope: u32) {
        let trace = &mut self.state.trace;
        trace.declarations.entry(scope).or_default().push(trace.history.len());
        trace.declared.push((scope, self.executor.symbols.guard));
        trace.history.push(Happening::DeclareScope);
    }

    fn copy_bytes(&mut self, _: usize, op: &Op, _: Term, _: Term, _: Term) -> Result<(), End> {
        self.bulk(EventKind::Copy, op);
        Ok(())
    }

    fn fill_bytes(&mut self, _: usize, op: &Op, _: Term, _: Value, _: Term) -> Result<(), End> {
        self.bulk(EventKind::Fill, op);
        Ok(())
    }

    fn call(&mut self, _: usize, call: &Call, _: Vec<Value>, mask: Term) -> Result<Vec<Value>, End> {
        let arguments: Vec<_> =
            call.arguments.iter().map(|slot| self.state.registers[slot.register as usize]).collect();
        let results = if call.effects.is_pure() {
            self.pure_call(call, arguments, mask)
        } else if !call.effects.returns && self.executor.symbols.put_off.is_none() {
            return Err(Limit::CallInLoop.into());
        } else {
            let footprint = self.footprint(call);
            let turn =
                self.event(EventKind::Call(call.callee.clone()), mask, arguments, footprint, call.effects.returns);
            call.results.iter().zip(0..).map(|(&slot, result)| self.event_result(turn, result, slot)).collect()
        };
        self.provenances = results.iter().rev().map(|result| result.provenance).collect();
        Ok(results.into_iter().map(|result| result.value).collect())
    }

    fn choose_length(&mut self, left: Term, least: Term, most: Term, bits: u8) -> Term {
        let (symbols, lengths) = (&mut self.executor.symbols, &mut self.executor.lengths);
        // The reference has equal arguments give equal lengths.
        if let Some(earlier) = lengths.calls.iter().rfind(|it| (it.left, it.most) == (left, most)) {
            return earlier.length;
        }
        let length = match lengths.chosen {
            Some(length) => symbols.terms.constant(length, bits),
            None if least == most => most,
            None => {
                let variable = symbols.terms.variable(Variable::Length(symbols.terms.fresh_number()), bits);
                for (low, high) in [(least, variable), (variable, most)] {
                    let [low, high] = [low, high].map(|end| symbols.terms.facts.replacement(end));
                    let fits = symbols.terms.compare(Predicate::Ule, low, high);
                    symbols.learn(fits, Ground::Stated);
                }
                symbols.terms.facts.replacement(variable)
            }
        };
        lengths.calls.push(LengthCall { left, most, length });
        length
    }
}
