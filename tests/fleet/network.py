"""Hosts on this machine: each a network namespace with its own sshd, keys, home and Docker engine. Needs root."""

import hashlib
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import platformdirs

from farm.fleet import package
from tests.support.cli import wait_until

PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
# Its own /run, or it would share containerd with this machine's engine, and see this machine's systemd.
BOOT = """mount -t tmpfs none /run && mkdir /run/sshd
dockerd --data-root=$1/data --exec-root=/run/docker --config-file=$1/docker.json --host=unix://$1/socket \
  --bridge=none --iptables=false --ip-forward=false &
exec /usr/sbin/sshd -D -e -f $1/sshd_config"""


def sh(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=os.environ | {"PATH": PATH})
    assert done.returncode == 0, f"{command}: {done.stderr[-2000:]}"
    return done.stdout


def key_pair(path):
    sh("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path)
    return Path(f"{path}.pub").read_text().strip()


def wheels():
    """The hosts have no way out, so this folder is their package index."""
    name = hashlib.sha256(package.LOCK.read_bytes() + sys.version.encode()).hexdigest()[:12]
    if not (folder := platformdirs.user_cache_path("farm-tests", ensure_exists=True) / f"wheels-{name}").exists():
        draft = tempfile.mkdtemp(dir=folder.parent)
        sh(sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "-r", package.LOCK, "-d", draft)
        Path(draft).rename(folder)
    return folder


class Network(ExitStack):
    """A bridge on which this machine has two addresses, so that a host can lose Postgres and keep the model."""

    def __init__(self):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="fleet-", dir="/tmp")))
        self.name, self.prefix = f"fleet{secrets.token_hex(2)}", f"198.18.{secrets.randbelow(256)}"
        self.model_address, self.postgres_address = f"{self.prefix}.1", f"{self.prefix}.2"
        sh("ip", "link", "add", self.name, "address", "02:fa:00:00:00:01", "up", "type", "bridge")
        self.callback(sh, "ip", "link", "delete", self.name)
        for address in (self.model_address, self.postgres_address):
            sh("ip", "address", "add", f"{address}/24", "dev", self.name)
        self.user_key, self.hosts = key_pair(self.folder / "id"), []
        self.known_hosts, self.ssh_config = self.folder / "known_hosts", self.folder / "ssh_config"
        self.known_hosts.touch()
        self.ssh_config.write_text(
            f"Include {self.folder}/*.conf\nHost *\nUser root\nIdentityFile {self.folder}/id\nIdentitiesOnly yes\n"
            f"IdentityAgent none\nUserKnownHostsFile {self.known_hosts}\nGlobalKnownHostsFile /dev/null\n"
        )

    def host(self, name, index):
        self.hosts.append(host := Host(self, name, f"{self.prefix}.{10 + len(self.hosts)}"))
        self.callback(host.remove)
        host.boot(index)
        return host


class Host:
    def __init__(self, network, name, address):
        self.network, self.name, self.address = network, name, address
        self.folder, self.space = network.folder / name, f"{network.name}{address[-2:]}"
        self.installed = self.folder / "home/.farm-fleet"
        self.sshd = None
        sh("ip", "netns", "add", self.space)

    def boot(self, index):
        network, folder, space = self.network, self.folder, self.space
        sh("ip", "link", "add", space, "master", network.name, "up", "type", "veth", "peer", "eth0", "netns", space)
        self.ip("address", "add", f"{self.address}/24", "dev", "eth0")
        for device in ("lo", "eth0"):
            self.ip("link", "set", device, "up")
        (folder / "home").mkdir(parents=True)
        (folder / "bin").mkdir()
        (folder / "bin/python3").symlink_to(Path(sys.executable).resolve())  # the one that the wheels fit
        (folder / "bin/docker").symlink_to(shutil.which("docker"))
        (folder / "docker.json").write_text("{}")
        (folder / "authorized").write_text(network.user_key)
        self.known_as = f"[{self.address}]:2222 {key_pair(folder / 'key')}\n"
        variables = f"HOME={folder}/home PATH={folder}/bin:/usr/bin:/bin DOCKER_HOST=unix://{folder}/socket"
        (folder / "sshd_config").write_text(
            f"ListenAddress {self.address}:2222\nHostKey {folder}/key\nAuthorizedKeysFile {folder}/authorized\n"
            "PidFile none\nStrictModes no\nPermitUserRC no\nUsePAM yes\nAuthenticationMethods publickey\n"
            f"SetEnv {variables} PIP_CONFIG_FILE=/dev/null PIP_NO_INDEX=1 PIP_FIND_LINKS={index}\n"
        )
        (network.folder / f"{self.name}.conf").write_text(f"Host {self.name}\nHostName {self.address}\nPort 2222\n")
        with (folder / "log").open("w") as log:
            command = ["nsenter", f"--net=/run/netns/{space}", "unshare", "--mount", "sh", "-c", BOOT, "sh", folder]
            self.sshd = subprocess.Popen(command, env={"PATH": PATH}, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def wait(self):
        log = self.folder / "log"
        wait_until(lambda: self.sshd.poll() is not None or "API listen" in log.read_text())
        assert self.sshd.poll() is None, log.read_text()[-2000:]

    def ip(self, *arguments):
        sh("ip", "-n", self.space, *arguments)

    def docker(self, *arguments):
        return sh("docker", "--host", f"unix://{self.folder}/socket", *arguments)

    def processes(self, *words):
        """Those in this host's namespace with one of these words in their command."""
        found = []
        for pid in sh("ip", "netns", "pids", self.space).split():
            with suppress(OSError):
                if any(word in Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ") for word in words):
                    found.append(int(pid))
        return found

    def kill(self, *words, number=signal.SIGKILL):
        """All stand still first, so that none sees another die."""
        pids = self.processes(*words)
        for sent in (signal.SIGSTOP, number, signal.SIGCONT):
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, sent)
        return pids

    def kill_farm(self):
        return self.kill("host.sh supervise", "fleet worker", "farm.fleet.carrier")

    def cut_off(self):
        self.ip("route", "add", "blackhole", self.network.postgres_address)

    def reconnect(self):
        self.ip("route", "delete", "blackhole", self.network.postgres_address)

    def remove(self):
        self.kill_farm()
        with suppress(AssertionError):
            self.docker("rm", "-f", *self.docker("ps", "-aq").split())
        self.kill("dockerd", number=signal.SIGTERM)
        with suppress(AssertionError):
            wait_until(lambda: not self.processes("dockerd"), 30)
        self.kill("")
        if self.sshd:
            self.sshd.wait()
        sh("ip", "netns", "delete", self.space)
