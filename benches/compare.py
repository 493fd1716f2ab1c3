#!/usr/bin/env python3
"""Measures vplanck beside LLVM 22, and prints the tables of docs/reference/measurements.md.

    benches/compare.py [verify] [read] [stream] [scale] [shapes] [reduce] [run] [graph] [audit] [growth] [cache] [prove] [coverage] [real] [memory]

Needs LLVM 22, clang-22, clang-23, z3, libstb-dev, libeigen3-dev and ../shared. `coverage`, `real` and `cache` also take
the codec library whose compile_commands.json the variable CODEC names.
"""
import json
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypedDict

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
VPLANCK = ROOT / "target/release/vplanck"
VECTORIZE = ["opt-22", "-passes=loop-vectorize", "-disable-output", "-force-vector-width=4"]
STB = ["image", "image_write", "image_resize", "truetype", "vorbis", "dxt", "perlin", "sprintf", "ds", "rect_pack"]
COMPILERS = ["clang-22", "clang-23"]
MODES: list[list[str]] = [[], ["--prove"]]
Command = Sequence[str | Path]
Record = dict[str, object]
Entry = TypedDict("Entry", {"directory": str, "file": str, "arguments": list[str]})


def output(command: Command) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def measure(command: Command, runs: int) -> tuple[float, float]:
    """The least seconds of several runs, and the peak resident megabytes."""
    best = float("inf")
    for _ in range(runs):
        start = time.perf_counter()
        status = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).returncode
        # An audit that leaves a loop unchecked exits with 3.
        assert status in (0, 3), command
        best = min(best, time.perf_counter() - start)
    return best, peak_of(command)


