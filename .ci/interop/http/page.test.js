// The page, in a real browser. Screenshots are left in the packages' folder.

import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { launch } from "./browser.js";
import { TOKEN, World, here, work } from "./served.js";

const MARKUP = "<img src=x onerror=alert(1)><b>bold</b>";
const world = new World();
let browser, link;

/** A copy of the probe's module under another manifest. */
function install(name, description, rest = "") {
  world.write(`${name}/plugin.toml`, `[plugin]\nname = "${name}"\nversion = "1.0.0"\ndescription = "${description}"\n${rest}`);
  cpSync(join(world.root, "probe/probe.wasm"), join(world.root, name, `${name}.wasm`));
  world.run("plugin", "install", `./${name}`, "--yes");
}

before(async () => {
  world.build(join(here, "../../../cargo-garraia/tests/fixtures/probe"), "probe");
  install("fetcher", MARKUP, '[permissions]\nnetwork = ["api.example.com"]');
  world.write("home/plugins/mangled/plugin.toml", MARKUP);
  link = await world.serve("./probe");
  browser = await launch();
});

after(async () => {
  await browser?.close();
  await world.end();
});

/** A test with a new tab, which fails on any script error or request to another server. */
function pageTest(name, steps, { colorScheme, url = () => link.href } = {}) {
  test(`page: ${name}`, async () => {
    const permissions = ["clipboard-read", "clipboard-write"];
    const context = await browser.newContext({ colorScheme, permissions, viewport: { width: 1100, height: 760 } });
    const [page, faults] = [await context.newPage(), []];
    page.setDefaultTimeout(90_000);
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
    page.on("request", (request) => request.url().startsWith(`${link.origin}/`) || faults.push(request.url()));
    try {
      await page.goto(url());
      await steps(page);
    } finally {
      await context.close();
    }
    assert.deepEqual(faults, []);
  });
}

const field = (page, name) => page.getByLabel(new RegExp(`^${name}( optional)?$`));
const output = async (page) => JSON.parse(await page.textContent("#output"));

/** `input` is the fields' texts, or raw JSON. Gives the outcome. */
async function run(page, tool, input) {
  await page.selectOption("#tool", tool);
  if (typeof input === "string") {
    await page.check("#raw");
    await page.fill("#json", input);
  } else {
    for (const [name, text] of Object.entries(input)) await field(page, name).fill(text);
  }
  await page.click("#run");
  return page.textContent("#outcome");
}

pageTest("the link logs in, and its token leaves the address", async (page) => {
  await page.getByRole("heading", { name: "probe 1.0.0" }).waitFor();
  assert.equal(page.url(), `${link.origin}/`);
  await page.reload();
  await page.getByRole("heading", { name: "probe 1.0.0" }).waitFor();
  assert.deepEqual(await page.locator("#plugins .name").allTextContents(), ["fetcher 1.0.0", "mangled ", "probe 1.0.0"]);
  assert.match(await page.textContent("#plugins > li"), /may send requests to api\.example\.com/);
});

pageTest("without the link it asks for the token", async (page) => {
  await page.getByLabel("Token").fill("wrong");
  await page.keyboard.press("Enter");
  await page.getByText("does not know this token").waitFor();
  await page.screenshot({ path: join(work, "login.png") });
  await page.getByLabel("Token").fill(TOKEN);
  await page.keyboard.press("Enter");
  await page.locator("#pick-probe").waitFor();
  await page.locator("#problem").waitFor({ state: "hidden" });
}, { url: () => link.origin });

pageTest("the switch and the commands follow each other", async (page) => {
  await page.click("#pick-fetcher");
  await page.getByRole("switch", { name: "fetcher is enabled" }).click();
  await page.getByText("(disabled)").waitFor();
  assert.match(world.run("plugin", "list"), /fetcher.*disabled/);
  world.run("plugin", "enable", "fetcher");
  await page.getByRole("switch", { name: "fetcher is enabled", checked: true }).waitFor();
});

pageTest("a form is made from the schema, and shares its values with raw JSON", async (page) => {
  assert.equal(await run(page, "echo", { text: "olá", count: "3" }), "ok");
  assert.deepEqual(await output(page), { text: "olá", count: 3 });
  assert.match(await page.textContent("#fields"), /Any text\./);
  assert.match(await page.textContent("#result .hint"), /^[\d.]+ [µm]s · [\d.]+ MiB$/);

  await page.check("#raw");
  assert.deepEqual(JSON.parse(await page.inputValue("#json")), { text: "olá", count: 3 });
  await page.fill("#json", "{");
  await page.click("#run");
  await page.getByText("The input is not JSON").waitFor();
  await page.fill("#json", '{"text": "raw"}');
  await page.uncheck("#raw");
  assert.deepEqual([await field(page, "text").inputValue(), await field(page, "count").inputValue()], ["raw", ""]);

  await page.selectOption("#tool", "length");
  assert.deepEqual([await page.inputValue("#json"), await page.textContent("#json-about")], ['""', "Input as JSON: string"]);
  assert.equal(await run(page, "length", '"four"'), "ok");
  assert.equal(await output(page), 4);
  assert.equal(await run(page, "echo", '{"text": 5}'), "failed");
  assert.match(await page.textContent("#error"), /text/);
});

