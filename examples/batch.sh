#!/bin/sh
# Builds each PROMPTS/NAME.md into OUT/NAME, for $300 in all. Run it again, and finished builds cost nothing.
# Usage: batch.sh PROMPTS OUT
set -eu
prompts=$1 out=$2
set --
for prompt in "$prompts"/*.md; do
  name=$(basename "$prompt" .md)
  farm build -f "$prompt" --name "$name" --out "$out/$name" --detach \
    --budget 100 --set group.name=batch --set group.budget=300
  set -- "$@" "$name"
done
farm wait "$@"
