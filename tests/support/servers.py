"""Servers on loopback that stand for what lies outside the farm."""

import datetime
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


@contextmanager
def running(server):
    server.daemon_threads, server.block_on_close, server.seen = True, False, []
    server.handle_error = lambda *_: None  # clients hang up
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


def splice(one, other):
    def pour(source, sink):
        with suppress(OSError):
            while chunk := source.recv(1 << 16):
                sink.sendall(chunk)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    (back := threading.Thread(target=pour, args=(other, one), daemon=True)).start()
    pour(one, other)
    back.join()


def website(pages, tls=None):
    """Serves these pages, by path, as (content type, body). `seen` has the path and headers of each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.seen.append((self.path, dict(self.headers)))
            kind, body = pages.get(self.path, ("text/plain", b""))
            self.send_response_only(200 if self.path in pages else 404)
            self.send_header("content-type", kind)
            self.send_header("content-length", len(body))
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    return running(server)


def company_proxy(ports):
    """Tunnels each `host:port` in `ports` to that port on loopback, and refuses the rest."""

    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            self.server.seen.append((self.path, dict(self.headers)))
            self.send_response_only(200 if self.path in ports else 403)
            self.end_headers()
            if self.path in ports:
                with socket.create_connection(("127.0.0.1", ports[self.path])) as far:
                    splice(self.connection, far)

    return running(ThreadingHTTPServer(("127.0.0.1", 0), Handler))


def company_certificate(folder, *names):
    """Makes an authority, writes it to `folder/ca.pem`, and returns a server's TLS context for these names."""
    now, pem = datetime.datetime.now(datetime.UTC), serialization.Encoding.PEM
    authority, server = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())

    def issue(name, key, *extensions):
        subject, issuer = (x509.Name.from_rfc4514_string(f"CN={common}") for common in (name, "Company"))
        day = datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        for extension in (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.public_key()),
            *extensions,
        ):
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return builder.sign(authority, hashes.SHA256()).public_bytes(pem)

    signs_certificates = x509.KeyUsage(*[False] * 5, True, True, False, False)
    (folder / "ca.pem").write_bytes(issue("Company", authority, x509.BasicConstraints(True, 0), signs_certificates))
    certificate = issue(names[0], server, x509.SubjectAlternativeName(list(map(x509.DNSName, names))))
    key = server.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "server.pem").write_bytes(certificate + key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem")
    return context


class Forwarder:
    """A socket in front of another. While it is cut, its connections are gone and new ones are dropped."""

    def __init__(self, path, target):
        self.is_cut, self.connections = False, []
        forwarder = self

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                with socket.socket(socket.AF_UNIX) as far:
                    far.connect(target)
                    forwarder.connections += [self.request, far]
                    if not forwarder.is_cut:
                        splice(self.request, far)

        self.serving = running(socketserver.ThreadingUnixStreamServer(str(path), Handler))

    def cut(self):
        self.is_cut = True
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def mend(self):
        self.is_cut = False
