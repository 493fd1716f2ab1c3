//! Scalar code for the SLP vectorizer: one expression for each lane, all nearly alike.

use super::writer::{Operation, Val, Writer, lane_bits};
use crate::ir::Type;

/// One value for each lane, all of one type.
type Bundle = Vec<Val>;

struct Maker {
    out: Writer,
    lanes: usize,
    /// One in this many lanes departs from the others, at each operation.
    rarity: u32,
    /// Those that dominate what is written next.
    known: Vec<Bundle>,
    /// Inside a loop, whose body is one block.
    is_in_loop: bool,
}

/// A module that defines the function `@f`.
pub(super) fn module(seed: u64) -> String {
    let mut out = Writer::new(seed);
    let (lanes, rarity) = (out.pick(&[2, 2, 3, 4, 4, 4, 4, 4, 5, 6, 7, 8, 8]), out.pick(&[2, 3, 4, 6, 12, 1000]));
    let mut maker = Maker { out, lanes, rarity, known: Vec::new(), is_in_loop: false };
    let mut result = None;
    for _ in 0..maker.out.pick(&[1, 1, 1, 2]) {
        let (ty, depth) = (maker.out.scalar_type(), maker.out.pick(&[1, 2, 2, 3, 3, 4]));
        let bundle = maker.bundle(&ty, depth);
        match maker.out.rng.u8(..8) {
            0..=2 => result.replace(maker.reduction(bundle)).iter().for_each(|earlier| maker.out.keep(earlier)),
            3 => maker.store_as_vector(&bundle),
            _ => maker.store_each(&bundle),
        }
    }
    // A scalar that is used outside the tree must be extracted, or computed twice.
    for _ in 0..maker.out.pick(&[0, 0, 1, 1, 2]) {
        let bundle = maker.out.pick(&maker.known);
        let value = maker.out.pick(&bundle);
        result.replace(value).iter().for_each(|earlier| maker.out.keep(earlier));
    }
    maker.out.finish(&result.unwrap_or(Val::number(0, &Type::Int(32))))
}

impl Maker {
    fn departs(&mut self) -> bool {
        self.out.one_in(self.rarity)
    }

    fn each(&mut self, mut lane: impl FnMut(&mut Maker, usize) -> Val) -> Bundle {
        (0..self.lanes).map(|number| lane(self, number)).collect()
    }

