"""Answers like DeepL's /v2/translate, from a tiny dictionary, so that the cases can be recorded."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer

KNOWN = {("Good morning", "PT-BR"): "Bom dia", ("Good morning", "JA"): "おはようございます"}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        text = KNOWN.get((request["text"][0], request["target_lang"]))
        if self.headers["authorization"] != "DeepL-Auth-Key stand-in-key":
            status, reply = 403, {"message": "Wrong key"}
        elif text is None:
            status, reply = 400, {"message": "Unknown target_lang"}
        else:
            status, reply = 200, {"translations": [{"detected_source_language": "EN", "text": text}]}
        self.send_response_only(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply, ensure_ascii=False).encode())


HTTPServer(("127.0.0.1", 8745), Handler).serve_forever()