def peak_of(command: Command) -> float:
    """The megabytes of its largest process."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        return os.wait4(child.pid, 0)[2].ru_maxrss / 1024


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def table(*headings: str) -> None:
    print()
    row(*headings)
    print("|---" * len(headings) + "|")


def real_ir(work: Path) -> Path:
    linked = work / "real.ll"
    if not linked.exists():
        output([ROOT / "tests/real/make-ir", work / "real"])
        linked.write_text(output(["llvm-link-22", "-S", *sorted((work / "real").iterdir())]))
    return linked


def big_loop(work: Path, shape: str, steps: int) -> Path:
    path = work / f"{shape}-{steps}.ll"
    path.write_text(output([SHARED / "tools/big-loop", shape, str(steps)]))
    return path


def verify(work: Path) -> None:
    table("verify one plan", "LLVM 22", "vplanck", "times as fast")
    corpus = SHARED / "corpus/ir/x86.ll"
    cases = [("corpus", corpus, 2), *((f"`{shape} 1000`", big_loop(work, shape, 1000), 1) for shape in ("straight", "predicated"))]
    for name, ir, uf in cases:
        times, log = work / "times.tsv", work / "plans.log"
        log.write_text(output([SHARED / "tools/capture-vplans", "--time", times, "--", *VECTORIZE, f"-force-vector-interleave={uf}", ir]))
        ours = [json.loads(line)["verify_ns"] for line in output([VPLANCK, "check", log, "--timings", "--format", "json"]).splitlines()]
        rows = [line.split("\t") for line in times.read_text().splitlines()]
        pairs = [(int(ns), ours[int(index)]) for index, _, ns in rows if int(ns) > 0]
        theirs, mine = (statistics.median(side) for side in zip(*pairs))
        row(f"{name}, median of {len(pairs)}", f"{theirs / 1000:.1f} µs", f"{mine / 1000:.2f} µs", f"{theirs / mine:.1f}")


def read(work: Path) -> None:
    table("whole command", "input", "time", "rate", "peak memory")
    ir, log = real_ir(work), work / "corpus.log"
    log.write_bytes(b"".join(path.read_bytes() for path in sorted((SHARED / "corpus/logs").iterdir())))
    commands: list[tuple[str, Command, Path]] = [
        ("`opt-22 -passes=verify -disable-output`", ["opt-22", "-passes=verify", "-disable-output", ir], ir),
        ("`vplanck check`, every loop planned", [VPLANCK, "check", ir], ir),
        ("`vplanck check` on the corpus logs", [VPLANCK, "check", log], log),
    ]
    for name, command, path in commands:
        (seconds, peak), size = measure(command, 15), path.stat().st_size / 1e6
        row(name, f"{size:.1f} MB", f"{seconds * 1000:.0f} ms", f"{size / seconds:.0f} MB/s", f"{peak:.0f} MB")


def stream(work: Path) -> None:
    logs = b"".join(path.read_bytes() for path in sorted((SHARED / "corpus/logs").iterdir()))
    start, copies = time.perf_counter(), 10**9 // len(logs) + 1
    with subprocess.Popen(["/usr/bin/time", "-f%M", "-o", work / "peak", VPLANCK, "check", "-"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as child:
        assert child.stdin
        child.stdin.writelines([logs] * copies)
    peak = int((work / "peak").read_text()) / 1024
    print(f"\nA log of {copies * len(logs) / 1e9:.1f} GB on standard input takes {time.perf_counter() - start:.1f} s and {peak:.0f} MB.")


def scale(work: Path) -> None:
    table("ten times as many", "from", "command", "time", "memory")

    def written(text: str) -> Path:
        path = work / f"input-{len(text)}"
        path.write_text(text)
        return path

    def dumped(shape: str) -> Callable[[int], Path]:
        return lambda steps: written(output([VPLANCK, "plan", big_loop(work, shape, steps)]))

    def wide_phi(count: int) -> Path:
        arms = "".join(f"b{k}:\n  EMIT branch-on-cond ir<%c>\nSuccessor(s): join, b{k + 1}\n" for k in range(count))
        operands = ", ".join(f"[ ir<{k}>, b{k} ]" for k in range(count))
        return written(f"VPlan 'p' {{\n{arms}b{count}:\nNo successors\njoin:\n  EMIT-SCALAR vp<%0> = phi {operands}\nNo successors\n}}\n")

    function, plan = output([SHARED / "tools/big-loop", "straight", "5"]), (ROOT / "plans/rules/phi-dominance.right.vplan").read_text()
    cases: list[tuple[str, int, int, Callable[[int], Path], str]] = [
        ("recipes", 100_000, 2, lambda steps: big_loop(work, "straight", steps), "plan"),
        ("recipes", 100_000, 2, dumped("straight"), "opt"),
        ("blocks", 40_000, 4, lambda steps: big_loop(work, "predicated", steps), "plan"),
        ("blocks", 40_000, 4, dumped("predicated"), "opt"),
        ("phi operands", 100_000, 1, wide_phi, "check"),
        ("functions", 5_000, 1, lambda count: written("".join(function.replace("@big", f"@f{k}") for k in range(count))), "check"),
        ("plans", 30_000, 1, lambda count: written(plan * count), "check"),
    ]
    for name, count, each, make, command in cases:
        small, large = (measure([VPLANCK, command, make(times * count // each)], 3 if times == 1 else 1) for times in (1, 10))
        row(name, f"{count:,}", f"`{command}`", f"× {large[0] / small[0]:.1f}", f"× {large[1] / small[1]:.1f}")


def one_loop(parameters: str, body: str) -> str:
    head = f"define void @f({parameters}, i64 %n) {{\nentry:\n  br label %loop\nloop:\n  %i = phi i64 [ 0, %entry ], [ %next, %loop ]\n"
    tail = "  %next = add nuw i64 %i, 1\n  %done = icmp eq i64 %next, %n\n  br i1 %done, label %exit, label %loop\nexit:\n  ret void\n}\n"
    return head + body + tail


def many_pointers(count: int) -> str:
    stores = (f"  %a{k} = getelementptr i32, ptr %p{k}, i64 %i\n  store i32 {k}, ptr %a{k}\n" for k in range(count))
    return one_loop(", ".join(f"ptr %p{k}" for k in range(count)), "".join(stores))


def long_name(length: int) -> str:
    name = "%" + "x" * length
    return one_loop("ptr %p", f"  {name} = getelementptr i32, ptr %p, i64 %i\n  store i32 0, ptr {name}\n")


def loop_nest(depth: int) -> str:
    def header(k: int) -> str:
        before, inner = f"h{k - 1}" if k else "entry", f"h{k + 1}" if k + 1 < depth else f"l{k}"
        return f"h{k}:\n  %i{k} = phi i64 [ 0, %{before} ], [ %n{k}, %l{k} ]\n  br label %{inner}\n"

    def latch(k: int) -> str:
        after = f"l{k - 1}" if k else "exit"
        return f"l{k}:\n  %n{k} = add i64 %i{k}, 1\n  %c{k} = icmp eq i64 %n{k}, %n\n  br i1 %c{k}, label %{after}, label %h{k}\n"

    blocks = "".join([*map(header, range(depth)), *map(latch, reversed(range(depth)))])
    return f"define void @f(i64 %n) {{\nentry:\n  br label %h0\n{blocks}exit:\n  ret void\n}}\n"


def broken_chain(count: int) -> str:
    """The first block uses what the last defines."""
    chain = "".join(f"Successor(s): b{k}\nb{k}:\n" for k in range(count))
    return f"VPlan 'p' {{\nentry:\n  EMIT vp<%0> = not vp<%1>\n{chain}  EMIT vp<%1> = not ir<%c>\nNo successors\n}}\n"


def chain_of_faults(count: int) -> str:
    """Each block uses what the last defines."""
    chain = "".join(f"b{k}:\n  %x{k} = add i32 %last, 1\n  br label %b{k + 1}\n" for k in range(count))
    return f"define void @f(i32 %a) {{\n{chain}b{count}:\n  %last = add i32 %a, 1\n  ret void\n}}\n"


def shapes(work: Path) -> None:
    table("ten times as many", "from", "command", "time", "memory")
    page: Command = ["show", "-o", work / "page.html"]
    cases: list[tuple[str, int, Callable[[int], str], Command]] = [
        ("pointers that may overlap", 200, many_pointers, ["plan"]),
        ("pointers that may overlap", 200, many_pointers, ["equiv"]),
        ("blocks in a chain", 1000, broken_chain, ["reduce", "--rule", "use-before-def", "-o", work / "reduced"]),
        ("blocks in a chain, each with a fault", 200, chain_of_faults, ["reduce", "--rule", "use-before-def", "-o", work / "reduced"]),
        ("nested loops", 6, loop_nest, page),
        ("letters in a name", 100_000, long_name, page),
    ]
    for name, count, make, command in cases:
        costs = []
        for times in (1, 10):
            (work / "shape").write_text(make(times * count))
            costs.append(measure([VPLANCK, *command, work / "shape"], 3))
        small, large = costs
        row(name, f"{count:,}", f"`{command[0]}`", f"× {large[0] / small[0]:.1f}", f"× {large[1] / small[1]:.1f}")


def reduce(work: Path) -> None:
    table("keep", "in", "`llvm-reduce-22`", "vplanck")
    real_ir(work)
    tests = [
        ("a `udiv` or `sdiv`", "stb_dxt", "grep -q 'div i' $1"),
        ("a `switch` and a `phi`", "stb_sprintf", "grep -q ' switch ' $1 && grep -q ' phi ' $1"),
        ("a call of `llvm.fmuladd`", "stb_perlin", "grep -q 'call.*llvm.fmuladd' $1"),
        ("a loop", "stb_rect_pack", "opt-22 -passes='print<loops>' -disable-output $1 2>&1 | grep -q 'Loop at depth 1'"),
        ("a loop that LLVM vectorizes", "stb_rect_pack", " ".join(VECTORIZE) + " -pass-remarks=loop-vectorize $1 2>&1 | grep -q 'vectorized loop'"),
    ]
    for name, library, line in tests:
        script, result, cells = work / "test.sh", work / "reduced.ll", []
        script.write_text(f"#!/bin/sh\n{line}\n")
        script.chmod(0o755)
        for reducer in (["llvm-reduce-22"], [str(VPLANCK), "reduce"]):
            start = time.perf_counter()
            output([*reducer, work / f"real/{library}-O2.ll", "--test", script, "-o", result])
            cells.append(f"{len(re.findall(r'(?m)^  [%a-z]', result.read_text()))} in {time.perf_counter() - start:.1f} s")
        row(name, library, *cells)


def numerical_loops(count: int) -> str:
    """Loops of 32,000 iterations over global arrays."""
    bodies = ["a[i] = b[i] + c[i] * K", "a[i] += b[i] * c[i] + K", "if (b[i] > K) a[i] = c[i]", "a[i] = b[31999 - i] - K", "n[i] += n[i] >> K % 7"]
    loops = (f"void f{k}(void) {{ for (int i = 0; i < 32000; i++) {bodies[k % 5].replace('K', str(k + 1))}; }}" for k in range(count))
    return "float a[32000], b[32000], c[32000]; int n[32000];\n" + "\n".join(loops)


def run(work: Path) -> None:
    source, scalar, vector = work / "numerical.c", work / "scalar.ll", work / "vector.ll"
    source.write_text(numerical_loops(150))
    flags = ["-O2", "-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops", "-S", "-emit-llvm"]
    output(["clang-22", *flags, source, "-o", scalar])
    output(["opt-22", "-S", "-passes=loop-vectorize", scalar, "-o", vector])
    table("150 numerical loops", "time", "peak memory")
    commands: list[tuple[str, Command]] = [
        ("`clang-22 -O2 -c`", ["clang-22", "-O2", "-c", source, "-o", work / "numerical.o"]),
        ("`equiv`, our plans", [VPLANCK, "equiv", scalar]),
        ("`equiv`, IR before and after", [VPLANCK, "equiv", scalar, vector]),
    ]
    for name, command in commands:
        seconds, megabytes = measure(command, 2)
        row(name, f"{seconds:.2f} s", f"{megabytes:.0f} MB")
    source.write_text(numerical_loops(5) + "int main(void) { for (int k = 0; k < 20; k++) f0(), f1(), f2(), f3(), f4(); }")
    output(["clang-22", *flags, "-fno-inline", "-ffp-contract=off", source, "-o", scalar])
    subprocess.run(["cargo", "build", "--release", "--quiet", "--example", "interpret"], check=True)
    table("3.2 million iterations of them", "time")
    row("`lli-22 -force-interpreter`", f"{measure(['lli-22', '-force-interpreter', scalar], 3)[0]:.2f} s")
    row("`run::interpret`", f"{measure([VPLANCK.parent / 'examples/interpret', scalar], 3)[0]:.2f} s")


def graph(work: Path) -> None:
    table("a graph through the trait", "time", "peak memory")
    built = output(["cargo", "build", "--release", "--bench", "own_graph", "--message-format=json"])
    program = next(it["executable"] for it in map(json.loads, built.splitlines()) if it.get("executable") and it["target"]["name"] == "own_graph")
    for ops in (100_000, 1_000_000):
        row(f"{ops:,} operations", f"{int(output([program, str(ops)])) / 1e6:.1f} ms", f"{measure([program, str(ops)], 1)[1]:.0f} MB")


def cpu_so_far() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cpu_time(command: Command, directory: str | None = None) -> float:
    start = cpu_so_far()
    assert subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd=directory).returncode in (0, 3), command
    return cpu_so_far() - start


def stb(work: Path, library: str, compiler: str, level: str = "-O2") -> Command:
    """A clang that is not the system's may not look in its folders."""
    source = work / f"{library}.c"
    source.write_text(f'#define STB_{library.upper()}_IMPLEMENTATION\n#include <string.h>\n#include "/usr/include/stb/stb_{library}.h"\n')
    return [compiler, level, "-w", "-c", source, "-o", work / "library.o"]


