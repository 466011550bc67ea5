"""The provider. This is the only module that holds the key."""

import ipaddress
import json
import os
import ssl
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import aiohttp
import certifi

from farm.errors import BadInput, FarmError

DEFAULT_URL = "https://api.anthropic.com"
PASSED_ON = ("anthropic-version", "anthropic-beta", "user-agent", "x-app", "x-claude-code-", "x-stainless-")


def proxy_for(host: str, scheme: str = "https") -> str | None:
    with suppress(ValueError):
        if host == "localhost" or ipaddress.ip_address(host).is_loopback:
            return None
    return None if urllib.request.proxy_bypass(host) else urllib.request.getproxies().get(scheme)


def trusted() -> ssl.SSLContext:
    """SSL_CERT_FILE adds to the public authorities, where OpenSSL alone would let it replace them."""
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context


@dataclass(frozen=True)
class Upstream:
    url: str
    source: str  # the variable that the key came from
    key: str = field(repr=False)

    @classmethod
    def from_environment(cls) -> "Upstream":
        url = (os.environ.get("ANTHROPIC_BASE_URL") or DEFAULT_URL).strip().rstrip("/")
        if urlsplit(url).scheme not in ("http", "https") or not urlsplit(url).hostname or urlsplit(url).username:
            raise BadInput("ANTHROPIC_BASE_URL must be an http or https address, with no password in it.")
        for source in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
            if key := os.environ.get(source, "").strip():
                if not (key.isascii() and key.isprintable()):
                    raise BadInput(f"{source} holds characters that no key has.", "Copy it again.")
                return cls(url, source, key)
        raise BadInput("There is no API key.", "Set ANTHROPIC_API_KEY. To see a build without one: farm demo")

    def session(self, silence_seconds: float) -> aiohttp.ClientSession:
        # Loading the certificates takes a moment, and only https needs them.
        tls = trusted() if self.url.startswith("https") else True
        timeout = aiohttp.ClientTimeout(sock_connect=30, sock_read=silence_seconds)
        return aiohttp.ClientSession(timeout=timeout, connector=aiohttp.TCPConnector(ssl=tls))

    async def post(
        self,
        session: aiohttp.ClientSession,
        path: str,
        headers: Mapping[str, str],
        body: bytes,
        seconds: float | None = None,
    ) -> aiohttp.ClientResponse:
        sent = {name.lower(): value for name, value in headers.items() if name.lower().startswith(PASSED_ON)}
        sent |= {"x-api-key": self.key} if self.source.endswith("KEY") else {"authorization": f"Bearer {self.key}"}
        parts = urlsplit(self.url)
        return await session.post(
            self.url + path,
            data=aiohttp.BytesPayload(body, content_type="application/json"),
            headers={"anthropic-version": "2023-06-01", **sent},
            proxy=proxy_for(parts.hostname or "", parts.scheme),
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(sock_connect=30, sock_read=seconds) if seconds else session.timeout,
        )

    async def complaint(self, response: aiohttp.ClientResponse) -> str:
        """An error's message. Some gateways quote the key in it."""
        text = ""
        with suppress(aiohttp.ClientError, TimeoutError, ValueError, LookupError, TypeError):
            text = await response.text(errors="replace")
            text = str(json.loads(text)["error"]["message"])
        return self.without_key(text)

    def without_key(self, text: str) -> str:
        return text.replace(self.key, "[the key]")[:1000]

    def describe(self, error: Exception) -> str:
        """Never its repr, which holds the request's headers, nor its address, which may hold a proxy's password."""
        if isinstance(error, aiohttp.ClientHttpProxyError):
            return f"the proxy answered {error.status}"
        text = error.message if isinstance(error, aiohttp.ClientResponseError) else str(error)
        return self.without_key(text or "no answer")

    def rejected_key(self, complaint: str) -> str:
        return f"{self.url} rejected the key in {self.source}: {complaint}"

    async def preflight(self, models: set[str]) -> None:
        """Counting tokens is free, and tells a bad key or model from a good one. A gateway need not offer it."""
        async with self.session(30) as session:
            for model in sorted(models):
                body = json.dumps({"model": model, "messages": [{"role": "user", "content": "ready?"}]}).encode()
                try:
                    async with await self.post(session, "/v1/messages/count_tokens", {}, body) as response:
                        complaint = await self.complaint(response)
                except (aiohttp.ClientError, TimeoutError) as error:
                    hint = "Check the network, and ANTHROPIC_BASE_URL if you set it."
                    if isinstance(error, aiohttp.ClientConnectorCertificateError):
                        hint = "If your company has its own certificate authority, set SSL_CERT_FILE to its PEM file."
                    raise FarmError(f"{self.url} cannot be reached: {self.describe(error)}", hint) from error
                if response.status == 401:
                    raise BadInput(self.rejected_key(complaint), f"Set {self.source} to a valid key.")
                if response.status in (403, 404) and model in complaint:
                    raise BadInput(
                        f"{self.url} does not offer {model} to this key: {complaint}", "Choose another --model."
                    )
