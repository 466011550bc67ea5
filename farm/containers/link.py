"""The link: SSH over a `docker exec` stream, so that a container needs no network and no published port."""

import asyncio
import os
import socket
import tempfile

import asyncssh

from farm.errors import ContainerLost
from farm.text import one_line

_reapers: set[asyncio.Task[int]] = set()


async def connect(container: str, user: str) -> asyncssh.SSHClientConnection:
    ours, theirs = socket.socketpair()
    log = tempfile.TemporaryFile()  # noqa: SIM115
    with theirs:
        # In a session of its own, so that Ctrl-C leaves the link up for the last checkpoint.
        process = await asyncio.create_subprocess_exec(
            *("docker", "exec", "-i", "-u", user, container, "/usr/sbin/sshd", "-i", "-f", "/opt/farm/sshd_config"),
            stdin=theirs.fileno(),
            stdout=theirs.fileno(),
            stderr=log,
            start_new_session=True,
        )
    _reapers.add(reaper := asyncio.create_task(process.wait()))
    reaper.add_done_callback(_reapers.discard)
    try:
        return await asyncssh.connect(
            "container",
            sock=ours,
            username=user,
            # None of the user's own SSH configuration, keys or agent takes part.
            config=None,
            known_hosts=None,
            client_keys=None,
            agent_path=None,
            gss_host=None,
            x509_trusted_certs=None,
            x509_trusted_cert_paths=None,
            kex_algs=["curve25519-sha256"],
            encryption_algs=["aes128-gcm@openssh.com"],
            compression_algs=None,
            connect_timeout=120,
            keepalive_interval=30,
            keepalive_count_max=6,
        )
    except (OSError, asyncssh.Error) as error:
        ours.close()
        said = one_line(os.pread(log.fileno(), 1000, 0).decode(errors="replace") or str(error), 300)
        raise ContainerLost(f"Container {container[:12]} does not answer ({said}).") from error
    finally:
        log.close()