    /// For each lane, which element of a row it takes: mostly its own.
    fn order(&mut self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.lanes).collect();
        match self.out.rng.u8(..12) {
            0 => order.reverse(),
            1 | 2 => self.out.rng.shuffle(&mut order),
            3 => order.iter_mut().for_each(|it| *it = self.out.rng.usize(..self.lanes)),
            4 => order.iter_mut().for_each(|it| *it /= 2),
            5 => order[self.lanes / 2..].iter_mut().for_each(|it| *it += 2),
            _ => {}
        }
        order
    }

    fn addresses(&mut self, array: &str, ty: &Type) -> Vec<String> {
        let size = i128::from(lane_bits(ty).div_ceil(8));
        let first = self.out.pick(&[0, 0, 0, 0, 1, 2, self.lanes as i128, -1]);
        let far = self.out.pick(&[1 << 29, 1 << 30, 1 << 31, 1 << 32, (1 << 32) + 1, -(1 << 32) + 1]);
        let stride = self.out.pick(&[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3, -2, 16, far]);
        let by_argument = self.out.one_in(12).then(|| self.out.argument(&Type::I64));
        let order = self.order();
        let address = |element: usize| match &by_argument {
            Some(stride) => {
                let index = self.out.binary("mul", stride, &Val::number(element as i128 + first, &Type::I64));
                self.out.define(&Type::Ptr(0), format!("getelementptr {ty}, ptr {array}, {index}")).text
            }
            None => self.out.address(array, size * (first + stride * element as i128)),
        };
        order.into_iter().map(address).collect()
    }

    fn leaves(&mut self, ty: &Type) -> Bundle {
        let alike: Vec<_> = self.known.iter().filter(|it| it[0].ty == *ty).cloned().collect();
        match self.out.rng.u8(..16) {
            0..=3 if !alike.is_empty() => {
                let (earlier, order) = (self.out.pick(&alike), self.order());
                order.into_iter().map(|lane| earlier[lane % earlier.len()].clone()).collect()
            }
            4 => vec![self.out.argument(ty); self.lanes],
            5 => self.each(|maker, _| if maker.departs() { maker.out.constant(ty) } else { maker.out.argument(ty) }),
            6 | 7 => {
                let length = self.out.pick(&[self.lanes, self.lanes, self.lanes + 2, 2 * self.lanes]);
                let vector_type = Type::vector(length as u64, false, ty.clone());
                let vectors = ["%b", "%c"].map(|array| self.out.load(&vector_type, array));
                let order = self.order();
                self.each(|maker, lane| {
                    let own = Val::number((order[lane] % length) as i128, &Type::Int(32));
                    let number = if maker.departs() { maker.out.lane_number(length) } else { own };
                    let vector = &vectors[usize::from(maker.departs())];
                    maker.out.define(ty, format!("extractelement {vector}, {number}"))
                })
            }
            _ => {
                let array = self.out.pick(&["%b", "%b", "%c", "%c", "%a"]);
                let addresses = self.addresses(array, ty);
                addresses.iter().map(|address| self.out.load(ty, address)).collect()
            }
        }
    }

    fn bundle(&mut self, ty: &Type, depth: u32) -> Bundle {
        let bundle = match self.out.rng.u8(..24) {
            _ if depth == 0 => self.leaves(ty),
            0..=5 => self.casts(ty, depth),
            6 | 7 => self.selects(ty, depth),
            8 => {
                let (a, b) = (self.bundle(ty, depth - 1), self.bundle(ty, depth - 1));
                self.each(|maker, lane| maker.out.pick(&[&a, &b])[lane].clone())
            }
            9 | 10 if !self.is_in_loop => self.joined(ty, depth),
            11 if !self.is_in_loop => self.carried(ty, depth),
            _ => self.operations(ty, depth),
        };
        self.known.push(bundle.clone());
        if self.out.one_in(25) {
            self.out.obstacle();
        }
        bundle
    }

    fn operations(&mut self, ty: &Type, depth: u32) -> Bundle {
        let (usual, other, left) = (self.out.operation(ty), self.out.operation(ty), self.bundle(ty, depth - 1));
        let takes_constants = self.out.one_in(if usual.wants_constant() { 8 } else { 2 }) != usual.wants_constant();
        let right = (!takes_constants).then(|| self.bundle(ty, depth - 1));
        let common = self.out.one_in(3).then(|| self.out.constant_for(&usual, ty));
        self.each(|maker, lane| {
            let departure = maker.departs().then(|| maker.out.rng.u8(..8));
            let operation = match departure {
                Some(0 | 1) => return left[lane].clone(),
                Some(2..=4) => other.clone(),
                Some(5) => Operation { flags: maker.out.flags(usual.name, ty), ..usual },
                _ => usual.clone(),
            };
            let second = match (&right, &common) {
                (Some(right), _) if departure != Some(6) => right[lane].clone(),
                (None, Some(common)) if departure.is_none() => common.clone(),
                _ => maker.out.constant_for(&operation, ty),
            };
            if departure == Some(7) {
                maker.out.apply(&operation, &second, &left[lane])
            } else {
                maker.out.apply(&operation, &left[lane], &second)
            }
        })
    }

    /// Arithmetic in another width invites the vectorizer to narrow it.
    fn casts(&mut self, ty: &Type, depth: u32) -> Bundle {
        let sources = match self.out.rng.u8(..6) {
            0 => self.comparisons(depth),
            1 => {
                let any = self.out.scalar_type();
                self.bundle(&any, depth - 1)
            }
            _ => {
                let other = Type::Int(self.out.pick(&[8, 8, 16, 32, 32, 64]));
                // A truncation is free, so that there is room for what is extended below it.
                self.bundle(&other, if lane_bits(&other) > lane_bits(ty) { depth } else { depth - 1 })
            }
        };
        let usual = self.out.cast(&sources[0].ty, ty);
        self.each(|maker, lane| {
            let cast = if maker.departs() { maker.out.cast(&sources[lane].ty, ty) } else { usual.clone() };
            maker.out.apply_cast(&cast, &sources[lane], ty)
        })
    }

    fn comparisons(&mut self, depth: u32) -> Bundle {
        let ty = self.out.scalar_type();
        let left = self.bundle(&ty, depth - 1);
        let right = if self.out.rng.bool() { self.leaves(&ty) } else { self.each(|it, _| it.out.constant(&ty)) };
        self.compared(&left, &right)
    }

    fn compared(&mut self, left: &Bundle, right: &Bundle) -> Bundle {
        let usual = self.out.comparison(&left[0].ty);
        self.each(|maker, lane| {
            let comparison = if maker.departs() { maker.out.comparison(&left[0].ty) } else { usual.clone() };
            let (a, b) = if maker.departs() { (right, left) } else { (left, right) };
            maker.out.compare(&comparison, &a[lane], &b[lane])
        })
    }

    fn selects(&mut self, ty: &Type, depth: u32) -> Bundle {
        let then = self.bundle(ty, depth - 1);
        let otherwise = if self.out.one_in(3) { self.each(|it, _| it.out.constant(ty)) } else { self.leaves(ty) };
        let conditions = if self.out.rng.bool() { self.compared(&then, &otherwise) } else { self.comparisons(depth) };
        self.each(|maker, lane| {
            let (a, b) = if maker.departs() { (&otherwise, &then) } else { (&then, &otherwise) };
            maker.out.select(&conditions[lane], &a[lane], &b[lane])
        })
    }

    fn joined(&mut self, ty: &Type, depth: u32) -> Bundle {
        let known = self.known.len();
        let arm = |maker: &mut Maker| {
            let bundle = maker.bundle(ty, depth - 1);
            maker.known.truncate(known);
            maker.each(|maker, lane| if maker.departs() { maker.out.constant(ty) } else { bundle[lane].clone() })
        };
        Writer::join(self, |maker| &mut maker.out, arm)
    }

    /// Values that go round a short loop, and may change lanes on the way.
    fn carried(&mut self, ty: &Type, depth: u32) -> Bundle {
        let (starts, before, label) = (self.leaves(ty), self.out.block.clone(), self.out.name("loop"));
        let number = |number| Val::number(number, &Type::Int(32));
        let last = self.out.binary("and", &Val::new("%k", &Type::Int(32)), &number(3));
        self.out.end_block(&format!("br label %{label}"));
        self.out.start_block(label.clone());
        let phis = self.each(|maker, _| Val::new(maker.out.name("%v"), ty));
        self.known.extend([phis.clone(), phis.clone()]);
        self.is_in_loop = true;
        let (terms, operation, order) = (self.bundle(ty, depth - 1), self.out.operation(ty), self.order());
        self.is_in_loop = false;
        let nexts = self.each(|maker, lane| {
            let phi = &phis[order[lane] % phis.len()];
            if maker.departs() { phi.clone() } else { maker.out.apply(&operation, phi, &terms[lane]) }
        });
        for lane in 0..self.lanes {
            self.out.phi(&phis[lane], [(&starts[lane], &before), (&nexts[lane], &label)]);
        }
        let counter = Val::new(self.out.name("%v"), &Type::Int(32));
        let next = self.out.binary("add", &counter, &number(1));
        self.out.phi(&counter, [(&number(0), &before), (&next, &label)]);
        let (is_done, exit) = (self.out.compare("icmp eq", &counter, &last), self.out.name("exit"));
        self.out.end_block(&format!("br {is_done}, label %{exit}, label %{label}"));
        self.out.start_block(exit);
        self.out.pick(&[&nexts, &nexts, &phis]).clone()
    }

    fn store_each(&mut self, bundle: &Bundle) {
        let array = self.out.pick(&["%a", "%a", "%a", "%c"]);
        for (value, address) in bundle.iter().zip(self.addresses(array, &bundle[0].ty)) {
            self.out.store(value, &address);
            if self.out.one_in(25) {
                self.out.obstacle();
            }
        }
    }

    fn store_as_vector(&mut self, bundle: &Bundle) {
        let length = self.lanes + self.out.pick(&[0, 0, 0, 1, 2]);
        let ty = Type::vector(length as u64, false, bundle[0].ty.clone());
        let mut vector = match self.out.rng.u8(..3) {
            0 => self.out.load(&ty, "%c"),
            1 => Val::new("poison", &ty),
            _ => Val::new("zeroinitializer", &ty),
        };
        for (value, lane) in bundle.iter().zip(self.order()) {
            vector = self.out.define(&ty, format!("insertelement {vector}, {value}, i32 {}", lane % length));
        }
        self.out.store(&vector, "%a");
    }

    /// Its terms may repeat, and have constants and strangers among them.
    fn reduction(&mut self, mut terms: Bundle) -> Val {
        if self.out.one_in(5) {
            terms = self.comparisons(2);
        }
        let ty = terms[0].ty.clone();
        for _ in 0..self.out.pick(&[0, 0, 1, 2, 4]) {
            let stranger = [self.out.pick(&terms), self.out.pick(&terms), self.out.constant(&ty)];
            terms.push(self.out.pick(&stranger));
        }
        if self.out.one_in(3) {
            terms.extend(self.bundle(&ty, 1));
        }
        if self.out.one_in(3) {
            self.out.rng.shuffle(&mut terms);
        }
        let family: &[&str] = if ty.is_float() {
            self.out.pick(&[&["fadd"][..], &["fadd"], &["fadd", "fsub"], &["fmul"], &["maxnum"], &["minimum"]])
        } else {
            let bitwise: &[&str] = self.out.pick(&[&["and"], &["or"], &["xor"]]);
            let extreme: &[&str] = self.out.pick(&[&["smin"], &["smax"], &["umin"], &["umax"]]);
            self.out.pick(&[&["add"][..], &["add"], &["add", "add", "sub"], &["mul"], bitwise, bitwise, extreme])
        };
        let (flags, is_tree) = (self.out.flags(family[0], &ty), self.out.one_in(3));
        let is_logical = ty == Type::BOOL && self.out.rng.bool();
        while let [.., a, b] = &terms[..] {
            let name = self.out.pick(family);
            let sum = match name {
                "and" if is_logical && !self.departs() => self.out.select(b, a, &Val::number(0, &ty)),
                "or" if is_logical && !self.departs() => self.out.select(b, &Val::number(1, &ty), a),
                _ => self.out.apply(&Operation { name, flags }, b, a),
            };
            terms.truncate(terms.len() - 2);
            if self.out.one_in(30) {
                self.out.keep(&sum);
            }
            terms.insert(if is_tree { 0 } else { terms.len() }, sum);
        }
        terms.remove(0)
    }
}
