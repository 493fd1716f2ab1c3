// The page's data, and the selection that its address holds. The five scripts are joined into one.
"use strict";

/**
 * @typedef {number | [text: number, value: number, incoming: number]} Piece `incoming` is -1 for a definition.
 * @typedef {[columns: number, pieces: Piece[], textClass?: string, band?: string, fault?: number]} Row
 * @typedef {[id: number, kind: string, x: number, y: number, width: number, height: number, idom: number, rows: Row[]]} Shape
 * @typedef {[from: number, to: number, implied: boolean, points: number[], label: string, labelAt: number[]]} Wire
 * @typedef {{error: boolean, text: string, notes: string[], path: number[]}} Fault
 * @typedef {{width: number, height: number, shapes: Shape[], wires: Wire[]}} Picture
 * @typedef {{error: boolean, what: string, why: string}} Gap
 * @typedef {{pass: string, printed: string, line: number, cause: ?string, isFirst: boolean, isAfterGap: boolean, gap?: Gap, changes: number,
 *   notes: string[], faults: Fault[], marks: string, lines: number[], loop: number[], picture: Picture}} Step
 * @typedef {{name: string, vf: string, stop: ?string, report?: number, group: number, role: "main" | "epilogue" | "not-taken",
 *   steps: Step[]}} Loop One of the plans that LLVM has made for a loop. Those of one loop have the same `group`.
 * @typedef {{pass: ?string, place: string, function: ?string, factors: ?string, verdict: string, details: string, blame: ?string,
 *   noBlame: ?string, sourceFile: ?string, isCut: boolean, guiltySourceLine: ?number, end: ?number[],
 *   culprit: ?string, hasRecipe: boolean, assumptions: string[], remarks: string[], source: string[], firstLine: number, guilty: ?number[], last: ?number[]}} LoopReport
 * @typedef {{loop: number, pass: number, pick: string}} Choice `loop` is -1 for the overview. `pick` is a value `v1`,
 *   its use `v1.2.3.4.5` (incoming block or 0, block, row, piece), a block `b1`, a fault `f1`, or the guilty recipe `g0`.
 */

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {{column: number, row: number, padding: number, isAudit: boolean, hasLines: boolean, loops: Loop[], reports: LoopReport[], uncheckedUnits: string[][], strings: string[]}} */
const data = JSON.parse(byId("data").textContent ?? "");
/** @type {Choice} */
const OVERVIEW = { loop: -1, pass: 0, pick: "" };
/** @type {Choice} */
let shown = { loop: -2, pass: -1, pick: "" };

for (const step of data.loops.flatMap((loop) => loop.steps).filter((step) => step.gap)) {
  const picture = { width: 0, height: 0, shapes: [], wires: [] };
  Object.assign(step, { changes: 0, notes: [], faults: [], marks: "", lines: [], loop: [], picture });
}

/** @type {(parent: Element, tag: string, attributes?: Object<string, string | number>, text?: string) => Element} */
function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, String(value)));
  element.textContent = text;
  return parent.appendChild(element);
}

/** As `add`, with what stands in backticks set as code. @type {typeof add} */
function addProse(parent, tag, attributes = {}, text = "") {
  const element = add(parent, tag, attributes);
  text.split(/`([^`]*)`/).forEach((part, index) => (index % 2 ? add(element, "code", {}, part) : element.append(part)));
  return element;
}

/** @type {(step: Step) => boolean} */
const isBroken = (step) => step.faults.some((fault) => fault.error) || Boolean(step.gap?.error);
/** @type {(loop: number) => LoopReport | undefined} */
const reportOf = (loop) => data.reports[data.loops[loop].report ?? -1];
/** @type {(report?: LoopReport) => boolean} */
const isWrong = (report) => ["different", "invalid", "crash"].includes(report?.verdict ?? "");
/** The plan and the pass at which a wrong loop opens. @type {(report?: LoopReport) => number[] | null | undefined} */
const faultOf = (report) => (isWrong(report) ? (report?.guilty ?? (report?.verdict === "crash" ? report.end : report?.last)) : null);
/** @type {(loop: number) => number} */
const guiltyPass = (loop) => (reportOf(loop)?.guilty?.[0] === loop ? (reportOf(loop)?.guilty?.[1] ?? -1) : -1);
/** @type {(loop: number) => number} */
function firstBroken(loop) {
  const [own, pass] = faultOf(reportOf(loop)) ?? [];
  return own === loop ? pass : data.loops[loop].steps.findIndex(isBroken);
}
/** The plan that stands for its loop: the one at fault, or else the one that LLVM took. @type {(loop: number) => boolean} */
const isListed = (loop) => ((faultOf(reportOf(loop)) ?? reportOf(loop)?.last)?.[0] ?? (data.loops[loop].role === "main" ? loop : -1)) === loop;
/** @type {(loop: number) => string} */
function labelOf(loop) {
  const [{ vf, role }, report] = [data.loops[loop], reportOf(loop)];
  const own = vf ? `VF ${vf}` : "no VF yet";
  if (role === "epilogue") return vf.includes(",") ? "epilogue" : `epilogue, ${own}`;
  // The compiler has crashed before it took any.
  if (report && !report.factors && report.verdict !== "scalar") return own;
  if (role === "not-taken" || report?.verdict === "scalar") return vf === "1" ? "scalar plan, not taken" : `${own}, not taken`;
  return report?.factors ?? (vf && own);
}
/** @type {(loop: number) => string} */
const nameOf = (loop) => data.loops[loop].name.replace(/^[^,]*/, (symbol) => reportOf(loop)?.function ?? symbol);
const isAudit = data.isAudit;
const search = /** @type {HTMLInputElement} */ (byId("search"));
/** @type {() => Step} */
const current = () => data.loops[shown.loop].steps[shown.pass];
/** @type {(choice: Choice) => string} */
function address({ loop, pass, pick }) {
  if (loop < 0) return search.value ? `#overview&filter=${encodeURIComponent(search.value)}` : "#overview";
  return `#loop=${loop}&pass=${pass}${pick && `&pick=${pick}`}`;
}

/** A loop opens where it first goes wrong, with the fault lit; or where it stopped. @type {(loop: number) => Choice} */
function opening(loop) {
  const { steps, stop } = data.loops[loop];
  const pass = [firstBroken(loop), steps.findIndex((step) => step.gap), stop ? steps.length - 1 : 0].find((it) => it >= 0) ?? 0;
  const fault = steps[pass].faults.findIndex((fault) => fault.error);
  return { loop, pass, pick: fault >= 0 ? `f${fault}` : pass === guiltyPass(loop) ? "g0" : "" };
}

/** @type {() => Choice} */
function fromAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const [loop, pass] = [Number(fields.get("loop") ?? NaN), Number(fields.get("pass") ?? NaN)];
  if (data.loops[loop]) {
    return data.loops[loop].steps[pass] ? { loop, pass, pick: /^[vbfg][\d.]+$/.exec(fields.get("pick") ?? "")?.[0] ?? "" } : opening(loop);
  }
  if (isAudit) {
    const [first] = faultOf(data.reports.find(isWrong)) ?? [];
    return first === undefined || fields.has("overview") ? OVERVIEW : opening(first);
  }
  const loops = [...data.loops.keys()];
  const worst = loops.find((it) => firstBroken(it) >= 0) ?? loops.find((it) => data.loops[it].steps.some((step) => step.gap));
  return opening(worst ?? loops.find(isListed) ?? 0);
}
