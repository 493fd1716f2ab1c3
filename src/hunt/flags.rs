//! The flags of `opt` that a hunt varies, and simpler ones for a finding.

use fastrand::Rng;

use crate::audit::passes::{LOOP_VECTORIZE, Pass, SLP_VECTORIZER};

/// One choice of each row is drawn. An empty one leaves it to LLVM. No flag here lets LLVM assume anything of the code.
type Rows = &'static [&'static [&'static str]];

const OF_LOOPS: Rows = &[
    &[
        "",
        "",
        "",
        "-force-target-supports-masked-memory-ops",
        "-mtriple=x86_64-linux-gnu",
        "-mtriple=x86_64-linux-gnu -mattr=+avx2",
        "-mtriple=x86_64-linux-gnu -mattr=+avx512f,+avx512bw,+avx512vl",
        "-mtriple=x86_64-linux-gnu -mcpu=znver4",
        "-mtriple=aarch64-linux-gnu -mattr=+dotprod,+i8mm",
        "-mtriple=aarch64-linux-gnu -mattr=+sve2",
        "-mtriple=aarch64-linux-gnu -mattr=+sve2 -scalable-vectorization=preferred -enable-histogram-loop-vectorization",
        "-mtriple=riscv64-linux-gnu -mattr=+v",
        "-mtriple=riscv64-linux-gnu -mattr=+v -scalable-vectorization=preferred",
    ],
    &[
        "",
        "",
        "",
        "-force-vector-width=2",
        "-force-vector-width=2",
        "-force-vector-width=4",
        "-force-vector-width=4",
        "-force-vector-width=4",
        "-force-vector-width=8",
        "-force-vector-width=16",
        "-force-vector-width=1",
    ],
    &[
        "",
        "",
        "-force-vector-interleave=1",
        "-force-vector-interleave=2",
        "-force-vector-interleave=2",
        "-force-vector-interleave=3",
    ],
    &[
        "",
        "",
        "",
        "",
        "-prefer-predicate-over-epilogue=predicate-else-scalar-epilogue",
        "-prefer-predicate-over-epilogue=predicate-else-scalar-epilogue",
        "-prefer-predicate-over-epilogue=predicate-else-scalar-epilogue -force-tail-folding-style=data-and-control",
        "-tail-folding-policy=prefer-fold-tail",
        "-tail-folding-policy=prefer-fold-tail",
        "-tail-folding-policy=prefer-fold-tail -force-tail-folding-style=data-and-control",
        "-tail-folding-policy=prefer-fold-tail -force-partial-aliasing-vectorization",
        "-epilogue-vectorization-force-VF=2",
        "-epilogue-vectorization-force-VF=2",
    ],
    &[
        "",
        "-enable-interleaved-mem-accesses",
        "-enable-interleaved-mem-accesses -enable-masked-interleaved-mem-accesses",
    ],
    &[
        "",
        "",
        "",
        "",
        "-prefer-inloop-reductions",
        "-prefer-inloop-reductions -force-ordered-reductions -hints-allow-reordering=false",
        "-prefer-predicated-reduction-select",
        "-vectorizer-maximize-bandwidth",
        "-vectorizer-maximize-bandwidth",
        "-force-widen-divrem-via-safe-divisor",
        "-enable-early-exit-vectorization-with-side-effects",
    ],
];

/// Without a target's costs, the other passes do little.
const TARGETS: &[&str] = &[
    "-mtriple=x86_64-linux-gnu",
    "-mtriple=x86_64-linux-gnu -mcpu=x86-64-v3",
    "-mtriple=x86_64-linux-gnu -mcpu=x86-64-v3",
    "-mtriple=x86_64-linux-gnu -mcpu=znver4",
    "-mtriple=aarch64-linux-gnu",
    "-mtriple=aarch64-linux-gnu -mcpu=neoverse-v2",
    "-mtriple=riscv64-linux-gnu -mattr=+v",
    "-mtriple=riscv64-linux-gnu -mattr=+v,+zvl256b",
];

const OF_LANES: Rows = &[
    &["", "-slp-threshold=-4", "-slp-threshold=-20", "-slp-threshold=-1000"],
    &["", "", "", "-slp-vectorize-non-power-of-2", "-slp-vectorize-hor-store", "-slp-revec", "-slp-min-reg-size=32"],
];

/// What two releases call one flag.
const RENAMED: [[&str; 2]; 1] =
    [["-prefer-predicate-over-epilogue=predicate-else-scalar-epilogue", "-tail-folding-policy=prefer-fold-tail"]];

/// The flag under the name that an `opt` has for it.
pub(super) fn respelled(flag: String, has_option: impl Fn(&str) -> bool) -> String {
    let spellings = RENAMED.iter().filter(|pair| pair.contains(&flag.as_str())).flatten();
    spellings.copied().find(|it| has_option(name_of(it))).map_or(flag.clone(), String::from)
}

/// They belong to the tool, and not to its LLVM.
pub(super) const TARGET: [&str; 3] = ["mtriple", "mcpu", "mattr"];

pub(super) fn name_of(flag: &str) -> &str {
    flag.trim_start_matches('-').split('=').next().unwrap_or_default()
}

pub(super) fn value_of<'f>(flags: &'f [String], name: &str) -> Option<&'f str> {
    flags.iter().rfind(|flag| name_of(flag) == name)?.split_once('=').map(|(_, value)| value)
}

