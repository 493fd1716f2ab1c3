// The lists on the left, the details on the right, and an audit's overview.

const search = /** @type {HTMLInputElement} */ (byId("search"));

/** A loop's sign in the list, and the reason for it. @type {(loop: number) => [sign: string, reason: string]} */
function loopMark(loop) {
  const [{ steps, stop }, report] = [data.loops[loop], reportOf(loop)];
  const [gap, faults] = [steps.find((step) => step.gap)?.gap, steps.flatMap((step) => step.faults)];
  const error = faults.find((fault) => fault.error);
  // LLVM makes a plan for each range of VFs. The verdict is on the one that it took.
  const isTaken = ((report?.guilty ?? report?.last)?.[0] ?? loop) === loop;
  if (report?.verdict === "different" && isTaken) return ["✕", "different"];
  if (gap?.error || error) return ["✕", gap?.error ? gap.what : (error?.text ?? "")];
  if (gap) return ["⚠", `${gap.what}: ${gap.why}`];
  if (stop) return ["■", `stopped: ${stop}`];
  if (report?.verdict === "unchecked" && isTaken) return ["⚠", report.details];
  return faults.length > 0 ? ["⚠", faults[0].text] : ["", ""];
}

/** The loops that the search finds, the best first. @type {() => number[]} */
function foundLoops() {
  const wanted = search.value.trim().toLowerCase();
  /** @type {(loop: number) => number} */
  const rank = (loop) => {
    const name = data.loops[loop].name.toLowerCase();
    const all = `${name} ${reportOf(loop)?.place ?? ""} ${reportOf(loop)?.verdict ?? ""}`.toLowerCase();
    return [name.split(",")[0] === wanted, name.startsWith(wanted), all.includes(wanted)].indexOf(true);
  };
  return [...data.loops.keys()].filter((loop) => rank(loop) >= 0).sort((a, b) => rank(a) - rank(b));
}

/** @type {() => void} */
function drawLoops() {
  byId("loops").replaceChildren();
  for (const loop of foundLoops()) {
    const [{ name, vf, steps }, [sign, reason]] = [data.loops[loop], loopMark(loop)];
    const title = `${name}, line ${steps[0].line}\n${reason.replaceAll("`", "")}`.trim();
    const link = add(add(byId("loops"), "li"), "a", { href: address(opening(loop)), "data-loop": loop, title, class: sign === "✕" ? "broken" : "" });
    const hasTwin = data.loops.some((other, index) => index !== loop && other.name === name && other.vf === vf);
    add(link, "span", {}, `${sign} ${name}`.trim());
    add(link, "small", {}, [vf && `VF ${vf}`, (hasTwin || !vf) && `line ${steps[0].line}`].filter(Boolean).join(", "));
    if (reason) addProse(link, "small", { class: "reason" }, reason);
  }
  if (byId("loops").childElementCount === 0 && search.value) add(byId("loops"), "li", { class: "help" }, "No loop has that name.");
  markCurrentLoop();
}

/** @type {() => void} */
function markCurrentLoop() {
  byId("loops").querySelector("[aria-current]")?.removeAttribute("aria-current");
  const link = byId("loops").querySelector(`[data-loop="${shown.loop}"]`);
  link?.setAttribute("aria-current", "true");
  link?.scrollIntoView({ block: "nearest" });
}

/** @type {(step: Step, pass: number) => string} */
function passState(step, pass) {
  if (step.gap) return step.gap.what;
  if (pass === guiltyPass(shown.loop)) return "first wrong";
  if (pass === firstBroken(shown.loop)) return step.isAfterGap ? "broken here or before" : "first broken";
  if (data.loops[shown.loop].stop && pass === data.loops[shown.loop].steps.length - 1) return "stopped here";
  const warning = step.faults.length > 0 && !isBroken(step) ? "warning " : "";
  return warning + (pass === 0 ? "" : step.changes === 0 ? "no change" : `±${step.changes}`);
}