def numerical(work: Path, count: int, compiler: str) -> Command:
    source = work / f"numerical-{count}.c"
    source.write_text(numerical_loops(count))
    return [compiler, "-O2", "-c", source, "-o", work / "numerical.o"]


def audit(work: Path) -> None:
    table("150 numerical loops, in CPU time", "compile", "audit", "with `--prove`")
    for compiler in COMPILERS:
        command = numerical(work, 150, compiler)
        alone = min(cpu_time(command) for _ in range(3))
        row(f"`{compiler}`", f"{alone:.1f} s", *(f"× {cpu_time([VPLANCK, 'audit', *flags, '--', *command]) / alone:.1f}" for flags in MODES))


def projects(work: Path, compiler: str, flags: Sequence[str]) -> dict[str, list[Entry]]:
    """The entries of each library's database, with this compiler and these flags last."""

    def entry(command: Command, directory: Path | str) -> Entry:
        return {"directory": str(directory), "file": "unit", "arguments": [compiler, *map(str, command[1:]), *flags]}

    eigen = [compiler, "-x", "c++", "-w", "-I/usr/include/eigen3", "-DEIGEN_DONT_VECTORIZE", "-DNDEBUG", "-c", ROOT / "tests/real/eigen.cpp"]
    found = {"stb": [entry(stb(work, it, compiler), work) for it in STB], "Eigen": [entry(eigen, work)]}
    if "CODEC" in os.environ:
        found["codec"] = [entry(it["arguments"], it["directory"]) for it in json.loads(Path(os.environ["CODEC"]).read_text())]
    return found


