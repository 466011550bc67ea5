"""A host over SSH. Fabric trusts any host key and reads only part of ssh_config, so OpenSSH is asked about both."""

import re
import shlex
import shutil
import subprocess
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import fabric
import paramiko

from farm.errors import BadInput, FarmError

HOST = re.compile(r"(\w[\w.-]*@)?\w[\w.:-]*")
LOG_BYTES = 1500


class KnownHosts(paramiko.MissingHostKeyPolicy):  # type: ignore[misc]
    def __init__(self, name: str, options: dict[str, list[str]]) -> None:
        self.name, (host, *_), (port, *_) = name, options["hostname"], options["port"]
        entry = next(iter(options["hostkeyalias"]), host if port == "22" else f"[{host}]:{port}")
        lines: list[list[str]] = []
        for file in " ".join([*options["userknownhostsfile"], *options["globalknownhostsfile"]]).split():
            command = ["ssh-keygen", "-F", entry, "-f", str(Path(file).expanduser())]
            lines += map(str.split, subprocess.run(command, capture_output=True, text=True).stdout.splitlines())
        revoked = {tuple(line[2:4]) for line in lines if line[0] == "@revoked"}
        self.keys = {tuple(line[1:3]) for line in lines if line[0][0] not in "#@"} - revoked
        if not self.keys:
            hint = f"Log in once with `ssh {name}`, and compare the fingerprint."
            raise BadInput(f"The host key of {name} is not in your known_hosts. Nothing was sent to it.", hint)

    def unknown_kinds(self) -> list[str]:
        """A host has several keys, and must be asked for one that is known."""
        kinds = {kind for kind, _ in self.keys}
        kinds |= {"rsa-sha2-256", "rsa-sha2-512"} if "ssh-rsa" in kinds else set()
        offered = ("ssh-ed25519", "ssh-rsa", "rsa-sha2-256", "rsa-sha2-512")
        return list({*offered, *(f"ecdsa-sha2-nistp{bits}" for bits in (256, 384, 521))} - kinds)

    def missing_host_key(self, client: object, hostname: str, key: paramiko.PKey) -> None:
        if (key.get_name(), key.get_base64()) not in self.keys:
            hint = f"`ssh {self.name}` says more."
            raise BadInput(f"The host key of {self.name} is not the one in known_hosts. Nothing was sent to it.", hint)


class Remote:
    def __init__(self, name: str, config: Path | None) -> None:
        if not HOST.fullmatch(name):
            raise BadInput(f"{name!a} is not a host.", "Write it as for ssh: HOST or USER@HOST.")
        if not shutil.which("ssh"):
            raise FarmError("The `ssh` command is not installed.", "Install OpenSSH's client.")
        self.name = name
        self.ssh = ["ssh", *(["-F", str(config)] if config else []), "-oBatchMode=yes", "-oStrictHostKeyChecking=yes"]
        options = self._options()
        known = KnownHosts(name, options)
        host, user, port = (options[key][0] for key in ("hostname", "user", "port"))
        keys = [path for path in (Path(file).expanduser() for file in options["identityfile"]) if path.exists()]
        self.connection = fabric.Connection(
            host,
            user,
            int(port),
            config=fabric.Config(ssh_config=paramiko.SSHConfig(), lazy=True),
            gateway=self._gateway(options),
            connect_timeout=int(seconds) if (seconds := options["connecttimeout"][0]).isdecimal() else 20,
            connect_kwargs={
                "key_filename": list(map(str, keys)),
                "look_for_keys": False,
                "allow_agent": options["identityagent"] != ["none"],
                "disabled_algorithms": {"keys": known.unknown_kinds()},
            },
        )
        self.connection.client.set_missing_host_key_policy(known)

    def _options(self) -> dict[str, list[str]]:
        if (resolved := subprocess.run([*self.ssh, "-G", self.name], capture_output=True, text=True)).returncode:
            raise BadInput(f"ssh cannot read its configuration: {resolved.stderr.strip()[-300:]}")
        options = defaultdict(list)
        for key, _, value in (line.partition(" ") for line in resolved.stdout.splitlines()):
            options[key].append(value)
        return options

    def _gateway(self, options: dict[str, list[str]]) -> str | None:
        if not options["proxyjump"]:
            command = next(iter(options["proxycommand"]), "")
            return command.replace("%p", options["port"][0]).replace("%r", options["user"][0]) or None
        before, _, last = options["proxyjump"][0].rpartition(",")
        target = f"[{options['hostname'][0]}]:{options['port'][0]}"
        return shlex.join([*self.ssh, *(["-J", before] if before else []), "-W", target, f"ssh://{last}"])

    def run(self, script: str, input: bytes = b"", doing: str = "a command") -> str:
        """A script for sh. Secrets go in `input`, since any user of the host can read a command line."""
        try:
            # Not Connection.run, which sends its input a byte at a time.
            with self.connection.create_session() as channel:
                self.connection.transport.set_keepalive(15)
                channel.exec_command(shlex.join(["sh", "-c", f"exec 2>&1; set -e; umask 077\n{script}"]))
                with suppress(OSError):  # a script that fails early reads no input, and says why
                    channel.sendall(input)
                    channel.shutdown_write()
                output: str = channel.makefile("rb").read().decode(errors="replace").strip()
                code = channel.recv_exit_status()
        except (paramiko.SSHException, OSError, EOFError) as error:
            raise FarmError(f"SSH to {self.name} failed: {error}", f"Check that `ssh {self.name}` works.") from error
        if code:
            raise FarmError(f"{self.name}: {doing} failed.\n{output[-LOG_BYTES:]}")
        return output

    def pipe(self, source: list[str], script: str) -> None:
        """For gigabytes, which OpenSSH carries far faster than Python does."""
        with subprocess.Popen(source, stdout=subprocess.PIPE) as sending:
            command = [*self.ssh, "-T", "-oRemoteCommand=none", "-oServerAliveInterval=15", self.name, script]
            done = subprocess.run(command, stdin=sending.stdout, capture_output=True, text=True, errors="replace")
        if done.returncode or sending.returncode:
            raise FarmError(f"{self.name}: `{script}` failed.\n{done.stderr.strip()[-LOG_BYTES:]}")

    def close(self) -> None:
        self.connection.close()
