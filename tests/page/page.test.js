// Drives the review page in headless Chromium, at a laptop's size. VPLANCK names the command, and CHROMIUM the browser.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { chromium } from "playwright-core";

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
const folder = mkdtempSync(join(tmpdir(), "vplanck-"));
const problems = [];
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
  assert.deepEqual(problems, []);
});

/** Writes the page once for each name, and checks the command's exit status. */
async function open(name, words, status, input) {
  const [path, page] = [join(folder, `${name}.html`), await browser.newPage({ viewport: { width: 1366, height: 768 } })];
  const all = words[0] === "audit" ? ["audit", "--html", path, ...words.slice(1)] : ["show", ...words, "-o", path];
  if (!existsSync(path)) assert.equal(spawnSync(process.env.VPLANCK, all, { input }).status, status);
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(String(error)));
  page.on("request", (request) => /^(file|data):/.test(request.url()) || problems.push(request.url()));
  await page.goto(`file://${path}`);
  return page;
}

const log = "../shared/corpus/logs/llvm22-vf4-uf2.log";
const withLog = { skip: !existsSync(log) && !process.env.CI && `needs ${log}` };

async function openLoop(name) {
  const page = await open("long", [log], 0);
  await page.fill("#search", name);
  await page.keyboard.press("Enter");
  return page;
}

const titles = (page, selector) => page.locator(`${selector} > .title`).allTextContents();
const passes = (page) => page.locator("#passes a").allInnerTexts().then((all) => all.map((it) => it.replace(/\s+/g, " ").trim()));
const plan = (banner, ...recipes) => `VPlan for loop in 'f' ${banner}\nVPlan 'p' {\nb:\n${recipes.join("\n")}\nNo successors\n}\n`;
const [first, second] = ["  EMIT vp<%1> = not ir<%c>", "  EMIT vp<%2> = not vp<%1>"];

/** Whether it lies in the graph's window from side to side, and from top to bottom. */
async function inView(page, locator) {
  const [box, frame] = [await locator.boundingBox(), await page.locator("#canvas").boundingBox()];
  return [box.x >= frame.x && box.x + box.width <= frame.x + frame.width, box.y >= frame.y && box.y + box.height <= frame.y + frame.height];
}

