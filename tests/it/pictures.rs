//! DOT, SVG and JSON.

use vplanck::{Plan, render};

use crate::support::{available, corpus_plans, has, has_shared, read, run, vplanck};

type Rectangle = [f64; 4];

fn overlap(a: Rectangle, b: Rectangle) -> bool {
    a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3]
}

fn holds(outer: Rectangle, inner: Rectangle) -> bool {
    outer[0] <= inner[0] && outer[1] <= inner[1] && inner[2] <= outer[2] && inner[3] <= outer[3]
}

/// Boxes nest or keep apart, text stays in its box and off other text, and no edge runs through a block.
fn assert_tidy(svg: &str, what: &str) {
    let document = roxmltree::Document::parse(svg).unwrap();
    let number = |node: roxmltree::Node, name: &str| node.attribute(name).map_or(0.0, |it| it.parse::<f64>().unwrap());
    let area = |node| {
        [
            number(node, "x"),
            number(node, "y"),
            number(node, "x") + number(node, "width"),
            number(node, "y") + number(node, "height"),
        ]
    };
    let text_area = |node| {
        [
            number(node, "x"),
            number(node, "y") - 10.0,
            number(node, "x") + number(node, "textLength"),
            number(node, "y") + 3.0,
        ]
    };
    let (page, all) =
        (area(document.root_element()), |tag| document.descendants().filter(move |node| node.has_tag_name(tag)));
    let boxes: Vec<_> = all("g")
        .map(|group| {
            (
                area(group.first_element_child().unwrap()),
                matches!(group.attribute("class"), Some("loop" | "replicator")),
            )
        })
        .collect();
    for (index, &(outer, is_region)) in boxes.iter().enumerate() {
        assert!(holds(page, outer), "{what}: a box is clipped");
        assert!(
            boxes[index + 1..].iter().all(|&(inner, _)| !overlap(outer, inner) || (is_region && holds(outer, inner))),
            "{what}: boxes overlap"
        );
    }
    let texts: Vec<_> = all("text")
        .map(|text| {
            (
                text_area(text),
                text.parent().filter(|it| it.has_tag_name("g")).map(|it| area(it.first_element_child().unwrap())),
            )
        })
        .collect();
    for (index, &(text, own)) in texts.iter().enumerate() {
        assert!(holds(own.unwrap_or(page), text), "{what}: text is clipped");
        assert!(
            boxes.iter().all(|&(other, is_region)| Some(other) == own
                || !overlap(other, text)
                || (is_region && holds(other, text))),
            "{what}: text is covered"
        );
        assert!(texts[index + 1..].iter().all(|other| !overlap(other.0, text)), "{what}: texts overlap");
    }
    for edge in all("polyline") {
        let numbers: Vec<f64> =
            edge.attribute("points").unwrap().split([' ', ',']).map(|it| it.parse().unwrap()).collect();
        for (ends, step) in
            numbers.windows(4).step_by(2).flat_map(|ends| (0..=16).map(move |step| (ends, f64::from(step) / 16.0)))
        {
            let (x, y) = (ends[0] + (ends[2] - ends[0]) * step, ends[1] + (ends[3] - ends[1]) * step);
            let crosses = |&(area, is_region): &(Rectangle, bool)| {
                !is_region && holds(area, [x - 1.0, y - 1.0, x + 1.0, y + 1.0])
            };
            assert!(
                holds(page, [x, y, x, y]) && !boxes.iter().any(crosses),
                "{what}: an edge crosses a block at {x},{y}"
            );
        }
    }
}

fn has_dot() -> bool {
    available("Graphviz", std::process::Command::new("dot").arg("-V").output().is_ok())
}

fn assert_dot_accepts(dot: String) {
    let ran = run("dot", &["-Tplain"], dot);
    assert_eq!((ran.status, ran.err.as_str()), (0, ""));
}

#[test]
fn corpus_pictures_are_tidy_and_graphviz_accepts_them() {
    let plans = if has_shared() && has_dot() { corpus_plans() } else { return };
    let plans = Vec::from_iter(plans.into_iter().step_by(if crate::support::is_full_campaign() { 1 } else { 7 }));
    plans.iter().for_each(|(place, plan)| assert_tidy(&render::svg(plan).unwrap(), place));
    plans.chunks(250).for_each(|plans| assert_dot_accepts(plans.iter().map(|it| render::dot(&it.1)).collect()));
}

#[test]
fn random_and_broken_pictures_are_tidy() {
    let broken = vplanck::testing::FileTests::discover("plans/rules")
        .unwrap()
        .into_iter()
        .filter_map(|file| read(file).parse::<Plan>().ok());
    for plan in (0..40).map(vplanck::testing::random_plan).chain(broken) {
        let svg = render::svg(&plan).unwrap();
        assert_eq!(svg.contains("^ error["), !vplanck::verify(&plan).is_valid());
        assert_tidy(&svg, plan.name());
        assert_tidy(&render::dominators_svg(&plan).unwrap(), plan.name());
    }
}

