"""A sandbox's start, side by side with Harbor and SWE-ReX on the same image.

The peers need Python 3.12 (python3.12 on the PATH) and Docker Compose. Their image is the farm's, with the
scaffold's source and SWE-ReX's server added, so that neither has anything to copy or install.
"""

import asyncio
import json
import os
import shutil
import statistics
import subprocess
import time
from collections import defaultdict

import platformdirs

from benchmarks.scratch import PROGRAMS, scratch_farm, scratch_site
from farm.assets import File, as_tar, scaffold
from farm.cli.table import table
from farm.containers import host, images
from sandbox.protocol import DATABASE_URL
from sandbox.services import POSTGRES
from tests.support.cli import docker

PEERS = {"Harbor": "harbor==0.26.0", "SWE-ReX": "swe-rex==1.4.0"}
IMAGE = "farm-bench:peers"
ROUNDS = 5
SERVE = (  # SWE-ReX has port 8000
    f"cd /app; PORT=8100 DATABASE_URL={DATABASE_URL} setsid make start > /dev/null 2>&1 < /dev/null & "
    "until curl -sf --noproxy '*' localhost:8100/api/health; do sleep 0.03; done"
)
WITH_POSTGRES = (
    f"PATH=$PATH:/usr/lib/postgresql/17/bin setsid sh -c '{POSTGRES}' > /dev/null 2>&1 < /dev/null & {SERVE}"
)


def set_up_peers(folder):
    """Their Python, and an environment in which `docker compose` works."""
    venv = platformdirs.user_cache_path("farm") / "peers"
    if not (venv / "bin/harbor").exists():
        subprocess.run(["python3.12", "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "-q", *PEERS.values(), "aiohttp"], check=True)
    index = "".join(f"{name}={url} " for name, url in host.mirrors().items())
    dockerfile = f"""FROM {images.tag("sandbox")}
COPY ca.pem /ca.pem
RUN uv venv -q /rex
RUN {index} SSL_CERT_FILE=/ca.pem uv pip install -q --compile-bytecode -p /rex {PEERS["SWE-ReX"]} aiohttp
COPY --chown=agent:agent app /app
ENV PATH=$PATH:/rex/bin
USER agent
"""
    files = {f"app/{path}": file for path, file in scaffold(True).items()}
    files |= {"Dockerfile": File(dockerfile.encode()), "ca.pem": File(host.ca_bundle())}
    subprocess.run(["docker", "build", "-q", "-t", IMAGE, "-"], input=as_tar(files), check=True, capture_output=True)
    environment = os.environ | {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    if compose := shutil.which("docker-compose"):
        (plugins := folder / "cli-plugins").mkdir()
        (plugins / "docker-compose").symlink_to(compose)
        environment["DOCKER_CONFIG"] = str(folder)
    return venv / "bin/python", environment


async def ours(model):
    async with scratch_site(model, files := scaffold(True)) as site:
        began = time.monotonic()
        async with site.box("sandbox", "first") as box:
            await box.run("true")
            first = time.monotonic() - began
        began = time.monotonic()
        async with site.sandbox("app", {f"app/{path}": file for path, file in files.items()}) as box:
            await box.run(SERVE)
            return first, time.monotonic() - began


def main():
    samples = defaultdict(list)
    with scratch_farm() as (farm, model):
        python, environment = set_up_peers(farm.folder)
        # SWE-ReX publishes a port, which this network keeps on loopback.
        docker("network", "create", "-o", "com.docker.network.bridge.host_binding_ipv4=127.0.0.1", "farm-bench")
        try:
            for _ in range(ROUNDS):
                samples["farm"].append(asyncio.run(ours(model)))
                for peer in PEERS:
                    command = [python, PROGRAMS / "peer.py", peer, IMAGE, "true", WITH_POSTGRES]
                    done = subprocess.run(command, env=environment, capture_output=True, text=True)
                    assert done.returncode == 0, done.stderr[-3000:]
                    samples[peer].append(json.loads(done.stdout.splitlines()[-1]))
        finally:
            docker("network", "rm", "farm-bench")
            docker("rmi", IMAGE)
    rows = [[name, *(f"{statistics.median(c):.2f} s" for c in zip(*own, strict=True))] for name, own in samples.items()]
    print(table([[f"median of {ROUNDS}", "first command", "app answering"], *rows]))


if __name__ == "__main__":
    main()
