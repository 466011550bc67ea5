"""The package proxy. Every name here leads to a server that the test started, or nowhere."""

import base64
import socket

import pytest

from farm.gateway.packages import is_this_machine
from tests.support.servers import company_proxy, website

PAGES = {"/simple/": ("text/plain", b"the index")}


def ask(served, head, then=""):
    with served.connect("packages") as connection:
        connection.sendall(f"{head}\r\n\r\n{then}".encode())
        return connection.makefile("rb").read().decode()


def tunnel(served, target):
    return ask(served, f"CONNECT {target} HTTP/1.1", "GET /simple/ HTTP/1.0\r\n\r\n")


@pytest.fixture
def mirror():
    with website(PAGES) as server:
        yield server


@pytest.fixture
def proxy(mirror, monkeypatch):
    """The way to `mirror` under names that are not this machine's."""
    with company_proxy(dict.fromkeys(("a.mirror.test:443", "plain.test:80"), mirror.server_port)) as server:
        for scheme in ("http", "https"):
            monkeypatch.setenv(f"{scheme}_proxy", f"http://me:p%40ss@127.0.0.1:{server.server_port}")
        yield server


def test_a_listed_host_is_reached_through_the_hosts_own_proxy_with_its_login(serve, proxy):
    served = serve(sandbox={"allow_hosts": ["*.mirror.test"]})

    assert tunnel(served, "A.Mirror.test:443").endswith("the index")
    assert proxy.seen[0][1]["Proxy-Authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    assert "own proxy answered HTTP/1.0 403" in tunnel(served, "b.mirror.test:443")


def test_a_mirror_on_plain_http_is_asked_only_for_its_own_site(serve, proxy, mirror):
    served = serve(sandbox={"allow_hosts": ["plain.test:80"]})

    assert ask(served, "GET http://plain.test/simple/ HTTP/1.1\r\nHost: other.test").endswith("the index")
    assert mirror.seen == [("/simple/", {"Host": "plain.test", "Connection": "close"})]


def test_a_host_off_the_list_is_refused_and_reported_once(serve, proxy):
    served = serve(sandbox={"allow_hosts": ["*.mirror.test"]})
    targets = ["other.test:443", "a.mirror.test:22", "a.mirror.test.other.test:443", "other.test\0.mirror.test:443"]

    for target in [*targets, "a.mirror.test@other.test:443"]:
        assert tunnel(served, target).startswith("HTTP/1.1 403")
    assert ask(served, "GET http://a.mirror.test/ HTTP/1.1").startswith("HTTP/1.1 403")

    assert proxy.seen == []
    assert [text.split(": ")[0] for text in served.notices("refused")] == [
        f"Refused {target}" for target in [*targets, "a.mirror.test:80"]
    ]
    assert "sandbox.allow_hosts" in served.notices("refused")[0]


@pytest.mark.parametrize("behind_a_proxy", [False, True])
def test_a_listed_name_that_resolves_to_the_controller_is_refused(serve, mirror, request, behind_a_proxy):
    if behind_a_proxy:
        request.getfixturevalue("proxy")
    targets = [f"{name}:{mirror.server_port}" for name in ("localhost", "127.0.0.1", "127.1", "2130706433")]
    served = serve(sandbox={"allow_hosts": targets})

    for target in targets:
        assert "resolves to the controller's own machine" in tunnel(served, target)
    assert mirror.seen == []


def test_each_address_of_this_machine_is_known_as_its_own():
    own = {entry[4][0] for entry in socket.getaddrinfo(socket.gethostname(), None)}

    assert all(map(is_this_machine, {*own, "::1", "::ffff:127.0.0.1", "0.0.0.0", "fe80::1"}))
    assert not is_this_machine("203.0.113.7")


def test_nonsense_and_a_flood_of_refusals_do_no_harm(serve):
    served = serve()
    for head in ("", "CONNECT", "CONNECT a.test:port HTTP/1.1", "CONNECT [:443 HTTP/1.1"):
        assert ask(served, head) == ""
    for number in range(150):
        assert tunnel(served, f"host-{number}.test:443").startswith("HTTP/1.1 403")

    assert len(served.notices("refused")) == 100