def compile_time(entries: list[Entry]) -> float:
    return sum(cpu_time([*it["arguments"], "-o", os.devnull], it["directory"]) for it in entries)


def audited(work: Path, entries: list[Entry], flags: Command, path: str = os.environ["PATH"]) -> tuple[list[Record], float]:
    """The records of vector code, and the CPU time."""
    (work / "compile_commands.json").write_text(json.dumps(entries))
    start = cpu_so_far()
    found = records([VPLANCK, "audit", "--format", "json", *flags, "--compile-commands", work], path)
    assert all(it["kind"] != "unit" for it in found), found
    return found, cpu_so_far() - start


def shares(found: list[Record], kind: str, *verdicts: str) -> list[str]:
    counts = Counter(it["verdict"] for it in found if it["kind"] == kind)
    return [str(counts.total()), *(f"{counts[it]} ({counts[it] / counts.total():.0%})" for it in verdicts)]


def real(work: Path) -> None:
    table("`-O2`, all three passes", "loops", "proved", "unchecked", "different", "cost, in compiles")
    for compiler in COMPILERS:
        for name, entries in projects(work, compiler, ["-O2"]).items():
            alone = compile_time(entries)
            for flags in MODES if name != "Eigen" else []:
                found, seconds = audited(work, entries, flags)
                row(f"{name}, `{' '.join([compiler, *flags])}`", *shares(found, "loop", "proved", "skipped", "different"), f"{seconds / alone:.1f}")


