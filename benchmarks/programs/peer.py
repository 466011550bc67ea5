"""Runs in the peers' own environment: starts one sandbox, and prints the seconds to each command's end."""

import asyncio
import json
import sys
import tempfile
import time
from pathlib import Path


async def harbor(image, commands):
    from harbor.environments.docker.docker import DockerEnvironment
    from harbor.models.task.config import EnvironmentConfig
    from harbor.models.trial.paths import TrialPaths

    with tempfile.TemporaryDirectory() as folder:
        (paths := TrialPaths(trial_dir=Path(folder, "trial"))).mkdir()
        (definition := Path(folder, "environment")).mkdir()
        began = time.monotonic()
        sandbox = DockerEnvironment(
            definition, "bench", Path(folder).name, paths, EnvironmentConfig(docker_image=image)
        )
        try:
            await sandbox.start(force_build=False)
            for command in commands:
                result = await sandbox.exec(command)
                assert result.return_code == 0, result
                yield time.monotonic() - began
        finally:
            await sandbox.stop(delete=False)


async def swerex(image, commands):
    from swerex.deployment.docker import DockerDeployment
    from swerex.runtime.abstract import Command

    began = time.monotonic()
    sandbox = DockerDeployment(image=image, pull="never", docker_args=["--network", "farm-bench"])
    try:
        await sandbox.start()
        for command in commands:
            await sandbox.runtime.execute(Command(command=command, shell=True, check=True, timeout=60))
            yield time.monotonic() - began
    finally:
        await sandbox.stop()


async def main(peer, image, *commands):
    print(json.dumps([seconds async for seconds in {"Harbor": harbor, "SWE-ReX": swerex}[peer](image, commands)]))


asyncio.run(main(*sys.argv[1:]))
