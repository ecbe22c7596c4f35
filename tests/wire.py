"""Speaks the agents' protocol directly, so that a test decides exactly what the aggregator is sent."""
import functools
import socket
import ssl
import struct
import subprocess
import time

from google.protobuf import descriptor_pb2, message_factory

from tests.cluster import PATIENCE_S, SOURCE

GREETING = b"\0SP\0\0\x30\0\0"
REQUEST_ID = b"\x80\0\0\1"
STORED, MALFORMED, UNSUPPORTED_VERSION, UNAUTHORIZED, UNAVAILABLE, TOO_MANY_NODES = range(6)


@functools.cache
def messages():
    schema = subprocess.run(["protoc-c", "--include_imports", "--descriptor_set_out=/dev/stdout", "proto/wire.proto",
                             "proto/event.proto"], cwd=SOURCE, capture_output=True, check=True).stdout
    return message_factory.GetMessages(list(descriptor_pb2.FileDescriptorSet.FromString(schema).file))


def fill_required(message):
    for field in message.DESCRIPTOR.fields:
        if field.message_type and field.label != field.LABEL_REPEATED:
            if field.label == field.LABEL_REQUIRED or message.HasField(field.name):
                fill_required(getattr(message, field.name))
        elif field.label == field.LABEL_REQUIRED:
            setattr(message, field.name, getattr(message, field.name))
    return message


def now_us():
    return time.time_ns() // 1000


def event(**fields):
    """A packed event; its time is the present unless given."""
    fields.setdefault("time_us", now_us())
    fields.setdefault("wall_us", fields["time_us"])
    return fill_required(messages()["fd.Event"](**fields)).SerializeToString()


def rank_starts(job, rank, size, uid=1000, process=None):
    who = {"job": job, "process": process or f"p{rank}", "pid": 100 + rank, "device": rank % 8}
    identity = {"step": "READY", "comm": "world", "rank": rank, "size": size, "server": f"10.9.0.{rank // 8}"}
    return [event(**who, start={"uid": uid}), event(**who, identity=identity)]


def rank_exits(job, rank, signal=0, process=None):
    return event(job=job, process=process or f"p{rank}", exit={"status": -1 if signal else 0, "signal": signal})


def frame(body):
    return struct.pack(">Q", len(REQUEST_ID) + len(body)) + REQUEST_ID + body


class Peer:
    """One connection to the aggregator, as the agent of `node`."""

    def __init__(self, cluster, node="node-a", token="", timeout_s=PATIENCE_S):
        self.node, self.token, self.sequence = node, token, 0
        self.socket = socket.create_connection(("127.0.0.1", cluster.agent_port), timeout_s)
        if cluster.trust_dir:
            context = ssl.create_default_context(cafile=cluster.trust_dir / "ca.pem")
            self.socket = context.wrap_socket(self.socket, server_hostname="127.0.0.1")
        self.socket.sendall(GREETING)
        self._read(len(GREETING))

    def _read(self, size):
        data = b""
        while len(data) < size:
            piece = self.socket.recv(size - len(data))
            if not piece:
                raise ConnectionResetError("the aggregator closed the connection")
            data += piece
        return data

    def request(self, body):
        """Sends any bytes and returns the Ack."""
        self.socket.sendall(frame(body))
        return self.read_ack()

    def read_ack(self):
        answer = self._read(struct.unpack(">Q", self._read(8))[0])
        return messages()["fd.Ack"].FromString(answer[len(REQUEST_ID):])

    def batch(self, *events, **fields):
        """Of the events that follow the last acknowledged one."""
        entries = [{"sequence": self.sequence + i, "event": packed} for i, packed in enumerate(events, 1)]
        batch = {"version": 1, "node": self.node, "token": self.token, "spool_id": "spool", **fields}
        return messages()["fd.Batch"](entries=entries, **batch).SerializeToString()

    def offer(self, *events, **fields):
        """Sends their batch, and returns the Ack."""
        ack = self.request(self.batch(*events, **fields))
        if ack.status == STORED:
            self.sequence = ack.sequence
        return ack

    def send(self, *events, **fields):
        ack = self.offer(*events, **fields)
        assert ack.status == STORED, ack.message
        return ack
