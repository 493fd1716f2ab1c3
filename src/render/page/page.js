// @ts-check
"use strict";

/**
 * @typedef {number | [text: number, value: number, incoming: number]} Piece `incoming` is -1 for a definition.
 * @typedef {[columns: number, pieces: Piece[], textClass?: string, band?: string, fault?: number]} Row
 * @typedef {[id: number, kind: string, x: number, y: number, width: number, height: number, idom: number, rows: Row[]]} Shape
 * @typedef {[from: number, to: number, implied: boolean, points: number[], label: string, labelAt: number[]]} Wire
 * @typedef {{error: boolean, text: string, notes: string[], path: number[]}} Fault
 * @typedef {{width: number, height: number, shapes: Shape[], wires: Wire[]}} Picture
 * @typedef {{pass: string, line: number, cause: ?string, changes: number, notes: string[], faults: Fault[],
 *   marks: string, lines: number[], picture: Picture}} Step
 * @typedef {{loop: number, pass: number, pick: string}} Selection `pick` is `v1`, `v1.2.3`, `b1` or `f1`.
 */

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {{column: number, row: number, padding: number, loops: {name: string, steps: Step[]}[], strings: string[]}} */
const data = JSON.parse(byId("data").textContent ?? "");
const loops = /** @type {HTMLSelectElement} */ (byId("loops"));
/** @type {Selection} */
let shown = { loop: -1, pass: -1, pick: "" };

/** @type {(parent: Element, tag: string, attributes?: Object<string, string | number>, text?: string) => Element} */
function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, String(value)));
  element.textContent = text;
  return parent.appendChild(element);
}

/** @type {(step: Step) => boolean} */
const isBroken = (step) => step.faults.some((fault) => fault.error);
/** @type {(loop: number) => number} */
const firstBroken = (loop) => data.loops[loop].steps.findIndex(isBroken);
/** @type {() => Step} */
const current = () => data.loops[shown.loop].steps[shown.pass];
/** @type {(selection: Selection) => string} */
const address = ({ loop, pass, pick }) => `#loop=${loop}&pass=${pass}${pick && `&pick=${pick}`}`;

/** A loop opens at its first broken plan, with that plan's first error lit. @type {(loop: number) => Selection} */
function opening(loop) {
  const pass = firstBroken(loop);
  const pick = pass < 0 ? "" : `f${data.loops[loop].steps[pass].faults.findIndex((fault) => fault.error)}`;
  return { loop, pass: Math.max(pass, 0), pick };
}

/** @type {() => Selection} */
function fromAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const [loop, pass] = [Number(fields.get("loop") ?? NaN), Number(fields.get("pass") ?? NaN)];
  if (!data.loops[loop]) return opening(Math.max(data.loops.findIndex((_, index) => firstBroken(index) >= 0), 0));
  return data.loops[loop].steps[pass] ? { loop, pass, pick: /^[vbf][\d.]+$/.exec(fields.get("pick") ?? "")?.[0] ?? "" } : opening(loop);
}

