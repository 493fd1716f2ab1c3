//! Small pairs of whole functions: for each thing that the tester draws or checks, a right target and a wrong one.

use super::*;
use crate::ir::{Loops, Module};
use crate::obligation::{Doubt, Obligation, Side, Start};
use crate::semantics::{Action, Scalar, Settings, compile};

const EFFORT: Effort = Effort {
    seed: 0,
    inputs: 400,
    steps: 5_000_000,
    may_overlap: true,
    has_extreme_counts: true,
    visibility: Visibility::All,
};

fn side<'m>(module: &'m Module, name: &str, is_target: bool) -> Side<'m> {
    let function = module.function(name).unwrap();
    assert!(module.check(function).is_valid(), "{}", module.check(function));
    let code = compile(module, function, Settings { is_target, uses_freedom: true, ..Settings::default() }).unwrap();
    let loops = Loops::new(function);
    Side { module, function, code, bodies: loops.cycles.ids().map(|cycle| loops.cycles.header(cycle)).collect() }
}

fn with_pair<T>(source: &str, target: &str, start: Start, look: impl FnOnce(&Pair) -> T) -> T {
    let (before, after): (Module, Module) = (source.parse().unwrap(), target.parse().unwrap());
    let whole = Obligation::of_functions(side(&before, "f", false), side(&after, "f", true), 1);
    look(&Pair::new(&Obligation { start, ..whole }).unwrap())
}

/// `text` has both functions: `[[source|target]]` stands where they differ.
fn sides(text: &str) -> [String; 2] {
    [0, 1].map(|side| {
        let pick = |part: &str| match part.split_once("]]") {
            Some((choice, rest)) => format!("{}{rest}", choice.split('|').nth(side).unwrap()),
            None => part.to_owned(),
        };
        text.split("[[").map(pick).collect::<String>().replace(" ; ", "\n")
    })
}

fn tested(text: &str) -> Found {
    let [source, target] = sides(text);
    with_pair(&source, &target, Start::Entry, |pair| search(pair, EFFORT, &pair.obligation.target.bodies, &[]))
}

fn summary(found: &Found) -> String {
    match found {
        Found::Nothing { inputs, .. } => format!("nothing on {inputs} inputs"),
        Found::Difference(finding) => format!("{}: {}", finding.example.class, finding.example),
        Found::Suspect(finding, doubt) => format!("{doubt}: {}", finding.example),
        Found::Skipped(why) => why.to_string(),
    }
}

#[track_caller]
fn agrees(text: &str) {
    let found = tested(text);
    assert!(matches!(found, Found::Nothing { .. }), "{}", summary(&found));
}

#[track_caller]
fn differs(text: &str, class: Class) -> Counterexample {
    match tested(text) {
        Found::Difference(finding) if finding.example.class == class => finding.example,
        found => panic!("{}", summary(&found)),
    }
}

#[track_caller]
fn doubted(text: &str) -> Doubt {
    match tested(text) {
        Found::Suspect(_, doubt) => doubt,
        found => panic!("{}", summary(&found)),
    }
}

#[test]
fn an_argument_without_noundef_may_be_poison() {
    let pair = "define i1 @f(i1 noundef %a, i1 ATTRIBUTE %b) { ; %r = [[select i1 %a, i1 %b, i1 false|and i1 %a, %b]] ; ret i1 %r ; }";
    agrees(&pair.replace("ATTRIBUTE", "noundef"));
    let example = differs(&pair.replace("ATTRIBUTE", ""), Class::Poison);
    assert!(example.difference.ends_with("the poison is the input %b"), "{example}");
}

#[test]
fn memory_and_results_may_be_poison() {
    let pair = "declare i1 @g() ; define i1 @f(i1 noundef %a, ptr noundef %p) { ; %b = VALUE
        %r = [[select i1 %a, i1 %b, i1 false|and i1 %a, %b]] ; ret i1 %r ; }";
    agrees(&pair.replace("VALUE", "load i1, ptr %p, !noundef !{}"));
    agrees(&pair.replace("VALUE", "call noundef i1 @g()"));
    differs(&pair.replace("VALUE", "load i1, ptr %p"), Class::Poison);
    differs(&pair.replace("VALUE", "call i1 @g()"), Class::Poison);
}

