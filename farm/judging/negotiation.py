"""A sprint's contract: the generator proposes it in a file, and the evaluator agrees or objects."""

import re

from pydantic import BaseModel

from farm.agents.prompting import render
from farm.errors import BadInput
from farm.judging.contract import Proposed, musts, numbered, signatory
from farm.runs.results import Review, Slice
from farm.settings.criteria import parse
from farm.site import Site

HEADING = re.compile(r"^#+ *Criteria *$", re.MULTILINE | re.IGNORECASE)


class Opinion(BaseModel):
    agreed: bool
    objections: list[str] = []
    missing: list[Proposed] = []
    taste: list[str] = []


def proposed_criteria(text: str, path: str) -> list[Proposed]:
    if not (heading := HEADING.search(text)):
        raise BadInput(f"{path} is missing, or has no heading `## Criteria`.")
    section = re.split(r"^##? ", text[heading.end() :], maxsplit=1, flags=re.MULTILINE)[0]
    items = parse("\n" * text.count("\n", 0, heading.end()) + section, path)
    return [Proposed(text=item.removeprefix("(should) "), must=not item.startswith("(should) ")) for item in items]


async def review(site: Site, step: str, sprint: Slice, path: str, earlier: Review | None) -> Review:
    run = site.run
    file = run.objects.read(run.state.checkpoints[-1].tree, path).get(path)
    text = file.content.decode(errors="replace")[:100_000] if file else ""
    try:
        proposed = proposed_criteria(text, path)
    except BadInput as error:
        fallback = earlier.criteria if earlier else numbered(run, "C", musts([sprint.goal]))
        return Review(agreed=False, objections=[f"{error} {error.hint}".strip()], criteria=fallback)
    criteria = numbered(run, "C", proposed)
    async with signatory(site, step, Opinion) as evaluator:
        prompt = render("review", run, sprint=sprint, proposal=text, proposed=criteria, earlier=earlier)
        opinion = await evaluator.answer(prompt, Opinion, "The evaluator did not review the contract.")
    for entry, criterion in zip(proposed, criteria, strict=True):
        entry.taste = criterion.id in opinion.taste
    objections = opinion.objections + [f"Add: {entry.text}" for entry in opinion.missing]
    if not any(entry.must and not entry.taste for entry in proposed + opinion.missing):
        objections.append("At least one criterion must be a behaviour that has to pass.")
        proposed += musts([sprint.goal])
    agreed = opinion.agreed and objections == opinion.objections
    return Review(agreed=agreed, objections=objections, criteria=numbered(run, "C", proposed + opinion.missing))