test("it opens at the first broken pass, steps by keyboard, and lights what is pointed at", async () => {
  const page = await open("main", ["fixtures/llvm-main.log"], 1);
  assert.match(await page.textContent("[aria-current=step]"), /replicateByVF.*first broken/);
  assert.deepEqual(await inView(page, page.locator("text.message").first()), [true, true]);
  assert.doesNotMatch(await page.innerText("body"), /`/);
  await page.click("#notes button >> nth=1");
  assert.deepEqual(await titles(page, "g.on-path"), ["vector.ph", "vector.body", "pred.load.continue", "pred.load.if"]);

  await page.keyboard.press("k");
  assert.match(await page.textContent("#heading"), /simplifyRecipes/);
  assert.ok((await page.locator("#diff .added").count()) > 0 && (await page.locator("rect.changed").count()) > 0);
  assert.ok((await page.locator("#diff .hunk").allTextContents()).includes("@@ vector.body"));
  await page.keyboard.press("ArrowLeft");
  await page.hover("tspan.definition:text-is('ir<%at>')");
  assert.equal(await page.locator("tspan.lit").count(), 3);
  await page.hover("text.title:has-text('cut')");
  assert.deepEqual(await titles(page, "g.lit"), ["ir-bb<entry>", "head", "cut"]);
});

test("names stay text", async () => {
  const page = await open("names", ["-"], 0, plan("after <i>", `  WIDEN ir<%"</script><b>"> = load ir<%p>`).replace("'f'", "'<i>`<b>`'"));
  assert.equal(await page.locator("b, i").count(), 0);
  assert.match(await page.textContent("#drawing"), /<\/script><b>/);
});

test("a plan that cannot be read is a step, and the next pass is not blamed", async () => {
  const text = plan("after one", first, second) + plan("after two", "LV: stray", second, first) + plan("after three", second, first);
  const page = await open("stray", ["-"], 1, text);
  assert.deepEqual(await passes(page), ["one", "⚠ two skipped", "✕ three broken here or before"]);
  assert.match(await page.innerText("#notes"), /whose plan is missing/);
  await page.keyboard.press("k");
  assert.match(await page.innerText("#missing"), /skipped, at line \d+[^]*incomplete/);

  const invalid = await open("invalid", ["-"], 1, "define i32 @bad() {\n  ret i32 %nowhere\n}\n");
  assert.match(await invalid.innerText("#loops"), /✕ bad[^]*invalid function/);
  assert.match(await invalid.innerText("#missing"), /%nowhere/);
});

test("with `before` banners, a change stands beside the pass that made it", async () => {
  const text = plan("before idle", first, second) + plan("before breaker", first, second) + plan("before last", second, first);
  assert.deepEqual(await passes(await open("before", ["-"], 1, text)), ["first plan", "idle no change", "✕ breaker first broken"]);
});

test("Back gives the earlier step and pick, and a reload brings the pick into view", withLog, async () => {
  const page = await openLoop("nested_if");
  await page.click("#passes a >> nth=-2");
  const low = page.locator("tspan.definition").last();
  await low.click();
  const picked = page.url();
  await page.keyboard.press("j");
  await page.goBack();
  assert.deepEqual([page.url(), await low.getAttribute("class")], [picked, "definition lit"]);
  await page.reload();
  assert.deepEqual(await inView(page, low), [true, true]);
  assert.ok((await page.evaluate("canvas.scrollTop")) > 0);
});

test("`f` shows the whole plan, the view zooms and pans, and the panes fold away", withLog, async () => {
  const page = await openLoop("nested_if");
  await page.click("#passes a >> nth=-1");
  await page.keyboard.press("f");
  assert.deepEqual(await inView(page, page.locator("#graph")), [true, true]);
  await page.keyboard.press("0");
  await page.keyboard.press("+");
  assert.equal(await page.textContent("#zoom-reset"), "125%");
  const top = await page.evaluate("canvas.scrollTop");
  await page.mouse.move(600, 500);
  await page.mouse.down();
  await page.mouse.move(600, 400, { steps: 3 });
  await page.mouse.up();
  assert.deepEqual([await page.evaluate("canvas.scrollTop"), page.url().includes("pick")], [top + 100, false]);
  await page.keyboard.press("[");
  await page.click("#fold-right");
  assert.equal((await page.locator("#canvas").boundingBox()).width, 1366);
});

test("a phi's operand stays lit while the graph scrolls, and its list jumps to each place", async () => {
  const page = await open("main", ["fixtures/llvm-main.log"], 1);
  await page.click("#passes a >> nth=0");
  await page.click("tspan.use:text-is('ir<%i.next>') >> nth=0");
  await page.mouse.wheel(0, 120);
  await page.hover("text.title:has-text('cut')");
  assert.deepEqual([await titles(page, "g.lit"), await page.locator(".edge.lit").count()], [["latch"], 1]);
  assert.deepEqual(await page.locator("#picked h3").allTextContents(), ["Definition", "Uses", "Incoming blocks"]);
  await page.click("#picked button >> nth=-1");
  assert.deepEqual([await page.textContent(":focus"), await inView(page, page.locator(":focus"))], ["latch", [true, true]]);
});

test("`/` and a name find that loop", withLog, async () => {
  const page = await open("long", [log], 0);
  await page.focus("#loops a");
  await page.keyboard.type("/find_first");
  assert.match(await page.textContent("#loops [aria-current]"), /^find_first.*VF 4/);
  assert.equal(await page.inputValue("#search"), "find_first");
});

test("from pass to pass the loop stays in view, and where it was scrolled to", withLog, async () => {
  const page = await openLoop("sum_if");
  const body = page.locator("g:has(> .title:has-text('vector.body'))");
  for (let left = (await passes(page)).length - 1; left > 0; left--) {
    await page.keyboard.press("j");
    assert.deepEqual([(await inView(page, body))[0], await inView(page, body.locator(".title"))], [true, [true, true]]);
  }
  await page.evaluate("canvas.scrollBy(0, 150)");
  const { y } = await body.boundingBox();
  await page.keyboard.press("k");
  assert.ok(Math.abs((await body.boundingBox()).y - y) < 2);
});

test("a loop that stopped early, or has only warnings, has a mark and its reason", async () => {
  const ir = "declare void @g()\ndefine void @f(i1 %c) {\nentry:\n br label %loop\nloop:\n call void @g()\n br i1 %c, label %loop, label %exit\nexit:\n ret void\n}";
  const page = await open("stopped", ["-"], 0, ir);
  assert.match(await page.innerText("#loops"), /■ f[^]*stopped: the call to @g may have effects/);
  assert.deepEqual((await passes(page)).at(-1), "regions stopped here");
  const warned = await open("warned", ["-"], 0, plan("after one", "  NOVEL vp<%1> = thing ir<%c>"));
  assert.match(await warned.innerText("#loops"), /⚠ f[^]*unknown-recipe/);
  assert.deepEqual(await passes(warned), ["⚠ one warning"]);
});

test("the keyboard alone reaches blocks and values", async () => {
  const page = await open("keys", ["-"], 0, plan("after one", first, second));
  await page.focus("#canvas");
  const reached = [];
  while (reached.length < 4) {
    await page.keyboard.press("Tab");
    reached.push(await page.textContent(":focus"));
  }
  assert.deepEqual(reached, ["b", "vp<%1>", "ir<%c>", "vp<%2>"]);
  await page.keyboard.press("Enter");
  assert.match(await page.innerText("#picked"), /Definition\s+b: EMIT vp<%2>/);
});

// Only a fixed release is sure to keep a fault.
const withFaultsOf = (tool, release) => ({ skip: !String(spawnSync(tool, ["--version"]).stdout).includes(release) && `needs ${tool} of ${release}` });
const withClang = withFaultsOf("clang-22", "22.1.8");
const stamp = readFileSync("fixtures/stamp.log", "utf8");

/** A log of version 1 counts no lines, so it can be edited and joined. */
const editable = (log) => log.replace("version 3", "version 1").replace(/^@@ \{"end".*\n/m, "");

test("a loop's plans are kept apart, and it opens at the one that LLVM took", async () => {
  const page = await open("stamp", ["fixtures/stamp.log"], 0);
  assert.match(await page.innerText("#loops"), /^✕ stamp[^]*different\s+VF 8, UF 2$/);
  assert.equal((await passes(page)).filter((it) => /unrollByUF/.test(it)).length, 1);
  const [row, list] = [await page.locator("[aria-current=step]").boundingBox(), await page.locator("#passes").boundingBox()];
  assert.ok(row.y >= list.y && row.y + row.height <= list.y + list.height);
  assert.deepEqual(await page.locator("#plans a").allInnerTexts(), ["[scalar plan, not taken]", "[epilogue, VF 4]"]);
  await page.click("#plans a >> nth=1");
  assert.match(await page.innerText("#notes"), /This plan: epilogue[^]*The epilogue's first plan/);
});

test("loops of one name in two units are two loops", async () => {
  const unfinished = editable(stamp).slice(0, editable(stamp).indexOf("VPlan for loop in 'stamp' after VPlanTransforms::unrollByUF"));
  const page = await open("twice", ["-"], 0, unfinished + editable(stamp).replace(/^.*\n/, ""));
  assert.deepEqual([await page.locator("#loops a").count(), await page.locator("#plans a").count()], [2, 1]);
});

test("an invalid loop has its mark, and so has its recipe", async () => {
  const page = await open("ill-typed", ["-"], 1, stamp.replaceAll("icmp eq vp<%6>, ir<0>", "icmp eq vp<%6>, ir<%count>"));
  await page.locator("#passes a.broken").last().click();
  await page.locator("#passes a.broken >> nth=2").click();
  assert.match(await page.innerText("#loops"), /✕ stamp/);
  assert.match(await page.textContent("#drawing"), /type-mismatch/);
});

test("a loop on which the compiler crashed is marked, and its row leads to its last plan", async () => {
  const log = editable(stamp).replace('"crash":null', '"crash":"signal: 11"').replace(/^@@ \{"after".*\n(\|.*\n)*/m, "").replace(/^@@ \{"loop".*\n/m, "");
  const page = await open("crashed", ["-"], 0, log.slice(0, log.indexOf("VPlan for loop in 'stamp' after VPlanTransforms::unrollByUF")));
  assert.match(await page.innerText("#loops"), /✕ stamp[^]*crash/);
  assert.match(await page.textContent("[aria-current=step]"), /last before the crash/);
  const opened = page.url();
  await page.click("#to-overview");
  await page.click("#overview td a");
  assert.equal(page.url(), opened);
});

test("the first wrong loop opens though no pass is blamed, and says why none is", async () => {
  const unrunnable = editable(stamp).replaceAll("'stamp'", "'first'").replaceAll('"stamp"', '"first"').replaceAll("@stamp", "@first").replaceAll("= icmp eq ir", "= novel ir").replaceAll("= icmp eq vp", "= novel vp");
  const page = await open("unblamed", ["-"], 0, unrunnable + editable(stamp).replace(/^.*\n/, ""));
  assert.match(await page.title(), /^first/);
  assert.match(await page.innerText("#notes"), /No pass can be named: its plans could not be run/);
});

test("a page has the proofs, the true files and the whole of each loop, and its overview keeps its filter", withClang, async () => {
  const body = Array.from({ length: 90 }, (_, line) => `    // ${line}\n`).join("\n");
  mkdirSync(join(folder, "system"));
  writeFileSync(join(folder, "system", "library.h"), `static void add(int *a, long n) {\n  for (long i = 0; i < n; i++) {\n${body}    a[i]++;\n  }\n}\n`);
  writeFileSync(join(folder, "user.c"), "#include <library.h>\nvoid first(int *a, long n) { add(a, n); }\nvoid second(int *a, long n) { add(a, n); }\n");
  const command = ["--", "clang-22", "-O2", "-isystem", join(folder, "system"), "-c", join(folder, "user.c")];
  const unsaved = await open("unsaved", ["audit", ...command], 0);
  await unsaved.click("#loops a");
  assert.doesNotMatch(await unsaved.innerText("body"), /line \d/i);
  spawnSync(process.env.VPLANCK, ["audit", "--save", join(folder, "user.log"), ...command]);
  const page = await open("saved", [join(folder, "user.log")], 0);
  assert.match(await page.innerText("#loops"), /first[^]*proved[^]*second[^]*proved/);
  assert.match(await page.innerText("#overview"), /user.c:2[^]*Inlined there from \S*library.h:[^]*the loop goes on/);
  await page.setViewportSize({ width: 1000, height: 400 });
  await page.keyboard.press("End");
  await page.waitForFunction("document.getElementById('overview').scrollTop > 0");
  await page.keyboard.type("/second");
  await page.reload();
  assert.deepEqual([new URL(page.url()).hash, await page.locator("#overview td.verdict").count()], ["#overview&filter=second", 1]);
});

test("a failed compile says so, and an audit that finds nothing replaces the old page", withClang, async () => {
  writeFileSync(join(folder, "broken.c"), "int f( {");
  writeFileSync(join(folder, "plain.c"), "int f(void) { return 1; }");
  const page = await open("failed", ["audit", "--", "clang-22", "-O2", "-c", join(folder, "broken.c")], 2);
  assert.match(await page.innerText("#overview"), /^Nothing was checked[^]*broken.c was not wholly audited: the compiler failed/);
  spawnSync(process.env.VPLANCK, ["audit", "--html", join(folder, "failed.html"), "--", "clang-22", "-O2", "-c", join(folder, "plain.c")]);
  await page.reload();
  assert.match(await page.innerText("#overview"), /^Nothing to check/);
});

test("an audit opens at the guilty recipe, and has an overview", withClang, async () => {
  const page = await open("audit", ["audit", "--", "clang-22", "-O2", "-c", "fixtures/salt.c"], 1);
  assert.match(await page.textContent("[aria-current=step]"), /first wrong/);
  assert.deepEqual(await inView(page, page.locator("rect.guilty").first()), [true, true]);
  assert.match(await page.innerText("#notes"), /3 \| for \(unsigned at[^]*out of bounds[^]*LLVM: vectorized loop/);
  await page.click("#to-overview");
  assert.match(await page.innerText("#overview"), /1 different[^]*fixtures\/salt.c:3/);
});

test("an audit of several files leads to the fault, and says what it claims", withClang, async () => {
  const entry = (compiler, file) => ({ directory: process.cwd(), file, arguments: [compiler, "-O2", "-g", "-c", file] });
  const database = [entry("clang-22", "tests/real/everyday.c"), entry("clang-22", "docs/findings/last-index-wraps.ll"), entry("clang-22", "fixtures/salt.c"), entry("gcc", "fixtures/stamp.c")];
  writeFileSync(join(folder, "compile_commands.json"), JSON.stringify(database));
  const page = await open("project", ["audit", "--compile-commands", folder], 1);
  assert.match(await page.innerText("#notes"), /The recipes that compute the loop's results are lit/);
  assert.ok((await page.locator("rect.guilty").count()) > 0);

  await page.fill("#search", "salt");
  assert.equal(await page.locator("#loops a").count(), 1);
  assert.match(await page.textContent("[aria-current=step]"), /building the plan.*first wrong/);
  assert.match(await page.title(), /^salt/);
  assert.doesNotMatch(await page.textContent("#drawing"), /!dbg \S*salt/);

  await page.click("#loops a");
  const step = await page.textContent("[aria-current=step]");
  await page.keyboard.press("j");
  assert.notEqual(await page.textContent("[aria-current=step]"), step);

  await page.fill("#search", "scalar");
  assert.match(await page.innerText("#overview"), /is testing[^]*stamp.c was not wholly audited[^]*LLVM: /);
  assert.deepEqual([...new Set(await page.locator("#overview td.verdict").allInnerTexts())], ["scalar"]);
  await page.fill("#search", "equivalent");
  assert.match(await page.textContent("#overview"), /Assumes that/);
});

test("a link keeps the use that was picked, and zooming keeps it in view", withLog, async () => {
  const page = await openLoop("sum_if");
  await page.keyboard.press("f");
  const use = page.locator("tspan.use").last();
  const pick = await use.getAttribute("data-pick");
  await use.dispatchEvent("click");
  for (const _ of Array(8)) await page.keyboard.press("+");
  assert.deepEqual(await inView(page, use), [true, true]);
  await page.reload();
  assert.ok(page.url().endsWith(pick));
  assert.deepEqual([await page.locator(".mark.picked").count(), await inView(page, use)], [1, [true, true]]);
});

test("a long log stays small, and every loop draws", withLog, async () => {
  const page = await open("long", [log], 0);
  const size = statSync(join(folder, "long.html")).size;
  console.log(`${size} bytes, loaded in ${await page.evaluate(() => performance.getEntriesByType("navigation")[0].duration)} ms`);
  const names = await page.locator("#loops a").allInnerTexts();
  assert.ok(size < 10e6 && names.length >= 34 && new Set(names).size === names.length);
  for (const _ of names) {
    assert.ok((await page.locator("g.block").count()) > 0);
    await page.keyboard.press("n");
  }
});
