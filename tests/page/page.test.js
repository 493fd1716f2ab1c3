// Drives the review page in headless Chromium. VPLANCK names the command, and CHROMIUM the browser.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, statSync } from "node:fs";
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

async function open(name, file, input) {
  const [path, page] = [join(folder, `${name}.html`), await browser.newPage({ viewport: { width: 1500, height: 1400 } })];
  spawnSync(process.env.VPLANCK, ["show", file, "-o", path], { input });
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(String(error)));
  page.on("request", (request) => /^(file|data):/.test(request.url()) || problems.push(request.url()));
  await page.goto(`file://${path}`);
  return { page, path };
}

const titles = (page, selector) => page.locator(`${selector} > .title`).allTextContents();

test("it opens at the first broken pass, steps by keyboard, and lights what is pointed at", async () => {
  const { page } = await open("main", "fixtures/llvm-main.log");
  assert.match(await page.textContent("[aria-current]"), /replicateByVF.*first broken/);
  await page.click("#notes button >> nth=1");
  assert.deepEqual(await titles(page, "g.on-path"), ["vector.ph", "vector.body", "pred.load.continue", "pred.load.if"]);

  await page.keyboard.press("k");
  assert.match(await page.textContent("#heading"), /simplifyRecipes/);
  assert.ok((await page.locator("#diff .added").count()) > 0);
  await page.keyboard.press("ArrowLeft");
  await page.hover("tspan.definition:text-is('ir<%at>')");
  assert.equal(await page.locator("tspan.lit").count(), 3);
  await page.hover("text.title:has-text('cut')");
  assert.deepEqual(await titles(page, "g.lit"), ["ir-bb<entry>", "head", "cut"]);

  await page.click("tspan.use:text-is('ir<%i.next>') >> nth=0");
  await page.mouse.move(0, 0);
  await page.reload();
  assert.deepEqual([await titles(page, "g.lit"), await page.locator(".edge.lit").count()], [["latch"], 1]);
});

test("names stay text, and a pass that changed nothing is dimmed", async () => {
  const plan = `VPlan 'p' {\nb:\n  WIDEN ir<%"</script><b>"> = load ir<%p>\nNo successors\n}\n`;
  const { page } = await open("names", "-", `VPlan for loop in '<i>' after one\n${plan}VPlan for loop in '<i>' after two\n${plan}`);
  assert.equal(await page.locator("b, i").count(), 0);
  assert.match(await page.textContent("#drawing"), /<\/script><b>/);
  assert.match(await page.textContent("#passes .idle"), /after two/);
});

const log = "../shared/corpus/logs/llvm22-sve-lane-mask.log";
test("a long log stays small, and every loop draws", { skip: !existsSync(log) && !process.env.CI && `needs ${log}` }, async () => {
  const { page, path } = await open("long", log);
  console.log(`${statSync(path).size} bytes, loaded in ${await page.evaluate(() => performance.getEntriesByType("navigation")[0].duration)} ms`);
  assert.ok(statSync(path).size < 10e6);
  for (let loop = await page.locator("option").count(); loop > 0; loop--) {
    assert.ok((await page.locator("g.block").count()) > 0);
    await page.keyboard.press("n");
  }
});
