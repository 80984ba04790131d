"""A model on loopback that reads one file after another, and real Pi run against it."""

import json
import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

PI = Path(__file__).parent / "node_modules/.bin/pi"


class _Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server, prompt = self.server, len(json.dumps(request["messages"])) // 4
        is_summary = not request.get("tools")
        server.requests.append(("summary" if is_summary else "work", prompt))
        server.calls_left -= not is_summary
        if is_summary or server.calls_left < 0:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Finished."}
        else:
            block = {
                "type": "tool_use",
                "id": f"call{server.calls_left}",
                "name": "read",
                "input": {},
            }
            delta = {"type": "input_json_delta", "partial_json": '{"path": "large.txt"}'}
        usage = {"input_tokens": prompt, "output_tokens": 10}
        stop = "tool_use" if block["type"] == "tool_use" else "end_turn"
        message = {"id": f"reply{len(server.requests)}", "role": "assistant", "content": []}
        events = [
            {
                "type": "message_start",
                "message": message | {"model": request["model"], "usage": usage},
            },
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
            {"type": "message_stop"},
        ]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


@contextmanager
def scripted_model():
    with HTTPServer(("127.0.0.1", 0), _Model) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def run_pi(server, provider, model, calls, keeps_session=False):
    """Pi's last words, and the kind and size of each request that it sent."""
    server.requests, server.calls_left = [], calls
    offline = {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"}
    own = {name: os.environ[name] for name in ("PATH", "PI_CODING_AGENT_DIR", "NODE_COMPILE_CACHE")}
    done = subprocess.run(
        [
            PI,
            "--provider",
            provider,
            "--model",
            model,
            *["--no-session"] * (not keeps_session),
            "-p",
            "go",
        ],
        env=own | offline | {"HOME": os.getcwd()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip(), server.requests
