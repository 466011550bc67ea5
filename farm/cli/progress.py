"""Progress on stderr: a live status line on a terminal, plain lines elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from farm.runs import events
from farm.runs.results import Built, Contract, Proof, Result, Review, Slices, Spec, Verdict
from farm.runs.run import Run
from farm.text import duration, one_line, printable


def say(text: str) -> None:
    with suppress(OSError):  # a run goes on when its terminal is gone
        print(printable(text), file=sys.stderr, flush=True)


def emit(text: str) -> None:
    """A line of data. A reader that has left does not end the run."""
    with suppress(BrokenPipeError):
        print(text, flush=True)


def describe_result(result: Result) -> str:
    match result:
        case Spec():
            return one_line(result.text.splitlines()[0].lstrip("# "))
        case Contract():
            return f"{len(result.criteria)} criteria, {sum(c.must for c in result.criteria)} of them `must`"
        case Built():
            if result.decision:
                return f"{result.decision.choice}: {one_line(result.decision.reason, 200)}"
            return ("cut short by a limit" if result.cut_short else "done") if result.changed else "changed nothing"
        case Slices():
            return one_line("; ".join(entry.title for entry in result.slices), 400)
        case Review():
            return "agreed" if result.agreed else one_line(f"not agreed: {' '.join(result.objections)}", 200)
        case Verdict() | Proof():
            return result.reason


def describe(event: events.Event) -> str:
    """An event as a line for people. Empty for the ledger's."""
    match event:
        case events.Started():
            return f"started, with a budget of ${event.budget:g}"
        case events.StepStarted():
            return f"{event.step}: {event.role} starts"
        case events.StepFinished():
            return f"{event.step}: {describe_result(event.result)}"
        case events.Acted():
            return f"  {event.tool or event.role + ':'} {event.text}"
        case events.Checkpoint():
            return f"  checkpoint {event.number}  {one_line(event.message.partition(chr(10))[0])}".rstrip()
        case events.Notice():
            return f"  ! {one_line(event.text, 400)}"
        case events.Steered():
            return f"  the {event.role} was told: {one_line(event.text, 400)}"
        case events.Slept():
            return f"  the machine slept for {duration(event.seconds)}"
        case events.Ended():
            return f"{event.status}: {event.reason}"
    return ""


def log_line(event: events.Event) -> str:
    return f"{event.at.astimezone():%H:%M:%S} {printable(text)}" if (text := describe(event)) else ""


def spend(run: Run) -> str:
    return "replay, no spend" if run.brief.replay else f"${run.state.cost_usd:.2f} of ${run.state.budget:g}"


@contextmanager
def live_status(run: Run) -> Iterator[Callable[[events.Event], None]]:
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    began, action, spinner = time.monotonic() - run.state.seconds, "", Spinner("dots")

    def status() -> Text:
        phase = run.state.phase.name if run.state.phase else ""
        head = f" {phase}  {duration(time.monotonic() - began)}  {spend(run)}  "
        return Text.assemble(
            str(spinner.render(time.monotonic())), (head, "bold"), (action, "dim"), no_wrap=True, overflow="ellipsis"
        )

    def show(event: events.Event) -> None:
        nonlocal action
        if isinstance(event, events.Acted | events.StepStarted):
            action = printable(describe(event)).strip()
        elif not isinstance(event, events.Ended) and (line := log_line(event)):
            with suppress(OSError):
                live.console.print(Text(line, "yellow" if isinstance(event, events.Notice) else ""))

    with Live(get_renderable=status, console=Console(stderr=True), transient=True, redirect_stdout=False) as live:
        yield show


@contextmanager
def plain_lines(run: Run) -> Iterator[Callable[[events.Event], None]]:
    def show(event: events.Event) -> None:
        if not isinstance(event, events.Ended) and (line := log_line(event)):
            say(f"{line}  ({spend(run)})" if isinstance(event, events.StepFinished) else line)

    yield show


@contextmanager
def watching(run: Run) -> Iterator[None]:
    if run.brief.note:
        say(run.brief.note)
    with (live_status if sys.stderr.isatty() else plain_lines)(run) as show:
        run.listeners.append(show)
        try:
            yield
        finally:
            run.listeners.remove(show)