def memory(work: Path) -> None:
    table("peak memory, `clang-23`", "compile", "audit")
    for shape, size, file, flags in (("templates", "100", "big.cpp", ["-g"]), ("table", "500000", "big.c", []), ("functions", "300", "big.c", [])):
        (work / file).write_text(output([SHARED / "tools/big-unit", shape, size]))
        command: Command = ["clang-23", "-O2", *flags, "-c", work / file, "-o", work / "big.o"]
        row(f"`big-unit {shape} {size}`", *(f"{peak_of(it):.0f} MB" for it in (command, [VPLANCK, "audit", "--", *command])))


def growth(work: Path) -> None:
    table("ten times as many, in CPU time", "from", "compile", "audit")
    loop = "for (long i = 0; i < n; i++) a[i] = a[i] * K + b[i];"
    shapes: list[tuple[str, Callable[[list[str]], str]]] = [
        ("functions", lambda loops: "".join(f"void f{k}(int *a, int *b, long n) {{ {it} }}\n" for k, it in enumerate(loops))),
        ("loops in one function", lambda loops: "void f(int *a, int *b, long n) {\n" + "\n".join(loops) + "}"),
    ]
    for compiler in ("clang-22", "clang-23"):
        for name, make in shapes:
            times = []
            for count in (10, 100):
                (work / "grown.c").write_text(make([loop.replace("K", str(2 * k + 3)) for k in range(count)]))
                command: Command = [compiler, "-O2", "-c", work / "grown.c", "-o", work / "grown.o"]
                times.append((cpu_time(command), cpu_time([VPLANCK, "audit", "--", *command])))
            row(f"{name}, `{compiler}`", "10", *(f"× {large / small:.1f}" for small, large in zip(*times)))
    times = []
    for count in (100, 1000):
        lines = (f"o[{4 * k + j}] = a[{4 * k + j}] * {k + 3} + b[{4 * k + 3 - j}];" for k in range(count) for j in range(4))
        (work / "long.c").write_text("void f(int *restrict o, int *a, int *b) {\n" + "\n".join(lines) + "}")
        output(["clang-22", "-O2", "-fno-slp-vectorize", "-S", "-emit-llvm", work / "long.c", "-o", work / "before.ll"])
        output(["opt-22", "-S", "-passes=slp-vectorizer", work / "before.ll", "-o", work / "after.ll"])
        comparing: Command = [VPLANCK, "equiv", work / "before.ll", work / "after.ll", "--format", "json"]
        assert records(comparing)[0]["verdict"] == "proved"
        times.append(min(cpu_time(comparing) for _ in range(3)))
    row("statements that the SLP vectorizer packs, `equiv`", "400", "", f"× {times[1] / times[0]:.1f}")


