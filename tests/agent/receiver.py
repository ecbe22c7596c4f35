"""A stand-in aggregator that speaks nng's REP protocol on loopback and shows tests exactly what an agent sent."""
import contextlib
import importlib
import socket
import struct
import subprocess
import sys
import threading
import time

from tests.cluster import SOURCE, wait_for

GREETING = b"\0SP\0\0\x31\0\0"


def load_schema(folder):
    """Compiles proto/ and returns the wire and event modules."""
    protos = [path.relative_to(SOURCE) for path in SOURCE.glob("proto/*.proto")]
    subprocess.run(["protoc", f"--python_out={folder}", *protos], cwd=SOURCE, check=True)
    sys.path.insert(0, str(folder))
    return importlib.import_module("proto.wire_pb2"), importlib.import_module("proto.event_pb2")


def until(condition):
    return wait_for(condition, "the agent")


class Receiver:
    def __init__(self, schema):
        self.wire, self.schema = schema
        self.batches, self.events, self.highest = [], [], {}
        self.refusal = None
        self.clock_ahead_s = 0
        self.acks_to_lose = 0
        self.tls = None
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"tcp://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def find(self, fact, text="", **fields):
        return [event for event in self.events if event.WhichOneof("fact") == fact and text in event.text
                and all(getattr(event, name) == value for name, value in fields.items())]

    def wait(self, fact, text="", **fields):
        return until(lambda: self.find(fact, text, **fields))[0]

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self.listener.accept()[0],), daemon=True).start()

    def _serve(self, connection):
        with contextlib.suppress(OSError, struct.error):
            self._converse(self.tls.wrap_socket(connection, server_side=True) if self.tls else connection)

    def _converse(self, connection):
        with connection, connection.makefile("rb") as stream:
            connection.sendall(GREETING)
            stream.read(len(GREETING))
            while True:
                size, = struct.unpack(">Q", stream.read(8))
                request = stream.read(size)
                if len(request) < size:
                    return
                batch = self.wire.Batch.FromString(request[4:])
                reply = request[:4] + self._answer(batch).SerializeToString()
                if batch.entries and self.acks_to_lose:
                    self.acks_to_lose -= 1
                    return
                connection.sendall(struct.pack(">Q", len(reply)) + reply)

    def _answer(self, batch):
        for entry in [] if self.refusal else batch.entries:
            if entry.sequence > self.highest.get(batch.spool_id, 0):
                self.highest[batch.spool_id] = entry.sequence
                self.events.append(self.schema.Event.FromString(entry.event))
        self.batches.append(batch)
        return self.wire.Ack(version=1, status="UNAVAILABLE" if self.refusal else "STORED", message=self.refusal,
                             sequence=self.highest.get(batch.spool_id, 0),
                             time_us=int((time.time() + self.clock_ahead_s) * 1e6))
