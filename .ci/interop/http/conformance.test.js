// The official MCP conformance suite, against /mcp.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync, readdirSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { TOKEN, World, here, work } from "./served.js";

/** The suite's other scenarios need resources, logging, progress, sampling, elicitation or sessions. */
const OFFERED = `server-initialize ping dns-rebinding-protection
  tools-list tools-call-simple-text tools-call-image tools-call-audio tools-call-embedded-resource
  tools-call-mixed-content tools-call-error
  prompts-list prompts-get-simple prompts-get-with-args prompts-get-embedded-resource prompts-get-with-image`.split(/\s+/);

const world = new World();
let relay;

before(async () => {
  const { port } = await world.serve(join(here, "plugin"), "--trust");
  // The suite cannot send a token. This adds it, and passes Host and Origin on as they are.
  relay = createServer((incoming, outgoing) => {
    const headers = { ...incoming.headers, authorization: `Bearer ${TOKEN}` };
    const onward = request({ host: "127.0.0.1", port, path: incoming.url, method: incoming.method, headers }, (reply) => {
      reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers));
    });
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
  });
  await new Promise((resolve) => relay.listen(0, "127.0.0.1", resolve));

  // One run of every scenario is far quicker than a run for each. Its exit code counts the others too.
  const suite = join(work, "node_modules/@modelcontextprotocol/conformance/dist/index.js");
  const args = [suite, "server", "--url", `http://127.0.0.1:${relay.address().port}/mcp`, "--output-dir", "results"];
  await new Promise((resolve) => execFile(process.execPath, args, { cwd: world.root, timeout: 300_000 }, resolve));
});

after(async () => {
  relay?.close();
  await world.end();
});

for (const scenario of OFFERED) {
  test(`conformance: ${scenario}`, () => {
    const results = join(world.root, "results");
    const folder = readdirSync(results).find((name) => new RegExp(`^server-${scenario}-\\d`).test(name));
    assert.ok(folder, "the suite did not run it");
    const checks = JSON.parse(readFileSync(join(results, folder, "checks.json")));
    assert.notEqual(checks.length, 0);
    assert.deepEqual(checks.filter(({ status }) => status !== "SUCCESS"), []);
  });
}
