"""A counter with no packages and no build, so that tests of judging start in an instant."""

import json
import os
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

COUNT = Path("count.txt")
COIN = Path("/tmp/coin")


def ask_the_model():
    body = {"model": os.environ["ANTHROPIC_MODEL"], "max_tokens": 100, "messages": [{"role": "user", "content": "Hi"}]}
    headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "content-type": "application/json"}
    request = urllib.request.Request(
        f"{os.environ['ANTHROPIC_BASE_URL']}/v1/messages", json.dumps(body).encode(), headers
    )
    return json.load(urllib.request.urlopen(request))["content"][0]["text"]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        count = int(COUNT.read_text()) if COUNT.exists() else 0
        status, body = 200, Path("index.html").read_text().replace("COUNT", str(count))
        if self.path == "/add":
            COUNT.write_text(body := str(count + 1))
        elif self.path == "/coin":
            with COIN.open("a") as tosses:
                tosses.write("x")
            body = ("tails", "heads")[len(COIN.read_text()) % 2]
        elif self.path == "/ask":
            body = ask_the_model()
        elif self.path == "/broken":
            status = 500
        self.send_response(status)
        self.send_header("content-type", "text/html")
        self.end_headers()
        self.wfile.write(body.encode())


ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
