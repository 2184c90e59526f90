"""A GAIA process plugin: MCP over stdio, on the standard library alone.

Stdout is for the protocol, so print anything else to stderr.
"""

import json
import sys

GREET = {
    "name": "greet",
    "description": "Greets someone by name.",
    "inputSchema": {
        "type": "object",
        "properties": {"name": {"type": "string", "description": "Who to greet."}},
        "required": ["name"],
    },
}


def greet(name):
    if not name.strip():
        raise ValueError("`name` is empty")
    return {"greeting": f"Hello, {name.strip()}!"}


def call(params):
    try:
        text, failed = json.dumps({"greet": greet}[params["name"]](**params["arguments"])), False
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
    "tools/list": lambda _: {"tools": [GREET]},
    "tools/call": call,
}

for line in sys.stdin.buffer:
    request = json.loads(line)
    if "id" not in request:
        continue
    reply = {"jsonrpc": "2.0", "id": request["id"]}
    if method := METHODS.get(request["method"]):
        reply["result"] = method(request.get("params"))
    else:
        reply["error"] = {"code": -32601, "message": "no such method"}
    print(json.dumps(reply), flush=True)
