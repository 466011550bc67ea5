"""Has several checkpoints judged side by side, each as a run of its own."""

import asyncio
import hashlib
import json
from dataclasses import replace
from pathlib import Path

from farm.agents.prompting import originals
from farm.cli.launch import Launch
from farm.cli.progress import say
from farm.cli.waiting import wait_for
from farm.loop.preflight import preflight
from farm.runs import home, inbox
from farm.runs.creation import Submission
from farm.runs.run import Run
from farm.settings.model import LOCAL


def name_for(submission: Submission, source: str) -> str:
    """The same question has the same name, so it is paid for once."""
    brief = submission.brief.model_dump_json(exclude={"id": True, "created": True, "settings": {"budget", *LOCAL}})
    return "judge-" + hashlib.sha256(json.dumps([source, brief, originals()]).encode()).hexdigest()[:12]


def begin(submission: Submission, source: str) -> Path:
    launch, brief = Launch(as_json=True, detach=True), submission.brief
    if not (folder := home.named(name := name_for(submission, source))):
        return launch.start(replace(submission, brief=brief.model_copy(update={"name": name}))).folder
    if home.listed(folder)["status"] in ("stopped", "error"):
        ready = asyncio.run(preflight(brief.settings, live=True, progress=say))
        owner = home.take(folder)
        launch.enqueue(Run(folder), owner, ready, brief.settings.budget)
    return folder


def judge_all(submissions: dict[str, Submission]) -> list[Run]:
    """The keys say what each one judges, as RUN@N or RUN/PHASE."""
    folders: list[Path] = []
    try:
        for source, submission in submissions.items():
            folders.append(begin(submission, source))
            say(f"Run {folders[-1].name} judges {source}.")
        wait_for(folders)
    except BaseException:  # nothing goes on spending behind a command that has ended
        for folder in folders:
            inbox.ask_to_stop(folder)
        raise
    judges = list(map(Run, folders))
    for summary in (judge.summary() for judge in judges if judge.state.status not in home.FINAL):
        say(f"Run {summary['id']} did not finish: {summary['reason']} The same command again resumes it.")
    return judges


def exit_code(judges: list[Run]) -> int:
    statuses = [judge.summary()["status"] for judge in judges]
    return max((home.EXIT_CODES[status] for status in statuses if status not in home.FINAL), default=0)