/** @type {(picture: Picture) => void} */
function drawPicture({ width, height, shapes, wires }) {
  Object.entries({ width, height, viewBox: `0 0 ${width} ${height}` }).forEach(([name, value]) => byId("graph").setAttribute(name, String(value)));
  byId("drawing").replaceChildren();
  for (const [id, kind, x, y, width, height, , rows] of shapes) {
    const group = add(byId("drawing"), "g", { class: kind, "data-node": id });
    add(group, "rect", { class: "box", x, y, width, height, rx: kind === "loop" ? 10 : 2, ...(id && { "data-pick": `b${id}` }) });
    rows.forEach(([columns, pieces, textClass = "", band, fault], index) => {
      const top = y + data.padding / 2 + index * data.row;
      if (band) add(group, "rect", { class: band, x: x + 1, y: top, width: width - 2, height: data.row, "data-pick": `f${fault}` });
      const pick = band ? `f${fault}` : id && `b${id}`;
      const text = add(group, "text", { class: textClass, x: x + data.padding, y: top + data.row - 4, textLength: columns * data.column, ...(pick && { "data-pick": pick }) });
      for (const piece of pieces) {
        const [string, value, incoming] = typeof piece === "number" ? [piece, 0, 0] : piece;
        const pick = incoming > 0 ? `v${value}.${incoming}.${id}` : `v${value}`;
        add(text, "tspan", value ? { class: incoming < 0 ? "definition" : "use", "data-value": value, "data-pick": pick } : {}, data.strings[string]);
      }
    });
  }
  for (const [from, to, implied, points, label, [x, y]] of wires) {
    add(byId("drawing"), "polyline", { class: implied ? "edge implied" : "edge", points: points.join(" "), "data-edge": `${from}.${to}` });
    if (label) add(byId("drawing"), "text", { class: "label", x, y: y + 4, "text-anchor": "middle" }, label);
  }
}

/** Shows the changes with three lines around each, or the whole plan if it has none. @type {(step: Step) => void} */
function drawDiff({ marks, lines, changes }) {
  /** @type {Object<string, string>} */
  const classes = { "+": "added", "-": "removed", "<": "moved", ">": "moved" };
  let skipped = 0;
  const gap = () => skipped > 0 && add(byId("diff"), "div", { class: "gap" }, `⋯ ${skipped} unchanged`);
  byId("diff").replaceChildren();
  lines.forEach((line, index) => {
    if (changes > 0 && marks.slice(Math.max(index - 3, 0), index + 4).trim() === "") return void skipped++;
    gap();
    skipped = 0;
    add(byId("diff"), "div", { class: classes[marks[index]] ?? "" }, `${marks[index]} ${data.strings[line]}`);
  });
  gap();
  byId("diff").scrollTop = 0;
}

/** @type {(step: Step) => void} */
function drawNotes(step) {
  const notes = byId("notes");
  byId("heading").textContent = `${step.pass || "plan"} (line ${step.line})`;
  notes.replaceChildren();
  step.faults.forEach((fault, index) => {
    const button = add(notes, "button", { class: fault.error ? "error" : "warning", "data-pick": `f${index}` }, fault.text);
    fault.notes.forEach((note) => add(button, "span", {}, note));
  });
  const legend = "Marks: + added, - removed, < moved from, > moved to.";
  const change = step.changes > 0 ? `${step.cause ? `Changed by ${step.cause}. ` : ""}${legend}` : "Nothing changed since the plan before.";
  [...step.notes, shown.pass === 0 ? "The loop's first plan." : change].forEach((note) => add(notes, "p", {}, note));
}

/** @type {() => void} */
function drawPasses() {
  byId("passes").replaceChildren();
  data.loops[shown.loop].steps.forEach((step, pass) => {
    const [idle, first] = [pass > 0 && step.changes === 0, pass === firstBroken(shown.loop)];
    const attributes = { href: address({ loop: shown.loop, pass, pick: "" }), class: `${idle ? "idle" : ""} ${isBroken(step) ? "broken" : ""} ${first ? "first" : ""}` };
    const link = add(add(byId("passes"), "li"), "a", attributes, `${isBroken(step) ? "✕ " : ""}${step.pass || `plan ${pass + 1}`}`);
    add(link, "small", {}, first ? "first broken" : idle ? "no change" : pass > 0 ? `±${step.changes}` : "");
    if (pass === shown.pass) {
      link.setAttribute("aria-current", "step");
      link.scrollIntoView({ block: "nearest" });
    }
  });
}

