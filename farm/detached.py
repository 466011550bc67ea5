"""The process behind `--detach`. It loads the controller only when its turn comes, so that waiting is cheap."""

import json
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from typing import BinaryIO

from farm.runs.queue import Admission, Claim, Ticket

LOG = "controller.log"


def spawn(folder: Path, owner: BinaryIO, claim: Claim, ticket: Ticket) -> None:
    """The child inherits both locks, so the run is never without its owner or its place."""
    locks = (owner.fileno(), ticket.lock.fileno())
    handed = json.dumps([str(folder), asdict(claim), str(ticket.path), *locks])
    with (folder / LOG).open("ab") as log:
        command = [sys.executable, "-P", "-m", "farm.detached", handed]
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, pass_fds=locks, start_new_session=True
        )


if __name__ == "__main__":
    folder, claim, place, *descriptors = json.loads(sys.argv[1])
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    owner, ticket = (os.fdopen(descriptor, "ab") for descriptor in descriptors)
    admission = Admission(Claim(**claim), Path(folder))
    admission.wait(Ticket(Path(place), ticket))

    from farm.loop.conduct import conduct
    from farm.runs.run import Run

    conduct(Run(Path(folder)), owner, admission, ready=None)
