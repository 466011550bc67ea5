"""The Docker engine that the user's `docker` command would use."""

import asyncio
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar

import docker
from docker.errors import APIError, DockerException, NotFound
from docker.types import LogConfig, Ulimit

from farm.errors import ContainerLost, FarmError
from farm.settings.model import SandboxSettings

T = TypeVar("T")
RUN_LABEL = "farm.run"
HOME_LABEL = "farm.home"
MAX_FILE_BYTES = 2 << 30
PATIENCE_S = 300


@contextmanager
def client() -> Iterator[docker.APIClient]:
    """A client of its own for each use, since one cannot be shared between threads."""
    try:
        with closing(docker.from_env(use_ssh_client=True, timeout=300)) as connection:
            yield connection.api
    except APIError as error:
        raise FarmError(f"Docker refused: {error.explanation}") from error
    except (DockerException, OSError) as error:
        denied = "Permission denied" in str(error)
        hint = "Add yourself to the `docker` group." if denied else "Start Docker, or set DOCKER_HOST."
        raise ContainerLost(f"No Docker engine answers at {address()}.", f"{hint} `farm doctor` checks it.") from error


async def call(action: Callable[[docker.APIClient], T]) -> T:
    def in_thread() -> T:
        with client() as api:
            return action(api)

    return await asyncio.to_thread(in_thread)


def address() -> str:
    from docker.context import ContextAPI
    from docker.utils import kwargs_from_env

    with suppress(DockerException):
        return str((kwargs_from_env() or ContextAPI.kwargs_from_context())["base_url"])
    return "the current Docker context"


def describe(api: docker.APIClient) -> dict[str, str]:
    if not shutil.which("docker"):
        raise FarmError("The `docker` command is not installed.", "Install Docker's command line client.")
    version = api.version()
    return {"docker": version["Version"], "architecture": version["Arch"]}


def start(
    api: docker.APIClient, image: str, name: str, labels: dict[str, str], limits: SandboxSettings, beside: str | None
) -> str:
    """Start a container with no network of its own, no mounts and no capabilities."""
    file_bytes = min(MAX_FILE_BYTES, limits.disk // 2)
    host_config = api.create_host_config(
        network_mode=f"container:{beside}" if beside else "none",
        cap_drop=["ALL"],
        security_opt=["no-new-privileges"],
        init=True,
        mem_limit=int(limits.memory),
        memswap_limit=int(limits.memory),
        cpu_period=100_000,
        cpu_quota=int(limits.cpus * 100_000),
        pids_limit=limits.processes,
        shm_size="256m",
        ulimits=[Ulimit(name="fsize", soft=file_bytes, hard=file_bytes), Ulimit(name="core", soft=0, hard=0)],
        log_config=LogConfig(type="none"),
        runtime=limits.runtime,
    )
    options: dict[str, Any] = {
        "user": "keeper",
        "labels": labels,
        "host_config": host_config,
        "use_config_proxy": False,
    }
    container: str = api.create_container(image, ["sleep", "infinity"], name=name, **options)["Id"]
    api.start(container)
    return container


def written_bytes(api: docker.APIClient, container: str) -> int:
    return sum(found.get("SizeRw") or 0 for found in api.containers(size=True, filters={"id": container}))


async def still_runs(container: str, report: Callable[[str], None]) -> bool:
    """An engine that does not answer is waited for, and `report` hears of that."""
    for waited in range(PATIENCE_S):
        try:
            return bool(await call(lambda api: api.containers(filters={"id": container, "status": "running"})))
        except ContainerLost as error:
            if not waited:
                report(f"{error} Waiting up to {PATIENCE_S // 60} minutes for it.")
            await asyncio.sleep(1)
    return False


def remove(api: docker.APIClient, container: str) -> None:
    try:
        api.remove_container(container, force=True)
    except APIError as error:
        if not isinstance(error, NotFound) and "already in progress" not in str(error):
            raise


def remove_all(api: docker.APIClient, labels: dict[str, str]) -> None:
    for container in api.containers(all=True, filters={"label": [f"{key}={value}" for key, value in labels.items()]}):
        remove(api, container["Id"])