def watched(command: Command) -> float:
    """The peak megabytes of the command without its children."""
    peak = 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text())
            peak = int(found[1]) / 1024 if found else peak
            time.sleep(0.005)
    assert child.returncode in (0, 3), command
    return peak


def cache(work: Path) -> None:
    table("with `--cache`, in CPU time", "compile", "first audit", "second audit", "its own peak memory")
    small = work / "small.c"
    small.write_text("void f(int *a, long n) { while (n--) a[n] += K; }")
    cases = projects(work, "clang-23", ["-O2"])
    cases["1,000 units of one loop"] = [{"directory": str(work), "file": "unit", "arguments": ["clang-23", "-O2", f"-DK={k + 1}", "-c", str(small)]} for k in range(1000)]
    for name, entries in cases.items():
        (work / "compile_commands.json").write_text(json.dumps(entries))
        command: Command = [VPLANCK, "audit", "--compile-commands", work, "--cache", work / "cache"]
        start, peak = cpu_so_far(), watched(command)
        times = (cpu_so_far() - start, cpu_time(command))
        row(name, *(f"{it:.1f} s" for it in (compile_time(entries), *times)), f"{peak:.0f} MB")


def records(command: Command, path: str = os.environ["PATH"]) -> list[Record]:
    lines = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "PATH": path}).stdout.splitlines()
    return [record for record in map(json.loads, lines) if record["verdict"] != "scalar"]


def prove(work: Path) -> None:
    table("loops that LLVM 22 vectorizes", "proved for every trip count", "median time")
    folded = ["-mattr=+avx2", "-prefer-predicate-over-epilogue=predicate-dont-vectorize"]
    for name, ir, flags in (("VF 4, UF 2", "x86", ["-force-vector-width=4", "-force-vector-interleave=2"]), ("folded tail", "x86", ["-force-vector-width=4", *folded]), ("RVV", "rvv", [])):
        scalar, vector, times, proved = SHARED / f"corpus/ir/{ir}.ll", work / "vector.ll", [], 0
        vector.write_text(output(["opt-22", "-passes=loop-vectorize", "-S", *flags, scalar]))
        for text in vector.read_text().split("\ndefine ")[1:]:
            if "vector.body" in text:
                start, function = time.perf_counter(), text.split("@")[1].split("(")[0]
                proved += records([VPLANCK, "equiv", scalar, vector, "--prove", "--function", function, "--format", "json"])[0].get("every_trip_count") is True
                times.append(time.perf_counter() - start)
        row(f"corpus kernels, {name}", f"{proved} of {len(times)}", f"{statistics.median(times):.2f} s")


def coverage(work: Path) -> None:
    table("without a solver", "loops", "unchecked", "changed functions", "proved", "unchecked", "different, of both")
    for compiler in COMPILERS:
        for target in ("x86_64", "aarch64"):
            found: list[Record] = []
            for level in ("-O2", "-O3"):
                entries = projects(work, shutil.which(compiler) or compiler, [level, f"--target={target}-linux-gnu"])
                found += audited(work, sum(entries.values(), []), ["--plans", "suspects"], path=str(work))[0]
            different = [it for it in found if it["verdict"] == "different"]
            row(f"`{compiler}`, {target}", *shares(found, "loop", "skipped"), *shares(found, "function", "proved", "skipped"), str(len(different)))
            print(*different, Counter((it["kind"], it.get("reason")) for it in found), sep="\n", file=sys.stderr)


if __name__ == "__main__":
    os.chdir(ROOT)
    subprocess.run(["cargo", "build", "--release", "--quiet"], check=True)
    parts = {part.__name__: part for part in (verify, read, stream, scale, shapes, reduce, run, graph, audit, growth, cache, prove, coverage, real, memory)}
    with tempfile.TemporaryDirectory() as folder:
        for wanted in sys.argv[1:] or parts:
            parts[wanted](Path(folder))
