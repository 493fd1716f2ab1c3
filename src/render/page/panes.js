// The lists on the left, the details on the right, and an audit's overview.

/** What is wrong comes first, then what is unchecked. */
const VERDICTS = ["different", "invalid", "crash", "unchecked", "equivalent", "proved", "scalar"];

/** A loop's sign in the list, and the reason for it. @type {(loop: number) => [sign: string, reason: string]} */
function loopMark(loop) {
  const [{ steps, stop }, report] = [data.loops[loop], reportOf(loop)];
  const [gap, faults] = [steps.find((step) => step.gap)?.gap, steps.flatMap((step) => step.faults)];
  const error = faults.find((fault) => fault.error);
  if (isWrong(report) && isListed(loop)) return ["✕", report?.verdict === "invalid" ? (error?.text ?? report.details) : ""];
  if (gap?.error || error) return ["✕", gap?.error ? gap.what : (error?.text ?? "")];
  if (gap) return ["⚠", `${gap.what}: ${gap.why}`];
  if (stop) return ["■", `stopped: ${stop}`];
  if (report?.verdict === "unchecked" && isListed(loop)) return ["⚠", report.details];
  return faults.length > 0 ? ["⚠", faults[0].text] : ["", ""];
}

/** The loops that the search finds, the best first. @type {() => number[]} */
function foundLoops() {
  const wanted = search.value.trim().toLowerCase();
  /** @type {(loop: number) => number} */
  const rank = (loop) => {
    const name = nameOf(loop).toLowerCase();
    const all = `${name} ${data.loops[loop].name} ${reportOf(loop)?.place ?? ""} ${reportOf(loop)?.verdict ?? ""}`.toLowerCase();
    return [name.split(",")[0] === wanted, name.startsWith(wanted), all.includes(wanted)].indexOf(true);
  };
  /** @type {(loop: number) => number} */
  const urgency = (loop) => (wanted && isAudit ? (VERDICTS.indexOf(reportOf(loop)?.verdict ?? "") + 1 || VERDICTS.length + 1) : 0);
  const listed = [...data.loops.keys()].filter((loop) => rank(loop) >= 0 && (isListed(loop) || (!isAudit && firstBroken(loop) >= 0)));
  return listed.sort((a, b) => rank(a) - rank(b) || urgency(a) - urgency(b));
}

