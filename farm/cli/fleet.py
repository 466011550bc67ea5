"""Commands that set up and look after a fleet."""

import json as jsonlib
from pathlib import Path
from typing import Annotated

import typer

from farm.cli import options

commands = typer.Typer()
fleet = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
commands.add_typer(fleet, name="fleet", help="Spread builds over many hosts.")

Hosts = Annotated[list[str], typer.Argument(metavar="HOST", help="As for ssh: HOST or USER@HOST.")]
Slots = Annotated[int | None, typer.Option(metavar="N", min=1, help="Runs at once. Default: by memory and cores.")]
SshConfig = Annotated[Path | None, typer.Option(metavar="FILE", help="In place of ~/.ssh/config.")]


@fleet.command()
def init(
    address: Annotated[
        str | None, typer.Option(metavar="HOST", help="How the hosts reach this machine. Default: its name.")
    ] = None,
    listen: Annotated[str, typer.Option(metavar="IP", help="Where the port is opened.")] = "0.0.0.0",
    port: Annotated[int, typer.Option(metavar="N", min=1, max=65535, help="The port of Postgres.")] = 54320,
    json: options.Json = False,
) -> None:
    """Start the fleet's Postgres and print its URL. With FARM_FLEET_URL set, prepare that database."""
    from farm.cli import fleet_admin

    url = fleet_admin.init(address, listen, port)
    if json or url:
        print(jsonlib.dumps({"url": url}) if json else url)


@fleet.command()
def add(hosts: Hosts, slots: Slots = None, ssh_config: SshConfig = None, json: options.Json = False) -> None:
    """Install the farm, its images and your key on hosts, and start their workers. Repeat it to upgrade."""
    from farm.cli import fleet_admin

    fleet_admin.add(hosts, slots, ssh_config)
    ls(json)


@fleet.command()
def ls(json: options.Json = False) -> None:
    """List the hosts, with their health, slots and runs."""
    from farm.cli import fleet_admin

    fleet_admin.show(json)


@fleet.command()
def drain(hosts: Hosts, json: options.Json = False) -> None:
    """Move the runs off hosts, which then take no more until they are added again."""
    from farm.cli import fleet_admin

    fleet_admin.drain(hosts)
    ls(json)


@fleet.command()
def remove(
    hosts: Hosts,
    gone: Annotated[bool, typer.Option("--gone", help="The hosts no longer exist: do not log in to them.")] = False,
    ssh_config: SshConfig = None,
    json: options.Json = False,
) -> None:
    """Drain hosts, then take the worker and the key off them."""
    from farm.cli import fleet_admin

    fleet_admin.remove(hosts, gone, ssh_config)
    ls(json)


@fleet.command()
def worker(
    name: Annotated[str | None, typer.Option(metavar="HOST", help="Default: this machine's name.")] = None,
    slots: Slots = None,
    check: Annotated[bool, typer.Option("--check", help="Only check that it could start.")] = False,
) -> None:
    """Carry out the fleet's runs on this machine, until stopped. `farm fleet add` starts this on a host."""
    from farm.cli import fleet_admin

    fleet_admin.work(name, slots, check)
