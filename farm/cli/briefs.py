"""Turns what the user typed into a run's brief and its first files, or into one clear refusal."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from farm.assets import DEMOS, Files, scaffold
from farm.errors import BadInput
from farm.handoff.destination import require_vacant
from farm.handoff.origin import read_origin
from farm.runs.brief import Brief, Replay, valid_name
from farm.runs.creation import Submission
from farm.runs.inputs import read_added, read_working_tree
from farm.runs.results import Contract, Spec
from farm.runs.run import Run, find_checkpoint
from farm.settings.criteria import read_criteria
from farm.settings.load import load
from farm.settings.model import LOCAL, Settings
from farm.text import read_text

MANIFEST_EXAMPLE = """Add one like this, with a `start` that listens on $PORT:
[app]
install = "npm ci"
build = "npm run build"
start = "npx vite preview --port $PORT\""""


@dataclass(frozen=True)
class Request:
    """What `build` and `fork` are asked for."""

    prompt: str
    spec: Path | None
    add: list[Path]
    criteria: Path | None
    name: str | None
    out: Path | None

    def submission(self, settings: Settings, app: Files, fields: dict[str, Any], **rest: Any) -> Submission:
        """`fields` are the brief's as the run's origin has them, which the request adds to."""
        spec = read_text(self.spec).strip() if self.spec else ""
        if self.spec and not spec:
            raise BadInput(f"The spec {self.spec} is empty.")
        if self.out:
            require_vacant(self.out)
        added, criteria = read_added(self.add), read_criteria(self.criteria)
        if criteria and not settings.checks:
            hint = "Put them in the prompt, or add --set checks=true."
            raise BadInput(f"The recipe `{settings.recipe}` keeps no checks, so it cannot test criteria.", hint)
        fields = fields | {
            "prompt": self.prompt or spec.partition("\n")[0].lstrip("# ") or fields.get("prompt"),
            "spec": spec or fields.get("spec", ""),
            "criteria": list(dict.fromkeys(fields.get("criteria", []) + criteria)),
            "kept": fields.get("kept", []) if settings.checks else [],
            "added": list(dict.fromkeys(fields.get("added", []) + list(added))),
        }
        app = app | {path: file for files in added.values() for path, file in files.items()}
        out = str(self.out.absolute()) if self.out else None
        return Submission(new_brief(self.name, settings=settings, **fields), app, out=out, **rest)


def read_prompt(prompt: str | None, file: Path | None, required: bool) -> str:
    if prompt is not None and file:
        raise BadInput("There are two prompts.", "Give the prompt as an argument or with -f, not both.")
    text = (read_text(file) if file else prompt or "").strip()
    if not text and (required or file or prompt is not None):
        raise BadInput("The prompt is empty.", 'Say what to build: farm build "A kanban board for a small team"')
    if re.search("[\ud800-\udfff]", text):
        raise BadInput("The prompt is not UTF-8 text.")
    return text


def new_brief(name: str | None, **fields: Any) -> Brief:
    return Brief(name=valid_name(name), **fields)


def for_build(request: Request, settings: Settings) -> Submission:
    return request.submission(settings, scaffold(settings.backend), {})


def for_change(request: Request, settings: Settings, repository: Path) -> Submission:
    origin = read_origin(repository)
    require_manifest(origin.files, repository)
    fields = {"start": "change", "kept": origin.kept, "base": origin.base, "note": origin.note}
    home = str(repository.absolute()) if origin.base else None
    return request.submission(settings, origin.files, fields, stored=origin.stored, repository=home)


