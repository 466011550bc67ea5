"""Notes the first tool call of a replay that answers otherwise than it did when it was recorded."""

import itertools
import re
from functools import cached_property

from farm.gateway.caller import Caller
from farm.gateway.messages import Json, blocks, latest_results
from farm.gateway.recording import read_exchanges
from farm.runs.run import Run
from farm.text import one_line

# Commit ids, durations and times of day differ in every run.
INCIDENTAL = re.compile(r"\b[0-9a-f]{7,40}\b|\b\d+(\.\d+)? ?m?s\b|\b\d\d:\d\d(:\d\d(\.\d+)?)?")
ASIDE = re.compile(r"\s*<system-reminder>.*?</system-reminder>", re.DOTALL)


def answers(request: Json) -> dict[str, str]:
    return {
        str(result.get("tool_use_id")): ASIDE.sub("", "\n".join(b.get("text", "") for b in blocks(result))).strip()
        for result in latest_results(request)
    }


class DriftWatch:
    def __init__(self, run: Run) -> None:
        self.run, self.found = run, False

    @cached_property
    def recorded(self) -> dict[str, str]:
        exchanges = itertools.chain.from_iterable(map(read_exchanges, self.run.recordings.glob("*.jsonl")))
        return {call: text for _, request in exchanges for call, text in answers(request).items()}

    def observe(self, caller: Caller, request: Json) -> None:
        for call, text in {} if self.found else answers(request).items():
            lines = itertools.zip_longest(self.recorded.get(call, text).splitlines(), text.splitlines(), fillvalue="")
            for then, now in lines:
                if INCIDENTAL.sub("", then) != INCIDENTAL.sub("", now):
                    self.found = True
                    what = f"a tool answered `{one_line(now)}`, where the recording has `{one_line(then)}`"
                    return self.run.notice("drift", f"First drift, in {caller.step} at turn {caller.turn}: {what}.")
        return None
