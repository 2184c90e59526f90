// A process plugin, since only those have prompts and results other than text.
// The server puts the plugin's name in front, which gives the suite's `test_…` names.

import { createInterface } from "node:readline";

const text = (text) => ({ type: "text", text });
const image = { type: "image", mimeType: "image/png", data: "AAAA" };
const resource = (uri) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text: "A resource" } });

const tools = {
  simple_text: { content: [text("Some text")] },
  image_content: { content: [image] },
  audio_content: { content: [{ type: "audio", mimeType: "audio/wav", data: "AAAA" }] },
  embedded_resource: { content: [resource("test://a")] },
  multiple_content_types: { content: [text("Three kinds"), image, resource("test://b")] },
  error_handling: { content: [text("It always fails")], isError: true },
};
const prompts = {
  simple_prompt: () => text("A prompt"),
  prompt_with_arguments: ({ arg1, arg2 }) => text(`${arg1} and ${arg2}`),
  prompt_with_embedded_resource: ({ resourceUri }) => resource(resourceUri),
  prompt_with_image: () => image,
};
const list = (all, rest) => Object.keys(all).map((name) => ({ name, description: name.replaceAll("_", " "), ...rest }));

const methods = {
  initialize: () => ({
    protocolVersion: "2025-06-18",
    capabilities: { tools: {}, prompts: {} },
    serverInfo: { name: "test", version: "1.0.0" },
  }),
  "tools/list": () => ({ tools: list(tools, { inputSchema: { type: "object" } }) }),
  "tools/call": ({ name }) => tools[name],
  "prompts/list": () => ({ prompts: list(prompts) }),
  "prompts/get": (params) => ({ messages: [{ role: "user", content: prompts[params.name](params.arguments) }] }),
};

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const answer = methods[method] ? { result: methods[method](params) } : { error: { code: -32601, message: method } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
}
