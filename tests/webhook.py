"""A receiver of alerts on loopback."""
import json
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from tests.cluster import PATIENCE_S


@dataclass
class Post:
    path: str
    body: Any
    arrived_s: float  # time.monotonic()
    status: int


class Webhook(ThreadingHTTPServer):
    """Keeps every POST, and answers it with what `answer(body)` returns: a status, a JSON value and any headers."""

    def __init__(self, answer=lambda body: (200, {})):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answer = answer
        self.posts = []
        self.news = threading.Condition()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()

    def taken(self, **members):
        """The accepted posts whose bodies have these members."""
        return [post for post in self.posts
                if post.status == 200 and all(post.body[key] == value for key, value in members.items())]

    def wait(self, timeout_s=PATIENCE_S, **members):
        """The first of `taken`."""
        with self.news:
            found = self.news.wait_for(lambda: self.taken(**members), timeout_s)
        assert found, f"no alert with {members} among {[post.body for post in self.posts]}"
        return found[0]


class Handler(BaseHTTPRequestHandler):
    server: Webhook

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, answer, *headers = self.server.answer(body)
        with self.server.news:
            self.server.posts.append(Post(self.path, body, time.monotonic(), status))
            self.server.news.notify_all()
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *arguments):
        pass
