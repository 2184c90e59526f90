"""Usage: mcp_client.py CONFIG MODE. The official Python client, which validates each result against its schema."""

import json
import subprocess
import sys
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters

ENTRY = json.loads(Path(sys.argv[1]).read_text())["mcpServers"]["plugins"]
MODE = sys.argv[2]


def expect(actual, wanted):
    if actual != wanted:
        raise AssertionError(f"wanted {wanted!r}, got {actual!r}")


async def names(client):
    return {tool.name for tool in (await client.list_tools()).tools}


def plugin(action):
    subprocess.run([ENTRY["command"], "plugin", action, "word-count"], check=True)


async def main():
    async with Client(StdioServerParameters(**ENTRY), mode=MODE, read_timeout_seconds=120) as client:
        expect(client.protocol_version, {"legacy": "2025-11-25", "auto": "2026-07-28"}[MODE])
        wanted = {"probe_echo", "sdk-plugin_echo", "word-count_count"}
        expect(await names(client) & (wanted | {"sdk-plugin_undeclared"}), wanted)

        result = await client.call_tool("probe_echo", {"text": "olá"})
        expect(result.structured_content, {"text": "olá", "count": None})
        expect((await client.call_tool("probe_length", {"input": "x" * 1_000_000})).content[0].text, "1000000")
        result = await client.call_tool("sdk-plugin_echo", {"text": "olá"})
        expect((result.content[0].text, result.structured_content), ("olá", {"result": "olá"}))
        for tool, arguments in [("probe_panic", {"text": "no luck"}), ("sdk-plugin_fail", {"reason": "no luck"})]:
            result = await client.call_tool(tool, arguments)
            expect((result.is_error, "no luck" in result.content[0].text), (True, True))

        expect([prompt.name for prompt in (await client.list_prompts()).prompts], ["sdk-plugin_reviewer", "word-count_editor"])
        prompt = await client.get_prompt("sdk-plugin_reviewer", {"topic": "this"})
        expect(prompt.messages[0].content.text, "Review this.")

        with anyio.move_on_after(0.3):
            await client.call_tool("probe_spin", {})
        if MODE == "auto":
            async with client.listen(tools_list_changed=True) as changes:
                await names(client)
                plugin("disable")
                with anyio.fail_after(60):
                    await anext(aiter(changes))
            expect("word-count_count" in await names(client), False)
            plugin("enable")
        expect(json.loads((await client.call_tool("word-count_count", {"text": "a b"})).content[0].text)["words"], 2)


anyio.run(main)
