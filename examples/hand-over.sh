#!/bin/sh
# Writes a run's repository and its report into one folder, for a developer.
# Usage: hand-over.sh RUN FOLDER
set -eu
mkdir -p "$2"
farm report "$1" -o "$2/report.html"
farm export "$1" "$2/repository"
