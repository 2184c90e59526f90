"""A process plugin that behaves as badly as a test asks. Its first argument is how it greets."""

import json
import os
import subprocess
import sys
import time

MODE = sys.argv[1]
TOOLS = ["echo", "about", "fail", "hang", "crash", "rubbish", "flood", "chatty", "picture", "hidden"]
CHOICE = {"type": "object", "oneOf": [{"properties": {"n": {"type": ["integer", "null"]}}}]}


def say(message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def note(name, value):
    with open(name + ".new", "w") as file:
        file.write(json.dumps(value))
    os.rename(name + ".new", name)


def call(name, arguments):
    print(f"inside {name}", file=sys.stderr, flush=True)
    if name == "about":
        arguments = {"pid": os.getpid(), "env": dict(os.environ), "cwd": os.getcwd(), "argv": sys.argv[1:]}
    elif name == "hang":
        note("hanging", [os.getpid(), subprocess.Popen(["sleep", "300"]).pid])
        time.sleep(300)
    elif name == "crash":
        note("hanging", [subprocess.Popen(["sleep", "300"]).pid])
        os._exit(7)
    elif name == "rubbish":
        print("Loading model...", flush=True)
    elif name == "flood":
        while True:
            sys.stdout.write("x" * 65536)
    elif name == "chatty":
        sys.stderr.write("noise\n" * 200_000)
        say({"method": "notifications/message", "params": {"level": "info", "data": "hello"}})
        say({"id": "mine", "method": "ping"})
        arguments = json.loads(sys.stdin.readline())
    elif name == "picture":
        return {"content": [{"type": "image", "data": "AAAA", "mimeType": "image/png"}]}
    return {"content": [{"type": "text", "text": json.dumps(arguments)}], "isError": name == "fail"}


def answer(method, params):
    is_modern = "io.modelcontextprotocol/protocolVersion" in params.get("_meta", {})
    if is_modern != (MODE == "modern"):
        return None
    if method == "server/discover":
        return {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    if method == "initialize":
        return {"protocolVersion": "2024-11-05", "capabilities": {}, "serverInfo": {"name": "u", "version": "1"}}
    if method == "tools/list":
        page = int(params.get("cursor", 0))
        tool = {"name": TOOLS[page], "description": f"Does {TOOLS[page]}", "inputSchema": CHOICE}
        return {"tools": [tool], "nextCursor": str(page + 1) if page + 1 < len(TOOLS) else None}
    if method == "tools/call" and "rounds" in params["arguments"]:
        done = int(params.get("requestState", 0))
        if done < params["arguments"]["rounds"]:
            asked = params["arguments"].get("ask")
            return {"resultType": "input_required", "requestState": str(done + 1), "inputRequests": asked}
    if method == "tools/call":
        return call(params["name"], params["arguments"])
    if method == "prompts/list":
        return {"prompts": [{"name": "critic", "arguments": [{"name": "topic"}]}, {"name": "hidden"}]}
    if method == "prompts/get":
        return {"messages": [{"role": "user", "content": {"type": "text", "text": params["arguments"]["topic"]}}]}


if MODE == "stillborn":
    sys.exit("no module named telemetry")
while line := sys.stdin.readline():
    request = json.loads(line)
    if request["method"] == "server/discover" and MODE == "fragile":
        sys.exit(1)
    if "id" not in request or (request["method"] == "server/discover" and MODE == "silent"):
        continue
    result = answer(request["method"], request["params"])
    say({"id": request["id"], **({"result": result} if result else {"error": {"code": -32601, "message": "unknown"}})})
note("farewell", os.getpid())
if MODE == "clingy":
    time.sleep(300)
