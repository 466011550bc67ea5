"""The package proxy: tunnels to listed hosts, and to nothing else."""

import asyncio
import base64
import ipaddress
import re
import socket
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, closing, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote, urlsplit

from farm.gateway.upstream import proxy_for

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]
MAX_REPORTED = 100
TARGET = re.compile(r"[a-z0-9_.-]{1,253}:\d+")


class Refused(Exception):
    pass


def authority(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.hostname}:{parts.port or (80 if parts.scheme == 'http' else 443)}"


def is_this_machine(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    ip = getattr(ip, "ipv4_mapped", None) or ip
    if ip.is_loopback or ip.is_link_local or ip.is_unspecified or ip.is_multicast:
        return True
    with suppress(OSError), socket.socket(socket.AF_INET if ip.version == 4 else socket.AF_INET6) as probe:
        probe.bind((str(ip), 0))  # only an address of our own can be bound
        return True
    return False


async def outside_addresses(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    addresses = [str(entry[4][0]) for entry in found]
    if any(map(is_this_machine, addresses)):
        raise Refused("it resolves to the controller's own machine or link")
    return addresses


async def pour(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError), closing(writer):
        while chunk := await reader.read(1 << 18):
            writer.write(chunk)
            await writer.drain()


async def through_proxy(proxy: str, target: str) -> Stream:
    parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    secure = parts.scheme == "https"
    reader, writer = await asyncio.open_connection(
        parts.hostname, parts.port or (443 if secure else 80), ssl=secure or None
    )
    login = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
    credentials = f"Proxy-Authorization: Basic {login}\r\n" if parts.username else ""
    writer.write(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{credentials}\r\n".encode())
    status = (await reader.readuntil(b"\r\n\r\n")).split(b"\r\n")[0].decode("latin-1")
    if status.split()[1:2] != ["200"]:
        writer.close()
        raise Refused(f"this machine's own proxy answered {status}")
    return reader, writer


class PackageProxy:
    def __init__(self, hosts: Iterable[str], report: Callable[[str], None]) -> None:
        self.allowed = {host.lower() if ":" in host else f"{host.lower()}:443" for host in hosts}
        self.report = report
        self._reported: set[str] = set()

    def allow(self, urls: Iterable[str]) -> None:
        self.allowed.update(map(authority, urls))

    async def connect(self, target: str, scheme: str) -> Stream:
        if not (TARGET.fullmatch(target) and any(fnmatchcase(target, pattern) for pattern in self.allowed)):
            raise Refused("it is not a package registry. The setting sandbox.allow_hosts admits other hosts")
        host, _, port = target.rpartition(":")
        if proxy := proxy_for(host, scheme):
            with suppress(OSError):  # behind a proxy, outside names often do not resolve
                await asyncio.wait_for(outside_addresses(host), 2)
            return await through_proxy(proxy, target)
        addresses = await outside_addresses(host)
        # Connect to the very addresses that were checked: a second look-up could give others.
        for address in addresses[:-1]:
            with suppress(OSError):
                return await asyncio.wait_for(asyncio.open_connection(address, port), 5)
        return await asyncio.open_connection(addresses[-1], port)

    async def handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with (
            closing(writer),
            suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError, asyncio.CancelledError),
        ):
            first, *headers = (
                (await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 60)).decode("latin-1").split("\r\n")[:-2]
            )
            method, address, version = first.split()
            url = f"https://{address}" if method == "CONNECT" else address
            try:
                far_reader, far_writer = await asyncio.wait_for(self.connect(authority(url), urlsplit(url).scheme), 30)
            except (Refused, OSError) as error:
                return self.refuse(writer, authority(url), error)
            if method == "CONNECT":
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:  # a mirror on plain http: one request a connection
                kept = [line for line in headers if not line.lower().startswith(("proxy-", "connection:", "host:"))]
                kept.append(f"Host: {urlsplit(url).netloc.rpartition('@')[2]}")  # not another site on that server
                path = urlsplit(url)._replace(scheme="", netloc="").geturl() or "/"
                far_writer.write(
                    "\r\n".join([f"{method} {path} {version}", *kept, "Connection: close\r\n\r\n"]).encode("latin-1")
                )
            await asyncio.gather(pour(reader, far_writer), pour(far_reader, writer))
        return None

    def refuse(self, writer: asyncio.StreamWriter, target: str, error: Exception) -> None:
        refused = isinstance(error, Refused)
        message = f"Refused {target[:200]}: {error}." if refused else f"Could not reach {target[:200]}: {error!r}."
        if target not in self._reported and len(self._reported) < MAX_REPORTED:
            self._reported.add(target)
            self.report(message)
        writer.write(f"HTTP/1.1 {'403 Forbidden' if refused else '502 Bad Gateway'}\r\n\r\n{message}\n".encode())


@asynccontextmanager
async def serve(proxy: PackageProxy, path: Path) -> AsyncIterator[None]:
    with closing(await asyncio.start_unix_server(proxy.handle, path)):
        yield
