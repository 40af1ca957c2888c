"""An MCP server with the one tool "word". Its argument is its transport: stdio, http or sse."""

import http.server
import json
import queue
import sys

mode = sys.argv[1]
events = queue.Queue()
results = {
    "initialize": {"protocolVersion": "2025-03-26", "capabilities": {"tools": {}}, "serverInfo": {"name": mode, "version": "1"}},
    "tools/list": {"tools": [{"name": "word", "description": "Gives a word", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "word-of-" + mode}]},
}


def answer(request):
    if "id" not in request:
        return ""
    result = results.get(request["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply})


class Handler(http.server.BaseHTTPRequestHandler):
    def start(self, status, kind):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()

    def do_GET(self):
        if mode != "sse":
            return self.start(405, "text/plain")
        self.start(200, "text/event-stream")
        self.wfile.write(b"event: endpoint\ndata: /messages\n\n")
        while True:
            self.wfile.write(f"event: message\ndata: {events.get()}\n\n".encode())

    def do_POST(self):
        reply = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.start(200 if reply and mode == "http" else 202, "application/json")
        if mode == "http":
            self.wfile.write(reply.encode())
        elif reply:
            events.put(reply)


if mode == "stdio":
    for line in sys.stdin:
        if reply := answer(json.loads(line)):
            print(reply, flush=True)
else:
    http.server.ThreadingHTTPServer(("", 8000), Handler).serve_forever()