pageTest("choices, lists and nested objects get fields of their own", async (page) => {
  const object = (properties, required) => ({ type: "object", properties, required });
  const input_schema = object({
    mode: { oneOf: [{ const: "fast" }, { enum: ["slow", "exact"] }] },
    loud: { type: ["boolean", "null"] },
    tags: { type: "array" },
    place: object({ city: { type: "string" }, height: { type: "number" } }, ["city"]),
    constructor: { type: "string" },
  }, ["mode", "place"]);
  await page.route("**/api/plugins/probe", async (route) => {
    const details = await (await route.fetch()).json();
    await route.fulfill({ json: { ...details, tools: [{ name: "echo", input_schema }] } });
  });
  await page.reload();
  await field(page, "mode").selectOption("exact");
  await field(page, "loud").selectOption("true");
  await field(page, "tags").fill('["a"]');
  await page.getByRole("group", { name: "place" }).getByLabel("city").fill("Recife");
  for (const _ of ["as typed", "after a way back to the form"]) {
    await page.check("#raw");
    assert.deepEqual(JSON.parse(await page.inputValue("#json")), { mode: "exact", loud: true, tags: ["a"], place: { city: "Recife" } });
    await page.uncheck("#raw");
  }
  await page.unrouteAll({ behavior: "wait" });
});

pageTest("an upgrade keeps what was typed", async (page) => {
  await page.click("#pick-fetcher");
  await page.getByRole("heading", { name: "fetcher 1.0.0" }).waitFor();
  await page.selectOption("#tool", "fail");
  await field(page, "text").fill("kept");
  install("fetcher", `${MARKUP} anew`);
  await page.getByText("anew").waitFor();
  assert.deepEqual([await page.inputValue("#tool"), await field(page, "text").inputValue()], ["fail", "kept"]);
});

pageTest("logs, messages and everything else from a plugin are shown as text", async (page) => {
  const shows = async (id, text) => {
    assert.ok((await page.textContent(id)).includes(text), `${id} has: ${await page.textContent(id)}`);
    assert.equal(await page.locator("img, b").count(), 0);
  };
  await run(page, "chatter", { text: MARKUP, n: "1" });
  await shows("#logs", `[info] ${MARKUP} {"round":0}\n[warn] ${MARKUP}`);
  await shows("#stderr", MARKUP);
  await run(page, "send", { key: "room", text: MARKUP });
  await shows("#messages", `to room: ${MARKUP}`);
  await run(page, "echo", { text: MARKUP });
  await shows("#output", MARKUP);
  await run(page, "read_start", { path: "data/a.txt", n: "1" });
  await shows("#denials", "filesystem_read_paths");
  assert.equal(await run(page, "panic", { text: MARKUP }), "panic");
  await shows("#error", MARKUP);
  await page.screenshot({ path: join(work, "panic.png"), fullPage: true });
  for (const [name, id] of [["fetcher", "#about"], ["mangled", "#fault"]]) {
    await page.click(`#pick-${name}`);
    await page.getByRole("heading", { name }).waitFor();
    await shows(id, MARKUP);
  }
  await page.screenshot({ path: join(work, "broken.png") });
});

pageTest("a copied test case passes", async (page) => {
  const calls = [
    ["echo", { text: 'quotes " \\ \n\t é 😀 \x7f' }],
    ["echo", '{"text": "a\\r\\n", "count": 1}'],
    ["set", '{"key": "k", "n": 18446744073709551615, "value": {"a b": [null, 1.50, 1e3, {}], "c": {"$json": 1}}}'],
    ["fail", { text: "no" }],
    ["panic", { text: "oops" }],
    ["hog", { n: "100" }],
  ];
  const cases = [];
  for (const [tool, input] of calls) {
    await run(page, tool, input);
    await page.click("#copy");
    await page.getByText("Test case, copied").waitFor();
    cases.push(await page.evaluate(() => navigator.clipboard.readText()));
  }
  assert.match(cases[1], /^expect\.output = \{ text = "a\\r\\n", count = 1 \}$/m);
  assert.match(cases[2], /18446744073709551615/);
  world.write("probe/tests/copied.toml", cases.join("\n"));
  world.run("test", "./probe");
  world.write("probe/tests/copied.toml", cases[1].replace("count = 1", "count = 2"));
  assert.throws(() => world.run("test", "./probe"), { status: 1 });
});

pageTest("it works by keyboard alone", async (page) => {
  const press = async (key, focused) => {
    await page.keyboard.press(key);
    assert.match(await page.evaluate(() => document.activeElement.id), new RegExp(`^${focused}`));
  };
  await page.locator("#run").waitFor();
  await press("Tab", "pick-fetcher");
  await press("Enter", "pick-fetcher");
  await page.getByRole("heading", { name: "fetcher" }).waitFor();
  await press("Tab", "toggle-fetcher");
  for (const state of ["visible", "hidden"]) {
    await press("Space", "toggle-fetcher");
    await page.getByText("(disabled)").waitFor({ state });
  }
  for (const id of ["pick-mangled", "pick-probe", "tool", "raw", "field-"]) await press("Tab", id);
  await page.keyboard.type("typed");
  await press("Control+Enter", "field-");
  assert.deepEqual(await output(page), { text: "typed", count: null });
  for (const id of ["field-", "run", "copy"]) await press("Tab", id);
  await press("Enter", "copy");
  assert.match(await page.textContent("#case"), /input = \{ text = "typed" \}/);
});

for (const colorScheme of ["light", "dark"]) {
  pageTest(`it follows the ${colorScheme} theme, and fits a phone`, async (page) => {
    await run(page, "echo", { text: "Hello" });
    const [ink, paper] = await page.evaluate(() => {
      const { color, backgroundColor } = getComputedStyle(document.body);
      return [color, backgroundColor].map((rgb) => Number(rgb.match(/\d+/g)[1]));
    });
    assert.ok((colorScheme === "light" ? paper - ink : ink - paper) > 180, `${ink} on ${paper}`);
    await page.screenshot({ path: join(work, `${colorScheme}.png`) });
    await page.setViewportSize({ width: 360, height: 700 });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  }, { colorScheme });
}