/// Each header may also skip its loop, so long edges go both ways.
fn nest(depth: usize) -> Plan {
    let mut text = String::from("VPlan 'nest' {\nentry:\nSuccessor(s): header0\n");
    for level in 0..depth {
        let inner = if level + 1 < depth { format!("header{}", level + 1) } else { "body".into() };
        text += &format!("header{level}:\n  EMIT branch-on-cond ir<%c>\nSuccessor(s): {inner}, latch{level}\n");
    }
    text += &format!("body:\nSuccessor(s): latch{}\n", depth - 1);
    for level in (0..depth).rev() {
        let outer = if level > 0 { format!("latch{}", level - 1) } else { "exit".into() };
        text += &format!("latch{level}:\n  EMIT branch-on-cond ir<%d>\nSuccessor(s): {outer}, header{level}\n");
    }
    (text + "exit:\nNo successors\n}\n").parse().unwrap()
}

#[test]
fn a_deep_nest_is_one_tidy_column_with_every_edge() {
    let svg = render::svg(&nest(60)).unwrap();
    assert_tidy(&svg, "nest");
    let document = roxmltree::Document::parse(&svg).unwrap();
    let edges = document.descendants().filter_map(|node| node.attribute("points"));
    let corners: Vec<_> = edges.map(|points| points.split(' ').count()).collect();
    assert_eq!(corners.len(), 4 * 60 + 2);
    // In ranks, an edge has a corner for each box that it passes, and their number is what takes the time.
    assert_eq!(corners.iter().max(), Some(&5));
}

#[test]
fn a_very_long_name_is_wrapped_whole() {
    let text = format!("VPlan 'p' {{\nentry:\n  EMIT vp<%0> = not ir<%{}>\nNo successors\n}}\n", "q".repeat(100_000));
    let svg = render::svg(&text.parse().unwrap()).unwrap();
    let document = roxmltree::Document::parse(&svg).unwrap();
    let rows = document.descendants().filter(|node| node.has_tag_name("text")).filter_map(|node| node.text());
    let letters: Vec<_> = rows.map(|row| row.matches('q').count()).collect();
    assert_eq!((letters.iter().sum::<usize>(), letters.iter().max()), (100_000, Some(&100)));
}

#[test]
fn names_stay_text() {
    let ir = read("plans/rules/loop.ll")
        .replace("%x", r#"%"</script><b>{&amp;}\22\5C;""#)
        .replace("%loop", r#"%"a, b: {""#)
        .replace("loop:", r#""a, b: {":"#);
    let show = |format| vplanck(&["show", "-", "--format", format, "--stage", "regions"], &ir).out;
    assert!(
        roxmltree::Document::parse(&show("svg"))
            .unwrap()
            .descendants()
            .any(|node| node.text().is_some_and(|text| text.contains("</script><b>{&amp;}")))
    );
    assert_eq!(show("html").matches("</script>").count(), 2);
    assert!(
        serde_json::from_str::<serde_json::Value>(&show("json")).unwrap()["values"]
            .to_string()
            .contains("</script><b>")
    );
    assert_eq!(vplanck(&["check", "-"], show("text")).status, 0);
    if has_dot() {
        assert!(run("dot", &["-Tsvg"], show("dot")).out.contains("&lt;/script&gt;&lt;b&gt;{&amp;amp;}"));
    }
}

#[test]
fn json_and_annotations_give_dominators_and_incoming_blocks() {
    let file = "plans/rules/phi-dominance.right.vplan";
    let plan = vplanck(&["show", file, "--format", "json"], "").records().remove(0);
    let (body, operands) = (&plan["nodes"][2], &plan["nodes"][2]["recipes"][0]["operands"]);
    assert_eq!(
        [&plan["version"], &body["idom"], &body["parent"], &operands[0]["incoming"], &operands[1]["incoming"]],
        [1, 0, 1, 0, 2]
    );
    assert!(vplanck(&["show", file, "--annotate"], "").out.contains("ir<%sum> ; incoming: vector.ph, vector.body"));
}

#[test]
fn a_git_diff_of_a_lit_test_gives_each_changed_plan_and_its_verdict() {
    if !has("git") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let (root, file) = (folder.path().to_str().unwrap(), folder.path().join("test.ll"));
    let git = |words: &[&str]| run("git", &[&["-C", root], words].concat(), "").out;
    let lit = |recipes: &str| {
        let plan = format!("VPlan 'p' {{\nbody:\n  WIDEN ir<%x> = load ir<%p>\n{recipes}\nNo successors\n}}");
        format!("; CHECK: {}\n", plan.replace('\n', "\n; CHECK-NEXT: "))
    };
    std::fs::write(&file, lit("  EMIT vp<%1> = not ir<%x>\n  WIDEN store ir<%p>, vp<%1>")).unwrap();
    git(&["init"]);
    git(&["add", "."]);
    for (recipes, status, words) in [
        ("  EMIT vp<%7> = not ir<%x>\n  WIDEN store ir<%p>, vp<%7>", 0, "apart from its numbering"),
        ("  WIDEN store ir<%p>, ir<%x>", 1, "the new plan is valid"),
        ("  WIDEN store ir<%p>, vp<%1>\n  EMIT vp<%1> = not ir<%x>", 1, "test.ll:4:"),
    ] {
        std::fs::write(&file, lit(recipes)).unwrap();
        let patch = folder.path().join("change.diff");
        std::fs::write(&patch, git(&["diff"])).unwrap();
        let mut diff = std::process::Command::new(env!("CARGO_BIN_EXE_vplanck"));
        let ran = diff.arg("diff").current_dir(root).stdin(std::fs::File::open(patch).unwrap()).output().unwrap();
        let out = String::from_utf8(ran.stdout).unwrap();
        assert!(ran.status.code() == Some(status) && out.contains(words), "{out}");
    }
}