/// Whether a flag does more than name the passes, the target or the factors.
pub(super) fn is_unusual(name: &str) -> bool {
    !TARGET.contains(&name)
        && !name.starts_with("force-vector-")
        && !["passes", "p", "slp-threshold", "O2", "O3"].contains(&name)
}

fn words(choice: &str) -> impl Iterator<Item = String> {
    choice.split_whitespace().map(String::from)
}

fn is_in(row: &[&str], flag: &str) -> bool {
    row.iter().flat_map(|choice| choice.split_whitespace()).any(|own| name_of(own) == name_of(flag))
}

/// The rows that are left to a hunt.
#[derive(Default)]
pub(super) struct Choices(Vec<Vec<&'static str>>);

impl Choices {
    /// Without the rows that the user's flags settle, and the choices that this `opt` lacks.
    pub fn new(passes: &[Pass], settled: &[String], has_option: impl Fn(&str) -> bool) -> Choices {
        let mut rows = if passes.contains(&LOOP_VECTORIZE) { OF_LOOPS.to_vec() } else { vec![TARGETS] };
        if passes.contains(&SLP_VECTORIZER) {
            rows.extend(OF_LANES);
        }
        let is_known = |flag: &str| TARGET.contains(&name_of(flag)) || has_option(name_of(flag));
        let open = rows.iter().filter(|row| !settled.iter().any(|flag| is_in(row, flag)));
        Choices(
            open.map(|row| row.iter().copied().filter(|it| it.split_whitespace().all(is_known)).collect()).collect(),
        )
    }

    pub fn draw(&self, rng: &mut Rng) -> Vec<String> {
        self.0.iter().filter_map(|row| rng.choice(row)).flat_map(|choice| words(choice)).collect()
    }

    /// With one row drawn anew.
    pub fn redraw(&self, flags: &[String], rng: &mut Rng) -> Vec<String> {
        let Some(row) = rng.choice(&self.0) else { return flags.to_vec() };
        let others = flags.iter().filter(|flag| !is_in(row, flag)).cloned();
        others.chain(rng.choice(row).into_iter().flat_map(|choice| words(choice))).collect()
    }

    /// Those of a file's flags that a hunt could have drawn, but for their values. The last of each name holds.
    pub fn among(&self, flags: &[String]) -> Vec<String> {
        let is_last =
            |position: usize| !flags[position + 1..].iter().any(|it| name_of(it) == name_of(&flags[position]));
        let is_open = |flag: &str| flag.starts_with('-') && self.0.iter().any(|row| is_in(row, flag));
        (0..flags.len()).filter(|&it| is_last(it) && is_open(&flags[it])).map(|it| flags[it].clone()).collect()
    }
}

/// Each with one flag less, or one smaller.
pub(super) fn simpler(flags: &[String], is_of_loops: bool) -> Vec<Vec<String>> {
    let changed = |dropped: &[&str], added: &str| -> Vec<String> {
        flags.iter().filter(|flag| !dropped.contains(&name_of(flag))).cloned().chain(words(added)).collect()
    };
    // A flag whose value stands apart from it cannot go alone.
    let is_whole = |&(index, flag): &(usize, &String)| {
        flag.starts_with('-') && flags.get(index + 1).is_none_or(|next| next.starts_with('-'))
    };
    let names: Vec<_> = flags.iter().enumerate().filter(is_whole).map(|(_, flag)| name_of(flag)).collect();
    let mut all = Vec::new();
    let unusual: Vec<_> = names.iter().copied().filter(|name| is_unusual(name)).collect();
    all.extend((unusual.len() > 1).then(|| changed(&unusual, "")));
    // Without a target, the finding shows with any build of LLVM.
    if names.contains(&"mtriple") {
        let factors = [&TARGET[..], &["force-vector-width", "force-vector-interleave"]].concat();
        all.push(changed(&TARGET, ""));
        if is_of_loops {
            all.push(changed(&factors, "-force-vector-width=4 -force-vector-interleave=1"));
            all.push(changed(&factors, "-force-vector-width=4 -force-vector-interleave=2"));
        }
    }
    all.extend(
        names
            .iter()
            .filter(|name| !["passes", "p", "mtriple", "O2", "O3"].contains(name))
            .map(|&name| changed(&[name], "")),
    );
    for name in ["force-vector-width", "force-vector-interleave"] {
        let number = value_of(flags, name).and_then(|value| value.parse::<u32>().ok());
        let smaller = [2, 4].into_iter().filter(|&smaller| Some(smaller) < number);
        all.extend(smaller.map(|smaller| changed(&[name], &format!("-{name}={smaller}"))));
    }
    all
}
