// Zoom and pan. From pass to pass the view keeps its place relative to the loop, however the rest is laid out.

/** @typedef {{x: number, y: number, width: number, height: number}} Box */

const canvas = byId("canvas");
const view = {
  zoom: 1,
  /** @type {"loop" | "whole" | "chosen"} What sets the zoom. */
  mode: "loop",
  /** From the middle of the loop's top to that of the view's, in the picture's units. */
  offset: { x: 0, y: -60 },
  /** Where the page itself last scrolled to, to tell the user's scrolling from it. */
  placed: { left: 0, top: 0 },
};

/** @type {(step: Step) => Box} */
function loopBox({ picture, loop }) {
  const shapes = picture.shapes.filter((shape) => loop.includes(shape[0]));
  if (shapes.length === 0) return { x: 0, y: 0, width: picture.width, height: picture.height };
  /** @type {(pick: (a: number, b: number) => number, edge: (shape: Shape) => number) => number} */
  const extreme = (pick, edge) => shapes.map(edge).reduce((a, b) => pick(a, b));
  const [x, y] = [extreme(Math.min, (it) => it[2]), extreme(Math.min, (it) => it[3])];
  return { x, y, width: extreme(Math.max, (it) => it[2] + it[4]) - x, height: extreme(Math.max, (it) => it[3] + it[5]) - y };
}

/** @type {(zoom: number) => void} */
function setZoom(zoom) {
  const { width, height } = current().picture;
  view.zoom = zoom;
  byId("graph").setAttribute("width", String(Math.floor(width * zoom)));
  byId("graph").setAttribute("height", String(Math.floor(height * zoom)));
  byId("zoom-reset").textContent = `${Math.round(zoom * 100)}%`;
}

/** Zooms, and keeps the point under `x` and `y` of the window where it is, or else the pick in view. @type {(zoom: number, x?: number, y?: number) => void} */
function zoomTo(zoom, x, y) {
  const [frame, before] = [canvas.getBoundingClientRect(), byId("graph").getBoundingClientRect()];
  const point = { x: x ?? frame.x + frame.width / 2, y: y ?? frame.y + frame.height / 2 };
  const ratio = Math.min(Math.max(zoom, Math.min(0.05, view.zoom)), 4) / view.zoom;
  view.mode = "chosen";
  setZoom(view.zoom * ratio);
  const after = byId("graph").getBoundingClientRect();
  canvas.scrollBy(after.x + (point.x - before.x) * ratio - point.x, after.y + (point.y - before.y) * ratio - point.y);
  if (x === undefined && shown.pick) reveal(elementOf(shown.pick));
}

/** Notes where the user has scrolled to, before another plan is drawn. @type {() => void} */
function rememberPlace() {
  if (canvas.hidden || (canvas.scrollLeft === view.placed.left && canvas.scrollTop === view.placed.top)) return;
  const box = loopBox(current());
  if (canvas.scrollLeft !== view.placed.left) view.offset.x = (canvas.scrollLeft + canvas.clientWidth / 2) / view.zoom - box.x - box.width / 2;
  view.offset.y = canvas.scrollTop / view.zoom - box.y;
}

/** @type {() => void} */
function place() {
  if (canvas.hidden) return;
  const [box, { width, height }] = [loopBox(current()), current().picture];
  // With room for a scroll bar.
  const room = { width: canvas.offsetWidth - 32, height: canvas.offsetHeight - 4 };
  const zooms = { loop: Math.max(room.width / box.width, 0.4), whole: Math.min(room.width / width, room.height / height) };
  setZoom(view.mode === "chosen" ? view.zoom : Math.min(zooms[view.mode], 1));
  canvas.scrollTo((box.x + box.width / 2 + view.offset.x) * view.zoom - canvas.clientWidth / 2, (box.y + view.offset.y) * view.zoom);
  view.placed = { left: canvas.scrollLeft, top: canvas.scrollTop };
}

/** @type {() => void} */
function toggleFit() {
  view.mode = view.mode === "whole" ? "loop" : "whole";
  view.offset = { x: 0, y: -60 };
  place();
}

/** Scrolls only if it is not all in view. @type {(element: Element | null) => void} */
function reveal(element) {
  if (!element) return;
  const [frame, box] = [canvas.getBoundingClientRect(), element.getBoundingClientRect()];
  const isBeside = box.left < frame.left || box.right > frame.left + canvas.clientWidth;
  const isBeyond = box.top < frame.top || box.bottom > frame.top + canvas.clientHeight - 3 * data.row;
  const across = box.left - frame.left - Math.max((canvas.clientWidth - box.width) / 2, 0);
  canvas.scrollBy(isBeside ? across : 0, isBeyond ? box.top - frame.top - Math.max((canvas.clientHeight - box.height) / 2, 0) : 0);
}

/** Whether the pointer has dragged since it went down, so that the click that follows is none. */
let hasDragged = false;
canvas.addEventListener("pointerdown", (down) => {
  const start = { left: canvas.scrollLeft, top: canvas.scrollTop };
  const isOnScrollBar = down.target === canvas && (down.offsetX >= canvas.clientWidth || down.offsetY >= canvas.clientHeight);
  hasDragged = false;
  if (down.pointerType !== "mouse" || down.button !== 0 || isOnScrollBar) return;
  const dragging = new AbortController();
  window.addEventListener("pointerup", () => dragging.abort(), { signal: dragging.signal });
  /** @type {(move: PointerEvent) => void} */
  const pan = (move) => {
    hasDragged ||= Math.hypot(move.x - down.x, move.y - down.y) > 4;
    if (hasDragged) canvas.scrollTo(start.left - move.x + down.x, start.top - move.y + down.y);
  };
  window.addEventListener("pointermove", pan, { signal: dragging.signal });
});
canvas.addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoomTo(view.zoom * Math.exp(-Math.max(Math.min(event.deltaY, 25), -25) / 100), event.x, event.y);
}, { passive: false });
