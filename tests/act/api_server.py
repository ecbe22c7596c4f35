"""A client of the test's Kubernetes API server, and a front for that server which can disturb its calls."""
import contextlib
import http.client
import json
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from tests.cluster import PATIENCE_S, PROGRAMS
from tests.private_root import output_of


class ApiClient:
    def __init__(self, port, ca_file, token):
        self.port, self.ca_file, self.token = port, ca_file, token

    def send(self, method, path, body, headers):
        context = ssl.create_default_context(cafile=self.ca_file)
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=PATIENCE_S, context=context)
        with contextlib.closing(connection):
            connection.request(method, path, body and json.dumps(body), headers)
            answer = connection.getresponse()
            return answer.status, json.load(answer)

    def __call__(self, method, path, body=None):
        """A call under /api/v1. Returns the object, or None if there is no such."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        status, answer = self.send(method, "/api/v1/" + path, body,
                                   {"Authorization": f"Bearer {self.token}", "Content-Type": kind})
        assert status < 300 or status == 404, answer
        return None if status == 404 else answer


class Call(NamedTuple):
    method: str
    path: str
    body: Any
    headers: dict

    def cordons(self):
        return self.method == "PATCH" and self.body.get("spec", {}).get("unschedulable")


class Front(ThreadingHTTPServer):
    """Serves TLS on loopback, and makes `folder` the folder of a service account that trusts it.

    `answer(call)` returns a status, a JSON value and any headers. Until a test replaces it, it is `forward`.
    """

    def __init__(self, folder, token, upstream=None, host="127.0.0.1"):
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, 0), Handler)
        output_of(PROGRAMS / "fdctl", "trust", folder, "--host", host)
        (folder / "ca.pem").rename(folder / "ca.crt")
        (folder / "token").write_text(token)
        (folder / "namespace").write_text("faultd")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "server.pem", folder / "server.key")
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.folder, self.upstream, self.answer = folder, upstream, self.forward
        self.environment = {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": str(self.server_port)}
        self.calls = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()

    def forward(self, call):
        return self.upstream.send(*call)


class Handler(BaseHTTPRequestHandler):
    server: Front

    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        passed_on = {key: self.headers[key] for key in ("Authorization", "Content-Type")}
        call = Call(self.command, self.path, body, passed_on)
        self.server.calls.append(call)
        status, answer, *headers = self.server.answer(call)
        text = json.dumps(answer).encode()
        with contextlib.suppress(OSError):
            self.send_response(status)
            for name, value in *headers, ("Content-Length", len(text)):
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text)

    do_POST = do_PATCH = do_DELETE = do_GET

    def log_message(self, *arguments):
        pass
