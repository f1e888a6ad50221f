"""A TCP workload that runs each line of its input as Python, and a server for it to talk to."""

import contextlib
import json
import os
import socket
import struct
import sys
import threading

HEADER = struct.Struct("QQ")


def receive(connection, size):
    while size:
        data = connection.recv(min(size, 1 << 20))
        if not data:
            raise ConnectionError("closed early")
        size -= len(data)


def connect(port, host="127.0.0.1", source=None):
    return socket.create_connection((host, port), source_address=source and (source, 0))


def trade(connection, up, down):
    """Sends exactly `up` bytes, and receives `down`."""
    connection.sendall(HEADER.pack(up, down) + bytes(up - HEADER.size))
    receive(connection, down)


def fetch(port, up, down, **options):
    with connect(port, **options) as connection:
        trade(connection, up, down)


def answer(connection):
    with connection, contextlib.suppress(ConnectionError):
        while header := connection.recv(HEADER.size, socket.MSG_WAITALL):
            up, down = HEADER.unpack(header)
            receive(connection, up - HEADER.size)
            connection.sendall(bytes(down))


def serve(listener):
    """Answers in the background until the listener is shut down. Returns its port."""

    def accept():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=answer, args=[listener.accept()[0]], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return listener.getsockname()[1]


def listen(host="127.0.0.1"):
    return socket.create_server((host, 0), backlog=512)


def resent(connection):
    """tcpi_bytes_retrans"""
    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 216)
    return struct.unpack_from("Q", info, 208)[0]


if __name__ == "__main__":
    names = globals() | {"os": os}
    for line in sys.stdin:
        exec(line, names)
        print(json.dumps({"label": "done", "result": names.pop("result", None)}), flush=True)
