// Usage: mcp-client.mjs CONFIG. The official TypeScript client, which validates each result against its schema.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";

const entry = JSON.parse(readFileSync(process.argv[2], "utf8")).mcpServers.plugins;
const client = new Client({ name: "interop", version: "1.0.0" });
// A line that is not protocol arrives here, and an unknown format in a schema is a warning.
const complaints = [];
client.onerror = console.warn = (complaint) => complaints.push(complaint);
await client.connect(new StdioClientTransport(entry));

const names = async () => (await client.listTools()).tools.map((tool) => tool.name);
const call = (name, input, options) => client.callTool({ name, arguments: input }, undefined, options);

assert.ok((await names()).includes("probe_echo"));
assert.deepEqual((await call("probe_echo", { text: "olá" })).structuredContent, { text: "olá", count: null });
assert.deepEqual((await call("sdk-plugin_echo", { text: "olá" })).structuredContent, { result: "olá" });
assert.equal((await call("probe_chatter", { text: "stray" })).content[0].text, "true");
assert.equal((await call("probe_echo", { text: 5 })).isError, true);
await assert.rejects(call("sdk-plugin_undeclared", {}), { code: -32602 });
await assert.rejects(call("probe_spin", {}, { signal: AbortSignal.timeout(300) }));

const prompt = await client.getPrompt({ name: "sdk-plugin_reviewer", arguments: { topic: "this" } });
assert.equal(prompt.messages[0].content.text, "Review this.");

const plugin = (action) => execFileSync(entry.command, ["plugin", action, "probe"]);
await new Promise((resolve, reject) => {
  client.setNotificationHandler(ToolListChangedNotificationSchema, resolve);
  setTimeout(reject, 60_000, new Error("no notice of the change")).unref();
  plugin("disable");
});
assert.ok(!(await names()).includes("probe_echo"));
plugin("enable");

await client.close();
assert.deepEqual(complaints, []);
