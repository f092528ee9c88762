"""Exits with 0 if a port can be reached from here. It runs under `-I -S`, so it stands alone."""

import socket
import sys

if __name__ == "__main__":
    socket.create_connection((sys.argv[1], int(sys.argv[2])), timeout=2).close()
