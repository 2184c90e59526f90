"""A GAIA process plugin: MCP over stdio, on the standard library alone.

To add a tool, write its function, describe it in TOOLS, and list it in plugin.json.
"""

import json
import sys


def greet(name):
    if not isinstance(name, str):
        raise ValueError("`name` must be a string")
    if not name.strip():
        raise ValueError("`name` is empty")
    return {"greeting": f"Hello, {name.strip()}!"}


TOOLS = {
    greet: {
        "description": "Greets someone by name.",
        "inputSchema": {
            "type": "object",
            "properties": {"name": {"type": "string", "description": "Who to greet."}},
            "required": ["name"],
        },
    },
}


def call(params):
    try:
        tool = next((tool for tool in TOOLS if tool.__name__ == params["name"]), None)
        if tool is None:
            raise ValueError(f"there is no tool `{params['name']}` in TOOLS")
        text, failed = json.dumps(tool(**params.get("arguments") or {}), ensure_ascii=False), False
    except Exception as error:  # The caller can act on a tool's error, but not on a crash.
        text, failed = str(error), True
    return {"content": [{"type": "text", "text": text}], "isError": failed}


METHODS = {
    "initialize": lambda _: {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "{{project-name}}", "version": "0.1.0"},
    },
    "ping": lambda _: {},
    "tools/list": lambda _: {"tools": [{"name": tool.__name__, **about} for tool, about in TOOLS.items()]},
    "tools/call": call,
}


def main():
    # Stdout is for the protocol, so a tool's `print` goes to stderr.
    protocol, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin.buffer:
        request = json.loads(line) if line.strip() else {}
        if "id" not in request:
            continue
        reply = {"jsonrpc": "2.0", "id": request["id"]}
        if method := METHODS.get(request["method"]):
            reply["result"] = method(request.get("params"))
        else:
            reply["error"] = {"code": -32601, "message": "no such method"}
        print(json.dumps(reply), file=protocol, flush=True)


if __name__ == "__main__":
    main()
