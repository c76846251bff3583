"""A SOCKS5 proxy on loopback, which leads every connection to one local port."""

import contextlib
import select
import socket
import socketserver
import threading


@contextlib.contextmanager
def socks_proxy(target_port):
    """Yields its port, and the list of the host names that it has been asked for."""
    hosts = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            client = self.request
            client.recv(257)
            client.sendall(b"\x05\x00")
            hosts.append(client.recv(262)[5:-2].decode(errors="replace"))
            client.sendall(b"\x05\x00\x00\x01" + bytes(6))
            with socket.create_connection(("127.0.0.1", target_port)) as far, contextlib.suppress(OSError):
                other = {client: far, far: client}
                while data := (end := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[end].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.server_address[1], hosts
        finally:
            server.shutdown()