#[test]
fn what_the_source_does_not_read_may_be_poison() {
    let pair =
        "define i8 @f(ptr noundef dereferenceable(1) %p) { ; [[|%x = load i8, ptr %p ; %y = USE ; %z = and i8 %y, 0]]
        ret i8 [[0|%z]] ; }";
    agrees(&pair.replace("USE", "freeze i8 %x"));
    differs(&pair.replace("USE", "add i8 %x, 0"), Class::Poison);
}

#[test]
fn frozen_poison_says_where_it_arose() {
    let pair = "define i8 @f(i8 noundef %x) { ; %y = add [[|nsw]] i8 %x, 100 ; %z = freeze i8 %y ; ret i8 %z ; }";
    let example = differs(pair, Class::Poison);
    assert!(example.difference.contains("the frozen poison arises in `add nsw i8 %x, 100`"), "{example}");
    agrees(&pair.replace("[[|nsw]]", "[[nsw|]]"));
}

#[test]
fn a_pointer_may_be_null_or_low() {
    let null = "define i1 @f(ptr noundef ATTRIBUTE %p) { ; %r = icmp eq ptr %p, null ; ret i1 [[%r|false]] ; }";
    agrees(&null.replace("ATTRIBUTE", "nonnull"));
    differs(&null.replace("ATTRIBUTE", ""), Class::Value);
    let low = "@g = global i8 0 ; define i1 @f() { ; %q = getelementptr i8, ptr @g, i64 -DISTANCE
        %r = icmp ult ptr %q, @g ; ret i1 [[%r|true]] ; }";
    agrees(&low.replace("DISTANCE", "1"));
    let example = differs(&low.replace("DISTANCE", "100000000"), Class::Value);
    assert!(example.inputs[0].starts_with("@g is at the address"), "{example}");
}

#[test]
fn pointers_overlap_unless_one_is_noalias() {
    let pair = "define i8 @f(ptr ATTRIBUTE %p, ptr %q) { ; store i8 1, ptr %p ; store i8 2, ptr %q
        %r = load i8, ptr %p ; ret i8 [[%r|1]] ; }";
    agrees(&pair.replace("ATTRIBUTE", "noalias"));
    differs(&pair.replace("ATTRIBUTE", ""), Class::Value);
}

#[test]
fn a_found_pointer_may_point_into_what_has_escaped() {
    let pair = "declare void @keep(ptr ATTRIBUTE) ; declare ptr @find() ; define i8 @f() { ; %a = alloca i8
        call void @keep(ptr %a) ; %p = call ptr @find() ; store i8 1, ptr %a ; store i8 2, ptr %p
        %r = load i8, ptr %a ; ret i8 [[%r|1]] ; }";
    agrees(&pair.replace("ATTRIBUTE", "captures(none)"));
    differs(&pair.replace("ATTRIBUTE", ""), Class::Value);
}

#[test]
fn an_address_that_is_only_computed_shows_no_memory() {
    let pair = "define i8 @f(ptr noundef %p) { ; %x = load i8, ptr %p ; %q = getelementptr inbounds i8, ptr %p, i64 4
        %s = getelementptr inbounds i8, ptr %p, i64 2 ; USE ; [[|%y = load i8, ptr %s]] ; ret i8 %x ; }";
    differs(&pair.replace("USE", ""), Class::Undefined);
    agrees(&pair.replace("USE", "%z = load i8, ptr %q"));
    agrees(
        &pair
            .replace("USE", "%c = icmp ne ptr %q, null ; call void @llvm.assume(i1 %c)")
            .replace("define", "declare void @llvm.assume(i1) ; define"),
    );
    agrees(
        "define ptr @f(ptr %p) { ; %q = getelementptr inbounds i8, ptr %p, i64 4
        %r = getelementptr inbounds i32, ptr %p, i64 1 ; ret ptr [[%q|%r]] ; }",
    );
}

#[test]
fn provenance_counts() {
    let pair =
        "define ptr @f(ptr noundef %p, ptr noundef %q) { ; %a = ptrtoint ptr %p to i64 ; %b = ptrtoint ptr %q to i64
        %d = sub i64 %b, %a ; %r = getelementptr i8, ptr %p, i64 %d ; END ; }";
    agrees(&pair.replace("END", "ret ptr %r"));
    differs(&pair.replace("END", "ret ptr [[%q|%r]]"), Class::Value);
    differs(&pair.replace("END", "store i8 0, ptr [[%q|%r]] ; ret ptr null"), Class::Undefined);
}

