"""Joins stdin and stdout to the observer's socket. It runs under `-I -S`, so it stands alone."""

import os
import select
import socket
import sys
import time

WAIT_S = 20.0
CHUNK = 1 << 16
STDIN, STDOUT = 0, 1


def connect(path: str) -> socket.socket:
    deadline = time.monotonic() + WAIT_S
    while True:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(path)
        except (FileNotFoundError, ConnectionRefusedError):
            connection.close()
            if time.monotonic() > deadline:
                sys.exit(f"the observer did not listen on {path} within {WAIT_S:.0f} s")
            time.sleep(0.05)
        else:
            return connection


def copy(connection: socket.socket) -> None:
    sources = [STDIN, connection.fileno()]
    while True:
        for source in select.select(sources, [], [])[0]:
            data = os.read(source, CHUNK)
            if source != STDIN:
                if not data:
                    return
                while data:
                    data = data[os.write(STDOUT, data) :]
            elif data:
                connection.sendall(data)
            else:
                sources.remove(STDIN)
                connection.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: bridge.py SOCKET")
    try:
        copy(connect(sys.argv[1]))
    except OSError as error:
        sys.exit(f"the connection to the observer broke: {error}")
