// Draws a plan, and lights what is picked in it.

/** @type {(selector: string) => Element[]} */
const inGraph = (selector) => [...byId("drawing").querySelectorAll(selector)];

/** @type {(group: Element, shape: Shape, row: Row, index: number) => void} */
function drawRow(group, [id, , x, y, width], [columns, pieces, textClass = "", band, fault], index) {
  const top = y + data.padding / 2 + index * data.row;
  const pick = fault !== undefined ? `f${fault}` : band === "guilty" ? "g0" : id && `b${id}`;
  if (band) add(group, "rect", { class: band, x: x + 1, y: top, width: width - 2, height: data.row, ...(pick && { "data-pick": pick }) });
  const text = add(group, "text", { class: textClass, x: x + data.padding, y: top + data.row - 4, textLength: columns * data.column });
  if (pick) text.setAttribute("data-pick", pick);
  if (id && index === 0) Object.entries({ tabindex: "0", role: "button" }).forEach(([name, value]) => text.setAttribute(name, value));
  for (const [position, piece] of pieces.entries()) {
    const [string, value, incoming] = typeof piece === "number" ? [piece, 0, 0] : piece;
    const own = incoming < 0 ? `v${value}` : `v${value}.${incoming}.${id}.${index}.${position}`;
    const attributes = { class: incoming < 0 ? "definition" : "use", "data-value": value, "data-pick": own, tabindex: 0, role: "button" };
    add(text, "tspan", value ? attributes : {}, data.strings[string]);
  }
}

/** @type {(picture: Picture) => void} */
function drawPicture({ width, height, shapes, wires }) {
  byId("graph").setAttribute("viewBox", `0 0 ${width} ${height}`);
  byId("drawing").replaceChildren();
  for (const shape of shapes) {
    const [id, kind, x, y, width, height, , rows] = shape;
    const group = add(byId("drawing"), "g", { class: kind, "data-node": id });
    add(group, "rect", { class: "box", x, y, width, height, rx: kind === "loop" ? 10 : 2, ...(id && { "data-pick": `b${id}` }) });
    rows.forEach((row, index) => drawRow(group, shape, row, index));
  }
  for (const [from, to, implied, points, label, [x, y]] of wires) {
    add(byId("drawing"), "polyline", { class: implied ? "edge implied" : "edge", points: points.join(" "), "data-edge": `${from}.${to}` });
    if (label) add(byId("drawing"), "text", { class: "label", x, y: y + 4, "text-anchor": "middle" }, label);
  }
}

/** Puts a box behind a piece of text. @type {(span: Element, kind: string) => void} */
function markText(span, kind) {
  const [text, box] = [/** @type {Element} */ (span.closest("text")), /** @type {SVGGraphicsElement} */ (span).getBBox()];
  const attributes = { class: `mark ${kind}`, x: box.x - 1, y: box.y - 1, width: box.width + 2, height: box.height + 2, rx: 3 };
  text.before(add(/** @type {Element} */ (text.parentElement), "rect", attributes));
}

/** The block and those that dominate it, nearest first. @type {(block: number) => number[]} */
function dominators(block) {
  const parents = new Map(current().picture.shapes.map((shape) => [shape[0], shape[6]]));
  /** @type {number[]} */
  const all = [];
  for (let next = block; next; next = parents.get(next) ?? 0) all.push(next);
  return all;
}

/** Lights a value and its uses, a phi operand's edge, a block's dominators, or a fault's path. @type {(pick: string) => void} */
function light(pick) {
  /** @type {(selector: string, name: string) => void} */
  const flag = (selector, name) => inGraph(selector).forEach((element) => element.classList.add(name));
  inGraph(".mark:not(.focus)").forEach((mark) => mark.remove());
  inGraph(".lit, .on-path").forEach((element) => element.classList.remove("lit", "on-path"));
  const [id, from, to] = pick.slice(1).split(".").map(Number);
  if (pick[0] === "v") {
    inGraph(`[data-value="${id}"]`).forEach((span) => markText(span, span.getAttribute("data-pick") === pick && to ? "picked" : span.classList[0]));
    flag(`[data-value="${id}"]${from ? `, [data-edge="${from}.${to}"], [data-node="${from}"]` : ""}`, "lit");
  } else if (pick[0] === "b") {
    dominators(id).forEach((block) => flag(`[data-node="${block}"]`, "lit"));
  } else if (pick[0] === "f") {
    current().faults[id]?.path.forEach((block, index, path) => flag(`[data-node="${block}"], [data-edge="${path[index - 1]}.${block}"]`, "on-path"));
  }
}

/** What to bring into view for a pick. @type {(pick: string) => Element | null} */
function elementOf(pick) {
  const [same, drawing] = [`[data-pick="${pick}"]`, byId("drawing")];
  if (pick[0] === "b") return drawing.querySelector(`text${same}`);
  // A live-in has no definition.
  return drawing.querySelector(same) ?? drawing.querySelector(`[data-value="${pick.slice(1).split(".")[0]}"]`);
}

// Chromium draws no outline round a piece of SVG text.
canvas.addEventListener("focusin", ({ target }) => {
  inGraph(".mark.focus").forEach((mark) => mark.remove());
  if (target instanceof SVGTextContentElement && target.matches(":focus-visible")) markText(target, "focus");
});