#[test]
fn stack_memory_is_undef_at_first_and_dead_outside_its_lifetime() {
    agrees("define i8 @f() { ; %a = alloca i8 ; %r = load i8, ptr %a ; ret i8 [[%r|7]] ; }");
    differs(
        "define i8 @f() { ; %a = alloca i8 ; [[store i8 7, ptr %a|]] ; %r = load i8, ptr %a ; ret i8 %r ; }",
        Class::Poison,
    );
    let pair =
        "declare void @llvm.lifetime.start.p0(ptr) ; declare void @llvm.lifetime.end.p0(ptr) ; define void @f() {
        %a = alloca i8 ; call void @llvm.lifetime.start.p0(ptr %a) ; BEFORE ; call void @llvm.lifetime.end.p0(ptr %a)
        AFTER ; ret void ; }";
    agrees(&pair.replace("BEFORE", "[[|store i8 0, ptr %a]]").replace("AFTER", ""));
    differs(&pair.replace("BEFORE", "").replace("AFTER", "[[|store i8 0, ptr %a]]"), Class::Undefined);
}

#[test]
fn an_event_reads_and_writes_what_its_effects_allow() {
    let store = "declare void @g() ATTRIBUTES ; define void @f(ptr %p) { ; [[store i8 1, ptr %p|]] ; call void @g()
        [[|store i8 1, ptr %p]] ; ret void ; }";
    agrees(&store.replace("ATTRIBUTES", "memory(inaccessiblemem: readwrite) willreturn nounwind"));
    differs(&store.replace("ATTRIBUTES", "memory(read, inaccessiblemem: readwrite) willreturn nounwind"), Class::Value);
    let load = "declare void @g() ATTRIBUTES ; define i8 @f(ptr %p) { ; %x = load i8, ptr %p ; call void @g()
        %y = load i8, ptr %p ; ret i8 [[%y|%x]] ; }";
    agrees(&load.replace("ATTRIBUTES", "memory(read, inaccessiblemem: readwrite)"));
    differs(&load.replace("ATTRIBUTES", ""), Class::Value);
}

#[test]
fn an_event_may_not_return() {
    let pair = "declare void @g() ATTRIBUTES ; define i8 @f(i8 noundef %x) { ; [[|%r = udiv i8 1, %x]] ; call void @g()
        [[%r = udiv i8 1, %x|]] ; ret i8 %r ; }";
    agrees(&pair.replace("ATTRIBUTES", "willreturn nounwind"));
    let example = differs(&pair.replace("ATTRIBUTES", ""), Class::Undefined);
    assert!(example.difference.contains("does not return"), "{example}");
}

#[test]
fn a_call_keeps_to_its_attributes() {
    let returned =
        "declare i8 @g(i8 ATTRIBUTE) ; define i8 @f(i8 noundef %x) { ; %r = call i8 @g(i8 %x) ; ret i8 [[%r|%x]] ; }";
    agrees(&returned.replace("ATTRIBUTE", "returned"));
    differs(&returned.replace("ATTRIBUTE", ""), Class::Value);
    let stays = "declare void @g() ATTRIBUTE ; define void @f() { ; call void @g() ; [[ret void|unreachable]] ; }";
    agrees(&stays.replace("ATTRIBUTE", "noreturn"));
    differs(&stays.replace("ATTRIBUTE", ""), Class::Undefined);
    let twice =
        "declare i8 @g() ATTRIBUTE ; define i8 @f() { ; %x = call i8 @g() ; %y = call i8 @g() ; ret i8 [[%y|%x]] ; }";
    agrees(&twice.replace("ATTRIBUTE", "memory(read)"));
    differs(&twice.replace("ATTRIBUTE", ""), Class::Value);
}

#[test]
fn a_source_that_breaks_its_attributes_shows_nothing() {
    let pair = "define i8 @f(ptr ATTRIBUTE %p, i1 %c) { ; br i1 %c, label %a, label %b
        a: ; store i8 0, ptr %p ; ret i8 [[1|2]] ; b: ; ret i8 0 ; }";
    agrees(&pair.replace("ATTRIBUTE", "readonly"));
    differs(&pair.replace("ATTRIBUTE", ""), Class::Value);
}

