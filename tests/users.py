"""Programs and connections of other users than the test's own, which must be root."""
import contextlib
import http.client
import os
import select
import socket
import socketserver
import subprocess
import threading

import pytest

from tests.cluster import PATIENCE_S, PROGRAMS

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


def setpriv(uid):
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


def run_as(uid, cluster, program, *arguments, status=0, cwd="/", **environment):
    """Returns the finished process. The program is passed open, since the user may have no way to its folder."""
    with open(PROGRAMS / program, "rb") as file:
        done = subprocess.run([*setpriv(uid), f"/proc/self/fd/{file.fileno()}", *map(str, arguments)], cwd=cwd,
                              pass_fds=[file.fileno()], capture_output=True, text=True, timeout=PATIENCE_S,
                              env={**os.environ, **cluster.environment, "ASCEND_FD_HOME_PATH": "/nonexistent",
                                   **environment})
    assert done.returncode == status, done.stdout + done.stderr
    return done


@contextlib.contextmanager
def user(uid):
    """The sockets that are made meanwhile are that user's."""
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)


def connect_as(uid, cluster):
    connection = http.client.HTTPConnection(cluster.server.partition("://")[2], timeout=PATIENCE_S)
    with user(uid):
        connection.connect()
    return connection


def ask(connection, path, method="GET", **headers):
    """Returns the response, with its body as `text`."""
    connection.request(method, path, headers=headers)
    answer = connection.getresponse()
    answer.text = answer.read().decode(errors="replace")
    return answer


def ask_as(uid, cluster, path, method="GET"):
    with contextlib.closing(connect_as(uid, cluster)) as connection:
        return ask(connection, path, method)


@contextlib.contextmanager
def tunnel(uid, cluster):
    """Gives a URL at which the API takes its clients for that user, as through their `ssh -L`."""
    one_at_a_time = threading.Lock()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with one_at_a_time, user(uid):
                far = socket.create_connection(("127.0.0.1", cluster.http_port))
            others = {far: self.request, self.request: far}
            with far, contextlib.suppress(OSError):
                while data := (ready := select.select(list(others), [], [])[0][0]).recv(65536):
                    others[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