def for_fork(request: Request, reference: str, assignments: list[str], flags: dict[str, Any]) -> Submission:
    parent, checkpoint = find_checkpoint(reference)
    settings = load(assignments, flags, inherited=parent.settings.model_dump())
    then, brief = parent.state_at(checkpoint), parent.brief
    contract, spec = then.last(Contract), then.last(Spec)
    judged = next((verdict for verdict in reversed(then.verdicts) if verdict.checks), None)
    is_built = brief.start != "new" or brief.job == "eval" or any(c.turn for c in then.checkpoints)
    fields = brief.model_dump(include={"added", "base"}) | {
        "parent": f"{parent.id}@{checkpoint.number}",
        "kept": (contract.criteria if contract else brief.kept) * is_built,
    }
    if request.prompt or request.spec:
        fields["start"] = "change" if is_built else "new"
        if judged:  # a later contract may name what was never built
            fields["kept"] = [finding.criterion for finding in judged.findings]
    else:
        has_begun = is_built and (contract or brief.start == "new")
        fields |= {"prompt": brief.prompt, "criteria": brief.criteria, "spec": spec.text if spec else brief.spec}
        fields["start"] = "continue" if has_begun else brief.start
    stored: dict[str, bytes | Path] = {f"inputs/{path.name}": path for path in parent.inputs.glob("*")}
    if judged:
        stored["inputs/checks"] = parent.evidence(judged.step) / "checks"
    return request.submission(settings, {}, fields, stored=stored, parent=(parent, checkpoint))


def for_replay(original: Run, name: str | None) -> Submission:
    state = original.state
    turns = {step: [c.turn for c in state.checkpoints if c.step == step and not c.closing] for step in state.phases}
    date = original.brief.replay.packages_before if original.brief.replay else state.last_at
    settings = original.settings.model_dump(exclude={"time_limit", "on_end", "group"})
    fields = original.brief.model_dump(exclude={"id", "name", "created", "format"})
    replay = Replay(of=original.id, turns=turns, proven=state.proven, packages_before=date)
    fields |= {"settings": settings, "replay": replay}
    stored: dict[str, bytes | Path] = {"inputs": original.inputs, "recordings": original.recordings}
    if "spec" in state.results and state.spec:
        stored["spec.md"] = state.spec.text.encode()
    start = [checkpoint for checkpoint in state.checkpoints if checkpoint.is_inherited][-1]
    return Submission(new_brief(name, **fields), stored=stored, parent=(original, start))


def for_demo(recipe: str, out: Path | None) -> Submission:
    demos = {path.parent.name: path.parent for path in DEMOS.glob("*/demo.json")}
    if recipe not in demos:
        raise BadInput(f"There is no demo of the recipe `{recipe}`.", f"There is one of: {', '.join(sorted(demos))}.")
    demo = json.loads((demos[recipe] / "demo.json").read_bytes())
    own = load([], {}).model_dump(include={"author", *LOCAL} - {"group", "time_limit"})
    settings = load([], demo.pop("settings"), inherited=own)
    replay = Replay(of="demo", proven=demo.pop("proven"), packages_before=demo.pop("recorded"))
    return Request("", None, [], None, None, out).submission(
        settings,
        scaffold(settings.backend),
        demo | {"replay": replay},
        stored={"recordings": demos[recipe] / "recordings"},
    )


def require_manifest(files: Files, source: object) -> None:
    if "farm.toml" not in files:
        raise BadInput(f"{source} has no farm.toml, which says how to install, build and start it.", MANIFEST_EXAMPLE)


def for_eval(source: Path | str, prompt: str, settings: Settings, wanted: list[str], name: str | None) -> Submission:
    if isinstance(source, Path):
        files = read_working_tree(source)
    else:
        run, checkpoint = find_checkpoint(source)
        files = run.objects.read(checkpoint.tree)
        if not (wanted or prompt):
            wanted = [criterion.text for criterion in run.state.criteria if criterion.must]
        prompt = prompt or run.brief.prompt
    require_manifest(files, source)
    if not (wanted or prompt):
        hint = "Give --criteria FILE, or a prompt that describes it."
        raise BadInput("There is nothing to judge the app against.", hint)
    return Submission(new_brief(name, job="eval", prompt=prompt, settings=settings, criteria=wanted), files)