/** Lights a value and its uses, a phi operand's edge, a block's dominators, or a fault's path. @type {(pick: string) => void} */
function light(pick) {
  /** @type {(selector: string) => Element[]} */
  const all = (selector) => [...byId("drawing").querySelectorAll(selector)];
  /** @type {(selector: string, name: string) => void} */
  const flag = (selector, name) => all(selector).forEach((element) => element.classList.add(name));
  all(".mark").forEach((mark) => mark.remove());
  all(".lit, .on-path").forEach((element) => element.classList.remove("lit", "on-path"));
  const [id, from, to] = pick.slice(1).split(".").map(Number);
  if (pick[0] === "v") {
    for (const span of all(`[data-value="${id}"]`)) {
      const [text, box] = [/** @type {Element} */ (span.parentElement), /** @type {SVGGraphicsElement} */ (span).getBBox()];
      span.classList.add("lit");
      text.before(add(text, "rect", { class: `mark ${span.classList[0]}`, x: box.x - 1, y: box.y - 1, width: box.width + 2, height: box.height + 2, rx: 3 }));
    }
    flag(`[data-edge="${from}.${to}"], [data-node="${from}"]`, "lit");
  } else if (pick[0] === "b") {
    const dominators = new Map(current().picture.shapes.map((shape) => [shape[0], shape[6]]));
    for (let block = id; block; block = dominators.get(block) ?? 0) flag(`[data-node="${block}"]`, "lit");
  } else if (pick[0] === "f") {
    current().faults[id]?.path.forEach((block, index, path) => flag(`[data-node="${block}"], [data-edge="${path[index - 1]}.${block}"]`, "on-path"));
  }
}

/** @type {() => void} */
function show() {
  const before = shown;
  shown = fromAddress();
  if (shown.loop !== before.loop || shown.pass !== before.pass) {
    loops.value = String(shown.loop);
    drawPasses();
    [drawNotes, drawDiff].forEach((draw) => draw(current()));
    drawPicture(current().picture);
    // A wide graph is shown at full size, with its loop in view.
    const [, , x = 0, , width = 0] = current().picture.shapes.find((shape) => shape[1] === "loop") ?? [];
    const canvas = byId("canvas");
    canvas.scrollTo(Math.min(x, x + (width - canvas.clientWidth) / 2), shown.loop === before.loop ? canvas.scrollTop : 0);
  }
  light(shown.pick);
  if (shown.pick[0] === "f") byId("drawing").querySelector(`[data-pick="${shown.pick}"]`)?.scrollIntoView({ block: "center", inline: "nearest" });
}

/** @type {(selection: Selection) => void} */
function go(selection) {
  history.replaceState(null, "", address(selection));
  show();
}

/** @type {(event: Event) => string} */
const picked = (event) => /** @type {Element} */ (event.target).closest("[data-pick]")?.getAttribute("data-pick") ?? "";

data.loops.forEach(({ name, steps }, loop) => add(loops, "option", { value: loop }, `${firstBroken(loop) >= 0 ? "✕ " : ""}${name} (line ${steps[0].line})`));
loops.addEventListener("change", () => go(opening(Number(loops.value))));
for (const area of [byId("canvas"), byId("notes")]) {
  area.addEventListener("mouseover", (event) => light(picked(event) || shown.pick));
  area.addEventListener("mouseleave", () => light(shown.pick));
  area.addEventListener("click", (event) => go({ ...shown, pick: picked(event) }));
}
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const upDown = event.target === loops || event.target === byId("canvas") || event.target === byId("diff") ? {} : { ArrowDown: 1, ArrowUp: -1 };
  const [pass, loop] = [{ j: 1, k: -1, ArrowRight: 1, ArrowLeft: -1, ...upDown }[event.key], { n: 1, p: -1 }[event.key]];
  if (pass && data.loops[shown.loop].steps[shown.pass + pass]) go({ loop: shown.loop, pass: shown.pass + pass, pick: "" });
  else if (loop && data.loops[shown.loop + loop]) go(opening(shown.loop + loop));
  else if (event.key === "f") byId("graph").classList.toggle("fit");
  else if (event.key === "Escape") go({ ...shown, pick: "" });
  else return;
  event.preventDefault();
});
window.addEventListener("hashchange", show);
go(fromAddress());
