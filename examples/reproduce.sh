#!/bin/sh
# Loads a colleague's snapshot (farm snapshot RUN -o FILE), shows its tables, and replays it with no key.
# Usage: reproduce.sh FILE
set -eu
run=$(farm restore "$1")
farm shell "$run" -- sh -c 'psql "$DATABASE_URL" -c "\dt"'
farm replay "$run"
