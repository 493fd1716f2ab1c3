//! What stands around the loop: an outer loop, arrays of known size, attributes and pragmas.

use crate::testing::random_loop::{Ending, Maker, Part, Ty, Val};

impl Maker {
    pub(super) fn function_around_loop(&mut self) -> String {
        let (is_nest, has_sizes) = (!self.is_search && self.one_in(7), self.is_search || self.one_in(5));
        let has_globals = has_sizes && !is_nest && self.one_in(3);
        if has_sizes && !self.one_in(5) {
            let small = self.rng.i64(2..40);
            self.trips = Some(self.pick(&[small, small, 4, 8, 16, 17, 32, 33, 63, 64, 100, 128, 255]));
        }
        let mut parameters = self.parameters(has_sizes, has_globals);
        parameters.extend(["ptr noalias %d", "ptr noalias %e", "i64 %n", "i32 %k"].map(String::from));
        let outer_header = if is_nest { self.outer_header() } else { String::new() };
        let pragmas = self.pragmas();
        let (guard, result) = self.inner_loop(&pragmas);
        let blocks = self.blocks();
        let skip = if guard.is_some() { "[ 0, %guard ], " } else { "" };
        let enter = guard.map_or("br label %before".into(), |guard| format!("br {guard}, label %before, label %after"));
        let end = if is_nest { self.outer_latch() } else { "  ret i64 %result\n".into() };
        let attributes = self.pick(&["", "", "", "", "", " mustprogress", " nofree nosync", " optsize"]);
        format!(
            "define i64 @f({}){attributes} {{\nentry:\n  br label %guard\nguard:\n{outer_header}{}  {enter}\n{blocks}  br label %after\n\
             after:\n  %result = phi i64 {skip}[ {}, %exit ]\n{end}}}\n",
            parameters.join(", "),
            self.parts[Part::Entry as usize],
            result.text
        )
    }

    /// Gives the loop's guard, and what it leaves behind.
    fn inner_loop(&mut self, pragmas: &str) -> (Option<Val>, Val) {
        // Most real loops count plainly, in the type of an index.
        let ty = if self.rng.bool() { Ty::Int(64) } else { self.width() };
        let kind = if self.is_search || self.one_in(3) { self.pick(&[0, 0, 7]) } else { self.rng.u8(..13) };
        let Ending { guard, branch } = self.main_counter(ty, kind);
        self.part = Part::Body;
        let breaks = self.body();
        self.close_body(&format!("{branch}{pragmas}"));
        let result = self.within(Part::Exit, |maker| {
            let live_outs = maker.joined_live_outs(&breaks);
            maker.result_of(&live_outs)
        });
        (guard, result)
    }

    /// An array of known size ends just where a simple loop stops, or near there.
    fn parameters(&mut self, has_sizes: bool, has_globals: bool) -> Vec<String> {
        let is_restricted = !self.one_in(3);
        let mut all = Vec::new();
        for (index, global) in ["@a", "@b", "@c"].into_iter().enumerate() {
            let (name, size) = (self.arrays[index].name, i64::from(self.arrays[index].element.bits() / 8));
            let elements = self.trips.unwrap_or(256) * self.pick(&[1, 1, 2, 16]) + self.pick(&[0, 0, 0, 1, 8, -1]);
            let bytes = elements * size;
            let mut parameter = if is_restricted { "ptr noalias" } else { "ptr" }.to_owned();
            if has_globals {
                // Other statements than a search's read further, and in other types.
                let bytes = if self.is_search { bytes } else { 16 * bytes + 1024 };
                self.declarations.insert(format!("{global} = global [{bytes} x i8] zeroinitializer, align 16"));
                self.arrays[index].name = global;
                continue;
            } else if has_sizes {
                parameter += &format!(" align 8 dereferenceable({bytes})");
            }
            all.push(format!("{parameter} {name}"));
        }
        all
    }

    /// The attachment of the latch's branch, if it has one.
    fn pragmas(&mut self) -> String {
        if !self.one_in(8) {
            return String::new();
        }
        let (width, count) = (self.pick(&[2, 4, 8]), self.pick(&[1, 2, 4]));
        let hints = [
            format!("vectorize.width\", i32 {width}"),
            format!("interleave.count\", i32 {count}"),
            "vectorize.predicate.enable\", i1 true".into(),
            "vectorize.enable\", i1 true".into(),
        ];
        let mut list = String::new();
        for (hint, number) in hints.into_iter().zip(1..).filter(|_| self.rng.bool()) {
            self.declarations.insert(format!("!{number} = !{{!\"llvm.loop.{hint}}}"));
            list += &format!(", !{number}");
        }
        self.declarations.insert(format!("!0 = distinct !{{!0{list}}}"));
        ", !llvm.loop !0".into()
    }

    /// From here on the arrays, the count and the number may change with the row.
    fn outer_header(&mut self) -> String {
        let (wide, row) = (Ty::Int(64), Val::new("%row", Ty::Int(64)));
        for (index, name) in ["%a.row", "%b.row", "%c.row"].into_iter().enumerate() {
            let length = match self.rng.u8(..5) {
                0 => continue,
                1 => Val::new("%n", wide),
                2 => self.invariant(wide),
                _ => Val::number(self.pick(&[1, -1, 4, 64, -64, 300]), wide),
            };
            let (offset, array) = (self.binary("mul nsw", &row, &length), self.arrays[index]);
            self.line(format!("{name} = getelementptr inbounds {}, ptr {}, {offset}", array.element, array.name));
            self.arrays[index].name = name;
        }
        if self.one_in(3) {
            let operation = self.pick(&["add nsw", "sub nsw"]);
            self.count = self.binary(operation, &self.count.clone(), &row);
        }
        if self.rng.bool() {
            let source = Val::new(self.pick(&["%row", "%total"]), wide);
            let low = self.convert(&source, Ty::Int(32));
            self.number = self.binary("add", &self.number.clone(), &low);
        }
        "  %row = phi i64 [ 0, %entry ], [ %row.next, %after ]\n  %total = phi i64 [ 0, %entry ], [ %total.next, %after ]\n".into()
    }

    fn outer_latch(&mut self) -> String {
        format!(
            "  %scaled = mul i64 %total, 31\n  %total.next = add i64 %scaled, %result\n  %row.next = add nuw nsw i64 %row, 1\n  \
             %is.last = icmp eq i64 %row.next, {}\n  br i1 %is.last, label %end, label %guard\nend:\n  ret i64 %total.next\n",
            self.pick(&[2, 3, 5])
        )
    }
}