/** @type {() => void} */
function drawLoops() {
  byId("loops").replaceChildren();
  for (const loop of foundLoops()) {
    const [{ name, vf, steps }, [sign, reason]] = [data.loops[loop], loopMark(loop)];
    const [place, verdict] = [reportOf(loop)?.place.replace(/^.*\//, "") ?? (data.hasLines && `line ${steps[0].line}`), reportOf(loop)?.verdict];
    const title = `${[name, place].filter(Boolean).join(", ")}\n${reason.replaceAll("`", "")}`.trim();
    const link = add(add(byId("loops"), "li"), "a", { href: address(opening(loop)), "data-loop": loop, title, class: sign === "✕" ? "broken" : "" });
    const hasTwin = data.loops.some((other, index) => index !== loop && isListed(index) && other.name === name && (isAudit || other.vf === vf));
    add(link, "span", {}, `${sign} ${nameOf(loop)}`.trim());
    if (verdict) add(link, "small", { class: `verdict ${verdict}` }, verdict);
    add(link, "small", { class: verdict ? "reason" : "" }, [verdict !== "scalar" && labelOf(loop), (hasTwin || !vf) && place].filter(Boolean).join(", "));
    if (reason) addProse(link, "small", { class: "reason" }, reason);
  }
  if (byId("loops").childElementCount === 0 && search.value) add(byId("loops"), "li", { class: "help" }, isAudit ? "No loop with plans has that name." : "No loop has that name.");
  markCurrentLoop();
}

/** @type {() => void} */
function markCurrentLoop() {
  byId("loops").querySelector("[aria-current]")?.removeAttribute("aria-current");
  const links = [shown.loop, ...otherPlans(shown.loop)].map((loop) => byId("loops").querySelector(`[data-loop="${loop}"]`));
  const link = links.find(Boolean);
  link?.setAttribute("aria-current", "true");
  link?.scrollIntoView({ block: "nearest" });
}

/** The loop's plans for other VFs, and for its epilogue. @type {(own: number) => number[]} */
const otherPlans = (own) => [...data.loops.keys()].filter((loop) => loop !== own && data.loops[loop].group === data.loops[own]?.group);

/** The first wrong plan is named for what the verdict blames, which need not be a pass. @type {(pass: number) => string | undefined} */
const culpritAt = (pass) => (pass === guiltyPass(shown.loop) ? reportOf(shown.loop)?.culprit?.replace("VPlanTransforms::", "") : undefined);

/** @type {(step: Step, pass: number) => string} */
function passState(step, pass) {
  if (step.gap) return step.gap.what;
  if (pass === guiltyPass(shown.loop)) return reportOf(shown.loop)?.verdict === "invalid" ? "first broken" : "first wrong";
  if (pass === firstBroken(shown.loop) && !isBroken(step)) return reportOf(shown.loop)?.verdict === "crash" ? "last before the crash" : "last plan";
  if (pass === firstBroken(shown.loop)) return step.isAfterGap ? "broken here or before" : "first broken";
  if (data.loops[shown.loop].stop && pass === data.loops[shown.loop].steps.length - 1) return "stopped here";
  const warning = step.faults.length > 0 && !isBroken(step) ? "warning " : "";
  return warning + (step.isFirst ? "" : step.changes === 0 ? "no change" : `±${step.changes}`);
}

/** With a row on either side. @type {() => void} */
function revealPass() {
  const row = byId("passes").querySelector("[aria-current]")?.parentElement;
  [row?.nextElementSibling, row?.previousElementSibling, row].forEach((it) => it?.scrollIntoView({ block: "nearest" }));
}

/** @type {() => void} */
function drawPasses() {
  const hadFocus = byId("passes").contains(document.activeElement);
  byId("passes").replaceChildren();
  data.loops[shown.loop]?.steps.forEach((step, pass) => {
    const [first, idle] = [pass === firstBroken(shown.loop), !step.isFirst && step.changes === 0 && !step.gap];
    const own = step.isFirst && step.printed.startsWith("before") ? "first plan" : step.pass || `plan ${pass + 1}`;
    const [isMarked, name] = [first || isBroken(step), culpritAt(pass) ?? own];
    const attributes = { href: address({ loop: shown.loop, pass, pick: "" }), title: name, class: `${idle ? "idle" : ""} ${isMarked ? "broken" : ""} ${first ? "first" : ""}` };
    const link = /** @type {HTMLElement} */ (add(add(byId("passes"), "li"), "a", attributes));
    add(link, "span", {}, `${isMarked ? "✕ " : step.gap || step.faults.length > 0 ? "⚠ " : ""}${name}`);
    add(link, "small", {}, passState(step, pass));
    if (pass !== shown.pass) return;
    link.setAttribute("aria-current", "step");
    if (hadFocus) link.focus();
  });
  revealPass();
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
function drawSource(parent, { source, firstLine, sourceFile, isCut, guiltySourceLine }) {
  if (source.length === 0) return;
  if (sourceFile) add(parent, "p", {}, `Inlined there from ${sourceFile}:`);
  const [pre, indent] = [add(parent, "pre", { class: "source" }), Math.min(...source.filter((line) => line.trim()).map((line) => line.search(/\S/)))];
  source.forEach((line, index) => add(pre, firstLine + index === guiltySourceLine ? "mark" : "span", {}, `${firstLine + index} | ${line.slice(indent)}\n`));
  if (isCut) pre.append("… the loop goes on");
}

/** @type {(parent: Element, report: LoopReport) => void} */
function drawReport(parent, report) {
  const { verdict, details, blame, noBlame, assumptions, remarks } = report;
  drawSource(parent, report);
  if (blame) addProse(parent, "p", {}, `To blame: ${blame.replaceAll("VPlanTransforms::", "")}.`);
  if (noBlame) addProse(parent, "p", {}, `No pass can be named: ${noBlame}. The verdict is on the IR that the vectorizer made.`);
  if (verdict === "different") add(parent, "pre", { class: "example" }, details.replaceAll("`", "").replace(/^ +/gm, ""));
  else if (details) addProse(parent, "p", {}, details);
  if (assumptions.length > 0) addProse(parent, "p", {}, `Assumes that ${assumptions.join("; that ")}.`);
  remarks.forEach((remark) => add(parent, "p", { class: "remark" }, `LLVM: ${remark}`));
}

/** @type {(step: Step) => string} */
function aboutChange(step) {
  if (step.isFirst) return data.loops[shown.loop].role === "epilogue" ? "The epilogue's first plan." : "The loop's first plan.";
  const cause = step.cause ? `Changed by ${step.cause}${step.isAfterGap ? ", or by the pass before, whose plan is missing" : ""}. ` : "";
  return step.changes === 0 ? "Nothing changed since the plan before." : `${cause}Marks: + added, - removed, < moved from, > moved to.`;
}

/** @type {(step: Step, report: LoopReport) => string} */
function aboutGuilt(step, report) {
  const isLit = step.picture.shapes.some((shape) => shape[7].some((row) => row[3] === "guilty"));
  if (!isLit) return "No recipe is lit: none made the difference by itself. The plan leaves something out, or its checks let too much through.";
  return report.hasRecipe ? "The recipe that made the difference is lit." : "The recipes that compute the loop's results are lit.";
}

/** Says which of the loop's plans this is, with links to the others. @type {(parent: Element) => void} */
function drawOtherPlans(parent) {
  const others = otherPlans(shown.loop);
  if (others.length === 0) return;
  const line = add(parent, "p", { id: "plans" }, `This plan: ${labelOf(shown.loop) || "no VF yet"}. The loop's others:`);
  for (const loop of others) {
    line.append(" ");
    add(line, "a", { href: address(opening(loop)) }, `[${labelOf(loop) || "no VF yet"}]`);
  }
}

/** @type {(step: Step) => void} */
function drawNotes(step) {
  const [notes, report] = [byId("notes"), reportOf(shown.loop)];
  const pass = culpritAt(shown.pass) ?? step.pass;
  byId("heading").textContent = pass === step.printed ? pass || "plan" : `after ${pass}`;
  [notes, byId("missing")].forEach((pane) => pane.replaceChildren());
  if (step.gap) {
    add(byId("missing"), "h2", {}, data.hasLines ? `${step.gap.what}, at line ${step.line}` : step.gap.what);
    add(byId("missing"), "pre", {}, step.gap.why.replaceAll("`", ""));
  }
  if (report) {
    add(add(notes, "p", {}, `${[report.place, report.factors].filter(Boolean).join(", ")}: `), "span", { class: `verdict ${report.verdict}` }, report.verdict);
    drawReport(notes, report);
    if (report.verdict === "different" && shown.pass === guiltyPass(shown.loop)) add(notes, "p", {}, aboutGuilt(step, report));
  }
  drawOtherPlans(notes);
  step.faults.forEach((fault, index) => {
    const button = addProse(notes, "button", { class: fault.error ? "error" : "warning", "data-pick": `f${index}` }, fault.text);
    fault.notes.forEach((note) => addProse(button, "span", {}, note));
  });
  const place = [data.hasLines && `Line ${step.line}.`, step.printed.startsWith("before") && `Printed ${step.printed}.`].filter(Boolean).join(" ");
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
  const operands = Number(pick.split(".")[1]) > 0 ? inGraph(`[data-pick="${pick}"]`) : [...definitions.flatMap((it) => [...(it.parentElement?.children ?? [])]), ...uses];
  const incoming = new Set(operands.map((operand) => Number(operand.getAttribute("data-pick")?.split(".")[1])).filter(Boolean));
  list("Definition", definitions);
  list("Uses", uses);
  list("Incoming blocks", [...incoming].flatMap(titleOf));
}

/** Has the rows that the search finds. @type {() => void} */
function drawOverview() {
  const [pane, wanted] = [byId("overview"), search.value.trim().toLowerCase()];
  /** @type {(verdict: string) => LoopReport[]} */
  const having = (verdict) => data.reports.filter((report) => report.verdict === verdict);
  const counts = VERDICTS.filter((verdict) => having(verdict).length > 0).map((verdict) => `${having(verdict).length} ${verdict}`);
  const changes = data.reports.filter((report) => report.pass).length;
  /** @type {[number, string][]} */
  const kinds = [[data.reports.length - changes, "loop"], [changes, "changed function"]];
  const subjects = kinds.filter(([count], index) => count > 0 || (index === 0 && changes === 0)).map(([count, noun]) => `${count} ${noun}${count === 1 ? "" : "s"}`);
  const rows = VERDICTS.flatMap(having).filter((it) => `${it.function} ${it.pass ?? ""} ${it.place} ${it.verdict}`.toLowerCase().includes(wanted));
  byId("to-overview").textContent = `${changes > 0 ? "All verdicts" : "All loops"}: ${counts.join(", ") || "none"}`;
  byId("to-overview").hidden = false;
  pane.replaceChildren();
  const nothing = data.uncheckedUnits.length > 0 ? "Nothing was checked" : "Nothing to check: no vector pass looked at a loop or changed a function";
  add(pane, "h2", {}, counts.length > 0 ? `${subjects.join(" and ")}: ${counts.join(", ")}` : nothing);
  if (counts.length > 0) addProse(pane, "p", {}, "`equivalent` is testing: no difference showed on the inputs that were tried. `proved` holds for all inputs. Each rests on the assumptions in its row. Of `unchecked` code nothing is known.");
  data.uncheckedUnits.forEach(([file, why]) => addProse(pane, "p", { class: "verdict unchecked unit" }, `${file} was not wholly audited: ${why}`));
  if (counts.length === 0) return;
  if (wanted) add(pane, "p", {}, `${rows.length} of them ${rows.length === 1 ? "matches" : "match"} “${search.value.trim()}”.`);
  const table = add(byId("overview"), "table");
  const headings = add(table, "tr");
  ["Verdict", "Code", "Source and remarks"].forEach((heading) => add(headings, "th", {}, heading));
  for (const report of rows) {
    const [row, [loop, pass] = [-1, 0]] = [add(table, "tr"), faultOf(report) ?? report.last ?? undefined];
    add(row, "td", { class: `verdict ${report.verdict}` }, report.verdict);
    const cell = add(row, "td");
    add(cell, loop < 0 ? "span" : "a", loop < 0 ? {} : { href: address(isWrong(report) ? opening(loop) : { loop, pass, pick: "" }) }, report.place);
    add(cell, "p", {}, [report.function, report.pass, report.factors].filter(Boolean).join(", "));
    drawReport(add(row, "td"), report);
  }
}