#[test]
fn a_pure_call_runs_only_where_the_source_runs_it() {
    let pair = "declare i8 @g(i8) memory(none) willreturn nounwind ATTRIBUTE ; define i8 @f(i8 %x) {
        [[|%r = call i8 @g(i8 %x)]] ; ret i8 0 ; }";
    agrees(&pair.replace("ATTRIBUTE", "speculatable"));
    differs(&pair.replace("ATTRIBUTE", ""), Class::Undefined);
}

#[test]
fn undef_is_any_value_in_the_source_and_none_in_the_target() {
    agrees("define i8 @f(i8 noundef %x) { ; %r = add i8 %x, undef ; ret i8 [[%r|3]] ; }");
    let masked = "define i8 @f() { ; %r = and i8 undef, 1 ; ret i8 [[%r|VALUE]] ; }";
    agrees(&masked.replace("VALUE", "1"));
    assert_eq!(doubted(&masked.replace("VALUE", "2")), Doubt::Choices);
    differs("define i8 @f() { ; %r = freeze i8 undef ; ret i8 [[%r|undef]] ; }", Class::Poison);
    let branch = "define void @f(i1 noundef %c) { ; %u = xor i1 %c, undef ; br i1 [[%c|VALUE]], label %a, label %b
        a: ; ret void ; b: ; ret void ; }";
    differs(&branch.replace("VALUE", "undef"), Class::Undefined);
    assert_eq!(doubted(&branch.replace("VALUE", "%u")), Doubt::Undef);
}

#[test]
fn the_bits_of_a_nan_are_open_only_after_arithmetic() {
    let pair =
        "define i32 @f(float noundef %x) { ; %y = OPERATION ; %r = bitcast float [[%y|%x]] to i32 ; ret i32 %r ; }";
    agrees(&pair.replace("OPERATION", "fmul float %x, 1.0"));
    let quiets = "declare i1 @llvm.is.fpclass.f32(float, i32) ; define i1 @f(float noundef %x) {
        %r = call i1 @llvm.is.fpclass.f32(float %x, i32 [[3|2]]) ; ret i1 %r ; }";
    differs(quiets, Class::Value);
}

#[test]
fn a_signalling_nan_may_win_a_minimum_or_lose_it() {
    let pair = "declare float @llvm.minnum.f32(float, float) ; declare float @llvm.minimumnum.f32(float, float)
        define float @f(float noundef %x) { ; %r = call float @llvm.CHOICE.f32(float %x, float 1.0) ; ret float %r ; }";
    agrees(&pair.replace("CHOICE", "[[minnum|minimumnum]]"));
    differs(&pair.replace("CHOICE", "[[minimumnum|minnum]]"), Class::Value);
}

#[test]
fn poison_that_decides_a_select_counts() {
    let pair = "define i1 @f(i1 %a, i1 noundef %b) { ; %x = select i1 %a, i1 true, i1 false
        %r = [[select i1 %b, i1 true, i1 %x|or i1 %a, %b]] ; ret i1 %r ; }";
    differs(pair, Class::Poison);
}

#[test]
fn contraction_and_zero_signs_are_the_sources_to_grant() {
    let pair = "define float @f(float noundef %a, float noundef %b, float noundef %c) { ; %p = fmul FLAG float %a, %b
        %s = fadd FLAG float %p, %c ; %r = fdiv float 1.0, %s ; ret float %r ; }";
    agrees(&pair.replace("FLAG", "contract"));
    differs(&pair.replace("FLAG", "[[|contract]]"), Class::Value);
    let zero = "define float @f(float noundef %x) { ; %r = fadd FLAG float %x, 0.0 ; ret float [[%r|%x]] ; }";
    agrees(&zero.replace("FLAG", "nsz"));
    differs(&zero.replace("FLAG", ""), Class::ZeroSign);
}

#[test]
fn the_worst_class_is_the_one_that_is_shown() {
    let pair = "define i8 @f(i8 noundef %x) { ; %y = add [[|nuw]] i8 %x, -1 ; %c = icmp eq i8 %x, 77
        %r = select i1 %c, i8 [[1|2]], i8 %y ; ret i8 %r ; }";
    differs(pair, Class::Value);
}

