"""Counts words for an agent: MCP over stdio, on the standard library alone."""

import json
import sys
import unicodedata
from collections import Counter

JOINERS = "'’-"
TEXT = {"type": "string", "description": "The text to look at."}


def words(text):
    """Runs of letters, digits and accents. An apostrophe or a hyphen inside one is part of it."""
    if not isinstance(text, str):
        raise ValueError("`text` must be a string")
    text = unicodedata.normalize("NFC", text).replace("--", " ")
    spaced = "".join(c if c in JOINERS or unicodedata.category(c)[0] in "LMN" else " " for c in text)
    return [word for piece in spaced.split() if (word := piece.strip(JOINERS))]


def count(text):
    return {"words": len(words(text)), "lines": len(text.splitlines()), "characters": len(text)}


def frequent(text, top=10):
    if type(top) is not int or top < 1:
        raise ValueError("`top` must be a whole number from 1 up")
    counts = Counter(word.lower() for word in words(text))
    return {"words": [{"word": word, "count": times} for word, times in counts.most_common(top)]}


def editor(text, limit):
    task = (
        f"You are a copy editor. The text below has {len(words(text))} words. Cut it to at most {int(limit)}, "
        "and keep its facts and its tone. Check each draft with the word-count plugin's `count` tool."
    )
    return {"messages": [{"role": "user", "content": {"type": "text", "text": f"{task}\n\n{text}"}}]}


TOOLS = [
    {
        "name": "count",
        "description": "Counts the words, lines and characters of a text.",
        "inputSchema": {"type": "object", "properties": {"text": TEXT}, "required": ["text"]},
    },
    {
        "name": "frequent",
        "description": "Lists the words that a text uses most, whatever their case.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "text": TEXT,
                "top": {"type": "integer", "minimum": 1, "default": 10, "description": "How many to list."},
            },
            "required": ["text"],
        },
    },
]
EDITOR = {
    "name": "editor",
    "description": "Cuts a text to a number of words.",
    "arguments": [
        {"name": "text", "description": "The text to cut.", "required": True},
        {"name": "limit", "description": "The most words that it may have.", "required": True},
    ],
}


def call(params):
    tool = {"count": count, "frequent": frequent}[params["name"]]
    try:
        text, failed = json.dumps(tool(**params.get("arguments") or {}), ensure_ascii=False), False
    except (TypeError, ValueError) as error:
        text, failed = str(error), True
    return {"content": [{"type": "text", "text": text}], "isError": failed}


METHODS = {
    "initialize": lambda _: {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}, "prompts": {}},
        "serverInfo": {"name": "word-count", "version": "0.1.0"},
    },
    "ping": lambda _: {},
    "tools/list": lambda _: {"tools": TOOLS},
    "tools/call": call,
    "prompts/list": lambda _: {"prompts": [EDITOR]},
    "prompts/get": lambda params: {"editor": editor}[params["name"]](**params.get("arguments") or {}),
}


def answer(request):
    if request["method"] not in METHODS:
        return {"error": {"code": -32601, "message": "no such method"}}
    try:
        return {"result": METHODS[request["method"]](request.get("params"))}
    except (KeyError, TypeError, ValueError) as error:
        return {"error": {"code": -32602, "message": f"wrong parameters: {error}"}}


if __name__ == "__main__":
    for request in map(json.loads, filter(bytes.strip, sys.stdin.buffer)):
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer(request)}), flush=True)
