"""The `farm` command: what it calls, and how it ends."""

import gc
import json
import os
import sys

import farm
from farm.cli import polling
from farm.errors import FarmError
from farm.text import printable


def dispatch() -> None:
    """Scripts poll `ls` and `show`, and loading the parser would take longer than they do."""
    match sys.argv[1:]:
        case ["ls", *flags] if flags in ([], ["--json"]):
            polling.ls(bool(flags))
        case ["show", run, *flags] if flags in ([], ["--json"]) and not run.startswith("-"):
            polling.show(run, bool(flags))
        case _:
            from farm.cli.parser import app

            app(prog_name="farm")


def main() -> None:
    gc.set_threshold(farm.GC_THRESHOLD)
    try:
        dispatch()
    except FarmError as error:
        print(printable(f"farm: {error}\n{error.hint}").rstrip(), file=sys.stderr)
        if "--json" in sys.argv:
            print(json.dumps({"status": "error", "reason": str(error), "hint": error.hint}))
        sys.exit(error.exit_code)
    except Exception:
        # Python's own exit code for a crash is 1, which would read as an app that failed.
        sys.excepthook(*sys.exc_info())
        sys.exit(FarmError.exit_code)
    finally:
        try:
            sys.stdout.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