/// Copies `%n` bytes, with `SCOPED` after the load and `EXCLUDING` after the store.
const COPY: &str = "declare void @llvm.experimental.noalias.scope.decl(metadata)
    define void @f(ptr noundef %a, ptr noundef %b, i64 noundef %n) { ; entry: ; br label %loop
    loop: ; %i = phi i64 [ 0, %entry ], [ %next, %loop ] ; DECLARATION
    %p = getelementptr i8, ptr %b, i64 %i ; %x = load i8, ptr %p SCOPED
    %j = add i64 %i, 1 ; %q = getelementptr i8, ptr %a, i64 %j ; store i8 %x, ptr %q EXCLUDING
    %next = add i64 %i, 1 ; %done = icmp eq i64 %next, %n ; br i1 %done, label %exit, label %loop ; exit: ; ret void ; }
    !0 = !{!1} ; !1 = distinct !{!1, !2} ; !2 = distinct !{!2}";

#[test]
fn a_declared_scope_holds_until_its_next_declaration() {
    let scoped = COPY.replace("SCOPED", ", !alias.scope !0").replace("EXCLUDING", ", !noalias !0");
    let declaration = "call void @llvm.experimental.noalias.scope.decl(metadata !0)";
    agrees(&scoped.replace("DECLARATION", &format!("[[|{declaration}]]")));
    agrees(&scoped.replace("DECLARATION", declaration));
    differs(&scoped.replace("DECLARATION", &format!("[[{declaration}|]]")), Class::Undefined);
}

#[test]
fn added_scopes_are_checked_from_the_entry() {
    let added = COPY
        .replace("SCOPED", "[[|, !alias.scope !0]]")
        .replace("EXCLUDING", "[[|, !noalias !0]]")
        .replace("DECLARATION", "");
    agrees(&added.replace("ptr noundef %a", "ptr noalias noundef %a"));
    differs(&added, Class::Undefined);
}

#[test]
fn arithmetic_may_pass_a_signalling_nan_on_to_a_maximum() {
    agrees(
        "define double @f(double %x) { ; %y = fdiv double %x, 1.0
        %r = call double @llvm.maxnum.f64(double 0.0, double [[%y|%x]]) ; ret double %r ; }",
    );
}

#[test]
fn what_is_not_modelled_makes_only_a_suspect() {
    let folded = "declare i32 @NAME(i32) ; define i32 @f() { ; [[%r = call i32 @NAME(i32 3)|]] ; ret i32 [[%r|3]] ; }";
    assert_eq!(doubted(&folded.replace("NAME", "abs")), Doubt::Replaced("@abs".into()));
    differs(&folded.replace("NAME", "unknown"), Class::Value);
    let known =
        "declare i32 @abs(i32) ; define i1 @f(i32 %x) { ; %y = call noundef i32 @abs(i32 %x) ; %r = icmp slt i32 %y, 0
        ret i1 [[%r|false]] ; }";
    assert_eq!(doubted(known), Doubt::MadeUp("@abs".into()));
    differs("define void @f(ptr %p) { ; store volatile i8 [[1|2]], ptr %p ; ret void ; }", Class::Value);
}

#[test]
fn a_difference_from_a_cut_point_is_a_suspect_that_leads_the_whole_search() {
    let [source, target] = sides(
        "define i64 @f(i64 %x) { ; %c = icmp eq i64 %x, 12345 ; %r = select i1 %c, i64 [[1|2]], i64 0 ; ret i64 %r ; }",
    );
    with_pair(&source, &target, Start::CutPoint, |slice| {
        let Found::Suspect(finding, Doubt::CutPoint) = search(slice, EFFORT, &[], &[]) else { panic!("no suspect") };
        assert_eq!(finding.example.inputs, ["%x = 12345"]);
        let found = with_pair(&source, &target, Start::Entry, |whole| {
            replay(whole, EFFORT, &lead_from(slice, &finding, whole))
        });
        assert!(matches!(found, Found::Difference(_)), "{}", summary(&found));
    });
}

