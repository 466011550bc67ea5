"""Runs the scaffold's own lint, type check and tests where they belong: in the sandbox image."""

import subprocess
import sys

from farm.assets import SCAFFOLD, as_tar, read_folder
from farm.containers import engine, images
from sandbox.protocol import DATABASE_URL

SCRIPT = f"""
export PATH=/usr/lib/postgresql/17/bin:$PATH DATABASE_URL={DATABASE_URL}
cd /app && tar -x && pg_ctl start --silent -D ~/postgres -o '-k /tmp' -l /tmp/postgres.log && make check
"""

if __name__ == "__main__":
    with engine.client() as api:
        images.ensure(api, print)
    command = ["docker", "run", "--rm", "-i", "--network=none", "--user=agent", images.tag("sandbox")]
    sys.exit(subprocess.run([*command, "sh", "-c", SCRIPT], input=as_tar(read_folder(SCAFFOLD))).returncode)