/** @type {() => void} */
function drawPasses() {
  const hadFocus = byId("passes").contains(document.activeElement);
  byId("passes").replaceChildren();
  data.loops[shown.loop]?.steps.forEach((step, pass) => {
    const [first, idle] = [pass === firstBroken(shown.loop), pass > 0 && step.changes === 0 && !step.gap];
    const [isWrong, name] = [first || isBroken(step), pass === 0 && step.printed.startsWith("before") ? "first plan" : step.pass || `plan ${pass + 1}`];
    const attributes = { href: address({ loop: shown.loop, pass, pick: "" }), title: name, class: `${idle ? "idle" : ""} ${isWrong ? "broken" : ""} ${first ? "first" : ""}` };
    const link = /** @type {HTMLElement} */ (add(add(byId("passes"), "li"), "a", attributes));
    add(link, "span", {}, `${isWrong ? "✕ " : step.gap || step.faults.length > 0 ? "⚠ " : ""}${name}`);
    add(link, "small", {}, passState(step, pass));
    if (pass !== shown.pass) return;
    link.setAttribute("aria-current", "step");
    link.scrollIntoView({ block: "nearest" });
    if (hadFocus) link.focus();
  });
}

/** The changes with two lines around each, under their blocks' names. @type {(step: Step) => void} */
function drawDiff({ marks, lines }) {
  /** @type {Object<string, string>} */
  const classes = { "+": "added", "-": "removed", "<": "moved", ">": "moved" };
  let block = "the plan's heading";
  const blocks = lines.map((line) => (block = /^(.*):( \{)?$/.exec(data.strings[line].trim())?.[1].replace(/^Successor\(s\)$/, block) ?? block));
  let [last, named] = [-2, ""];
  byId("diff").replaceChildren();
  lines.forEach((line, index) => {
    if (marks.slice(Math.max(index - 2, 0), index + 3).trim() === "") return;
    // Context before a change goes under the change's block.
    const own = blocks[index + Math.max(marks.slice(index, index + 3).search(/\S/), 0)];
    if (last !== index - 1 || (own !== named && marks[index] !== " ")) add(byId("diff"), "div", { class: "hunk" }, `@@ ${(named = own)}`);
    last = index;
    if (data.strings[line].trim()) add(byId("diff"), "div", { class: classes[marks[index]] ?? "" }, `${marks[index]} ${data.strings[line].trim()}`);
  });
}

/** @type {(parent: Element, report: LoopReport) => void} */
function drawReport(parent, { verdict, details, blame, remarks, source, firstLine }) {
  const indent = Math.min(...source.filter((line) => line.trim()).map((line) => line.search(/\S/)));
  if (source.length > 0) add(parent, "pre", { class: "source" }, source.map((line, index) => `${firstLine + index} | ${line.slice(indent)}`).join("\n"));
  if (blame) addProse(parent, "p", {}, `To blame: ${blame.replaceAll("VPlanTransforms::", "")}.`);
  if (verdict === "different") add(parent, "pre", { class: "example" }, details.replaceAll("`", "").replace(/^ +/gm, ""));
  else if (details) addProse(parent, "p", {}, details);
  remarks.forEach((remark) => add(parent, "p", { class: "remark" }, `LLVM: ${remark}`));
}

/** @type {(step: Step) => string} */
function aboutChange(step) {
  if (shown.pass === 0) return "The loop's first plan.";
  const cause = step.cause ? `Changed by ${step.cause}${step.isAfterGap ? ", or by the pass before, whose plan is missing" : ""}. ` : "";
  return step.changes === 0 ? "Nothing changed since the plan before." : `${cause}Marks: + added, - removed, < moved from, > moved to.`;
}

/** @type {(step: Step) => void} */
function drawNotes(step) {
  const [notes, report] = [byId("notes"), reportOf(shown.loop)];
  byId("heading").textContent = step.pass === step.printed ? step.pass || "plan" : `after ${step.pass}`;
  [notes, byId("missing")].forEach((pane) => pane.replaceChildren());
  if (step.gap) {
    add(byId("missing"), "h2", {}, `${step.gap.what}, at line ${step.line}`);
    add(byId("missing"), "pre", {}, step.gap.why.replaceAll("`", ""));
  }
  if (report) {
    add(add(notes, "p", {}, `${[report.place, report.factors].filter(Boolean).join(", ")}: `), "span", { class: `verdict ${report.verdict}` }, report.verdict);
    drawReport(notes, report);
  }
  step.faults.forEach((fault, index) => {
    const button = addProse(notes, "button", { class: fault.error ? "error" : "warning", "data-pick": `f${index}` }, fault.text);
    fault.notes.forEach((note) => addProse(button, "span", {}, note));
  });
  const place = `Line ${step.line}${step.printed.startsWith("before") ? `, printed ${step.printed}` : ""}.`;
  [...step.notes, step.gap ? `${place} There is no plan to show.` : `${place} ${aboutChange(step)}`].forEach((note) => addProse(notes, "p", {}, note));
}

/** Lists the pick's definition, uses and incoming blocks, or a block's dominators. Each jumps to its place. @type {(pick: string) => void} */
function drawPicked(pick) {
  const [pane, id] = [byId("picked"), Number(pick.slice(1).split(".")[0])];
  /** @type {(block: number) => Element[]} */
  const titleOf = (block) => inGraph(`[data-node="${block}"] > .title`).slice(0, 1);
  /** @type {(heading: string, targets: Element[]) => void} */
  const list = (heading, targets) => {
    if (targets.length > 0) add(pane, "h3", {}, heading);
    for (const target of targets) {
      const [line, block] = [target.closest("text"), target.closest("g")?.querySelector(".title")];
      const text = line === block ? (block?.textContent ?? "") : `${block?.textContent}: ${line?.textContent?.trim()}`;
      add(pane, "button", { title: text }, text).addEventListener("click", () => {
        reveal(target);
        /** @type {SVGElement} */ (target).focus({ preventScroll: true });
      });
    }
  };
  pane.replaceChildren();
  if (pick[0] === "b") list("Dominated by", dominators(id).slice(1).flatMap(titleOf));
  if (pick[0] !== "v") return;
  const [definitions, uses] = [inGraph(`.definition[data-value="${id}"]`), inGraph(`.use[data-value="${id}"]`)];
  // The picked operand's own block; or those of a phi's operands, and of the phis that take the value.
  const operands = pick.includes(".") ? inGraph(`[data-pick="${pick}"]`) : [...definitions.flatMap((it) => [...(it.parentElement?.children ?? [])]), ...uses];
  const incoming = new Set(operands.map((operand) => Number(operand.getAttribute("data-pick")?.split(".")[1])).filter(Boolean));
  list("Definition", definitions);
  list("Uses", uses);
  list("Incoming blocks", [...incoming].flatMap(titleOf));
}

/** What is wrong comes first, then what is unchecked. @type {() => void} */
function drawOverview() {
  const order = ["different", "invalid", "unchecked", "equivalent", "proved", "scalar"];
  /** @type {(verdict: string) => LoopReport[]} */
  const having = (verdict) => data.reports.filter((report) => report.verdict === verdict);
  const counts = order.filter((verdict) => having(verdict).length > 0).map((verdict) => `${having(verdict).length} ${verdict}`);
  byId("to-overview").textContent = `All loops: ${counts.join(", ")}`;
  byId("to-overview").hidden = false;
  add(byId("overview"), "h2", {}, `${data.reports.length} ${data.reports.length === 1 ? "loop" : "loops"}: ${counts.join(", ")}`);
  const table = add(byId("overview"), "table");
  const headings = add(table, "tr");
  ["Verdict", "Loop", "Source and remarks"].forEach((heading) => add(headings, "th", {}, heading));
  for (const report of order.flatMap(having)) {
    const [row, [loop, pass] = [-1, 0]] = [add(table, "tr"), report.guilty ?? report.last ?? undefined];
    add(row, "td", { class: `verdict ${report.verdict}` }, report.verdict);
    const cell = add(row, "td");
    add(cell, loop < 0 ? "span" : "a", loop < 0 ? {} : { href: address(report.guilty ? opening(loop) : { loop, pass, pick: "" }) }, report.place);
    add(cell, "p", {}, [report.function, report.factors].filter(Boolean).join(", "));
    drawReport(add(row, "td"), report);
  }
}