/// Stores a counter that goes up by `STEP` in each of `%n` iterations.
const RAMP: &str = "define void @f(ptr noundef %a, i64 noundef %n) { ; entry: ; br label %loop
    loop: ; %i = phi i64 [ 0, %entry ], [ %next, %loop ] ; %level = phi i16 [ 0, %entry ], [ %higher, %loop ]
    %wide = EXTEND i16 %level to i32 ; %p = getelementptr i32, ptr %a, i64 %i ; store i32 %wide, ptr %p
    %higher = add FLAG i16 %level, 100 ; %next = add i64 %i, 1 ; %done = icmp eq i64 %next, %n
    br i1 %done, label %exit, label %loop ; exit: ; ret void ; }";

#[test]
fn trips_cross_the_point_where_a_narrow_counter_wraps() {
    let pair = RAMP.replace("EXTEND", "[[sext|zext]]");
    agrees(&pair.replace("FLAG", "nsw"));
    assert!(differs(&pair.replace("FLAG", ""), Class::Value).trip_count > 327);
}

#[test]
fn a_skipped_induction_that_has_overflowed_is_poison() {
    let late = |flag: &str| {
        let [source, target] = sides(&RAMP.replace("EXTEND", "[[sext|zext]]").replace("FLAG", flag));
        with_pair(&source, &target, Start::Entry, |pair| {
            let moves = &pair.source.blocks[pair.source.entry as usize].exit.edges()[0];
            let advance = |ty| if ty == Scalar::Int(16) { 40_000 } else { 400 };
            let advances = moves.moves.iter().map(|it| (it.to, advance(it.to.ty))).collect();
            let skipping = Skipping { header: moves.block, advances, stops_after: None };
            let arguments = vec![Argument::Pointer { anchor: Anchor::Input(0), offset: 0 }, Argument::Bits(402)];
            let late_start = Some(Box::new(LateStart { iteration: 400, scalar: skipping.clone(), vector: skipping }));
            replay(pair, EFFORT, &Input { late_start, ..Input::of(arguments, Vec::new()) })
        })
    };
    assert!(matches!(late(""), Found::Suspect(_, Doubt::LateStart)));
    assert!(matches!(late("[[nsw|]]"), Found::Nothing { inputs: 1, .. }));
}

#[test]
fn the_search_gets_past_what_is_loaded_and_what_calls_give() {
    let pair = "declare i8 @get() ; define i32 @f(ptr noundef %s) { ; entry: ; %h = call i8 @get() ; %l = call i8 @get()
        %high = zext i8 %h to i32 ; %low = zext i8 %l to i32 ; %shifted = shl i32 %high, 8 ; %magic = or i32 %shifted, %low
        %m = add i32 %magic, -19778 ; %is = icmp eq i32 %m, 0 ; br i1 %is, label %header, label %out
        header: ; %t = load ptr, ptr %s ; %size = load i32, ptr %t ; %scaled = xor i32 %size, 91
        %fits = icmp eq i32 %scaled, 70001 ; br i1 %fits, label %deep, label %out
        deep: ; ret i32 [[1|2]] ; out: ; ret i32 0 ; }";
    let example = differs(pair, Class::Value);
    assert!(example.inputs.contains(&"call 1, to `@get`, gives 77".into()), "{example}");
}

#[test]
fn a_defined_run_can_be_observed() {
    let [source, _] = sides(&RAMP.replace("EXTEND", "sext").replace("FLAG", ""));
    with_pair(&source, &source, Start::Entry, |pair| {
        let mut defined = 0;
        for seed in 0..20 {
            let (mut iterations, mut stores) = (0, Vec::new());
            let is_defined = observe(pair, seed, |seen| match seen {
                Observation::Block { block, registers } => {
                    assert!(registers[pair.source.inputs[1].slot.register as usize].is_some());
                    iterations += usize::from(pair.obligation.source.bodies.contains(&block));
                }
                Observation::Access { op, address, bytes, object, writes } => {
                    assert!(writes && bytes == 4 && pair.source.ops[op].action == Action::Store);
                    stores.push((object, address));
                }
            });
            defined += usize::from(is_defined);
            assert_eq!(iterations, stores.len());
            assert!(stores.windows(2).all(|two| two[1] == (two[0].0, two[0].1 + 4)));
        }
        assert!(defined >= 5, "{defined}");
    });
}
