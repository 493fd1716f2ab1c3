// Follows the address, and turns keys and clicks into new addresses, so that Back and links always work.

/** @type {() => void} */
function drawStep() {
  [drawNotes, drawDiff].forEach((draw) => draw(current()));
  drawPicture(current().picture);
  byId("right").scrollTop = 0;
  const line = /** @type {?HTMLElement} */ (byId("notes").querySelector("mark"));
  line?.parentElement?.scrollTo(0, line.offsetTop - 40);
  place();
}

/** @type {() => void} */
function showOverview() {
  search.value = new URLSearchParams(location.hash.slice(1)).get("filter") ?? "";
  [drawOverview, drawLoops].forEach((draw) => draw());
  // Keys scroll what has the focus.
  if (document.activeElement !== search) byId("overview").focus();
}

/** @type {(staysPut?: boolean) => void} `staysPut` is for a pick that is in view already. */
function show(staysPut = false) {
  const [before, next] = [shown, fromAddress()];
  const isNewStep = next.loop !== before.loop || next.pass !== before.pass;
  if (isNewStep && next.loop === before.loop) rememberPlace();
  if (next.loop !== before.loop) view.offset = { x: 0, y: -60 };
  shown = next;
  const isOverview = shown.loop < 0;
  byId("overview").hidden = !isOverview;
  byId("missing").hidden = isOverview || !current().gap;
  byId("zooming").hidden = canvas.hidden = isOverview || Boolean(current().gap);
  byId("fold-right").hidden = isOverview;
  byId("right").hidden = isOverview || byId("fold-right").ariaExpanded === "false";
  byId("function").textContent = isOverview ? "" : nameOf(shown.loop);
  // The heading is set first, since the lists get the room that it leaves.
  if (isNewStep) [markCurrentLoop, drawPasses].forEach((draw) => draw());
  document.title = [byId("function").textContent, byId("file").textContent].filter(Boolean).join(" in ");
  if (isOverview) return showOverview();
  if (isNewStep) drawStep();
  light(shown.pick);
  drawPicked(shown.pick);
  if (shown.pick && !staysPut) reveal(elementOf(shown.pick));
}

/** @type {(choice: Choice, staysPut?: boolean) => void} */
function go(choice, staysPut = false) {
  if (address(choice) !== location.hash) history.pushState(null, "", address(choice));
  show(staysPut);
}

/** @type {(side: string) => void} */
function fold(side) {
  if (byId(`fold-${side}`).hidden) return;
  if (shown.loop >= 0) rememberPlace();
  byId(side).hidden = !byId(side).hidden;
  byId(`fold-${side}`).ariaExpanded = String(!byId(side).hidden);
  place();
}

/** @type {(passes: number) => void} */
function stepPass(passes) {
  if (data.loops[shown.loop]?.steps[shown.pass + passes]) go({ loop: shown.loop, pass: shown.pass + passes, pick: "" });
}

/** @type {(loops: number) => void} */
function stepLoop(loops) {
  const found = foundLoops();
  const own = [shown.loop, ...otherPlans(shown.loop)].map((loop) => found.indexOf(loop)).find((it) => it >= 0) ?? -1;
  const next = found[own + loops];
  if (next !== undefined) go(opening(next));
}

/** @type {(action: () => void) => () => void} */
const withGraph = (action) => () => void (canvas.hidden || action());

/** @type {Object<string, () => void>} */
const KEYS = {
  j: () => stepPass(1),
  k: () => stepPass(-1),
  ArrowRight: () => stepPass(1),
  ArrowLeft: () => stepPass(-1),
  n: () => stepLoop(1),
  p: () => stepLoop(-1),
  f: withGraph(toggleFit),
  "+": withGraph(() => zoomTo(view.zoom * 1.25)),
  "=": withGraph(() => zoomTo(view.zoom * 1.25)),
  "-": withGraph(() => zoomTo(view.zoom / 1.25)),
  0: withGraph(() => zoomTo(1)),
  "[": () => fold("left"),
  "]": () => fold("right"),
  Escape: () => go({ ...shown, pick: "" }),
  "/": () => {
    if (byId("left").hidden) fold("left");
    search.select();
  },
};

/** @type {(event: Event) => string} */
const picked = (event) => /** @type {Element} */ (event.target).closest("[data-pick]")?.getAttribute("data-pick") ?? "";

/** @type {(event: KeyboardEvent) => (() => void) | undefined} */
function actionFor(event) {
  const target = /** @type {Element} */ (event.target);
  if (target === search) {
    const leave = () => (shown.loop < 0 ? byId("overview") : canvas).focus();
    return { Enter: leave, Escape: leave, ArrowDown: () => stepLoop(1), ArrowUp: () => stepLoop(-1) }[event.key];
  }
  if (target instanceof SVGElement && ["Enter", " "].includes(event.key)) return () => go({ ...shown, pick: picked(event) }, true);
  const scrolls = shown.loop < 0 || target.closest("main, aside") !== null;
  return KEYS[event.key] ?? (scrolls ? undefined : { ArrowDown: KEYS.j, ArrowUp: KEYS.k }[event.key]);
}

document.addEventListener("keydown", (event) => {
  const action = event.ctrlKey || event.metaKey || event.altKey ? undefined : actionFor(event);
  if (action) event.preventDefault();
  action?.();
});
for (const area of [canvas, byId("notes")]) {
  // A pick stays lit, whatever passes under the pointer.
  ["mouseover", "focusin"].forEach((name) => area.addEventListener(name, (event) => shown.pick || light(picked(event))));
  area.addEventListener("mouseleave", () => shown.pick || light(""));
}
canvas.addEventListener("click", (event) => hasDragged || event.target === canvas || go({ ...shown, pick: picked(event) }, true));
byId("notes").addEventListener("click", (event) => picked(event) && go({ ...shown, pick: picked(event) }));
let isSearching = false;
search.addEventListener("blur", () => (isSearching = false));
search.addEventListener("input", () => {
  drawLoops();
  if (isAudit) drawOverview();
  const [best] = foundLoops();
  // In the overview a search only filters the rows. Those of scalar loops are only there.
  const isForOverview = isAudit && (shown.loop < 0 || best === undefined || reportOf(best)?.verdict === "scalar");
  if ((best === undefined && !isAudit) || (!search.value && shown.loop >= 0)) return;
  const found = isForOverview ? OVERVIEW : opening(best);
  // One search is one step for Back.
  if (isSearching) history.replaceState(null, "", address(found));
  isSearching = true;
  go(found);
});
const BUTTONS = { "zoom-in": "+", "zoom-out": "-", "zoom-reset": "0", fit: "f", "fold-left": "[", "fold-right": "]" };
Object.entries(BUTTONS).forEach(([id, key]) => byId(id).addEventListener("click", KEYS[key]));
window.addEventListener("hashchange", () => show());
window.addEventListener("resize", () => [place, revealPass].forEach((draw) => draw()));
history.scrollRestoration = "manual";
search.value = new URLSearchParams(location.hash.slice(1)).get("filter") ?? "";
if (isAudit) drawOverview();
drawLoops();
history.replaceState(null, "", address(fromAddress()));
show();
