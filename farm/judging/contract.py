"""The criteria that an app is held to, fixed before it is built."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from pydantic import BaseModel, Field, ValidationError

from farm.agents.conversation import Conversation
from farm.agents.prompting import answer_schema, render
from farm.errors import FarmError
from farm.gateway.caller import Caller
from farm.judging.report import Explanation, by_id
from farm.runs.results import Contract, Criterion, Retired
from farm.runs.run import Run
from farm.site import Site


class Proposed(BaseModel):
    text: str = Field(min_length=1)
    must: bool
    taste: bool = False


class Proposal(BaseModel):
    criteria: list[Proposed] = Field(max_length=300)
    users_taste: list[str] = Field([], description="Leave out unless asked for")
    retired: list[Explanation] = Field([], description="Leave out unless asked for")


def standing(run: Run) -> list[Criterion]:
    """What the app is held to so far."""
    return contract.criteria if (contract := run.state.last(Contract)) else run.brief.kept


def numbered(run: Run, letter: str, proposed: Iterable[Proposed]) -> list[Criterion]:
    """An id is never used twice, since checks are named for it."""
    ids = [entry.id for entry in (*run.brief.kept, *run.state.criteria)]
    last = max((int(id[1:]) for id in ids if id[0] == letter), default=0)
    return [Criterion(id=f"{letter}{n}", **entry.model_dump()) for n, entry in enumerate(proposed, last + 1)]


def musts(texts: Iterable[str]) -> list[Proposed]:
    return [Proposed(text=text, must=True) for text in texts]


def given(run: Run) -> list[Criterion]:
    known = {criterion.text for criterion in run.brief.kept if criterion.must}
    return numbered(run, "U", musts(text for text in run.brief.criteria if text not in known))


def extended(run: Run, new: list[Criterion], retiring: Iterable[Explanation] = ()) -> Contract:
    """Only what an earlier run brought can be retired, and never what the user has asked for again."""
    reasons = by_id(list(retiring))
    retired = [
        Retired(id=c.id, text=c.text, reason=reasons[c.id])
        for c in standing(run)
        if c.id in reasons and c in run.brief.kept and c.text not in run.brief.criteria
    ]
    gone = {entry.id for entry in retired}
    return Contract(criteria=[c for c in standing(run) if c.id not in gone] + new, retired=retired)


@asynccontextmanager
async def signatory(site: Site, step: str, answer: type[BaseModel]) -> AsyncIterator[Conversation]:
    async with site.box("evaluator", "contract") as box:
        caller = Caller("evaluator", step, site.gateway.recording(step))
        yield Conversation(site, box, caller, render("contract", site.run), schema=answer_schema(answer))


async def draw_up(site: Site, step: str, derive: bool) -> Contract:
    """Without `derive`, the evaluator only says which criteria are matters of taste, and which no longer apply."""
    run = site.run
    async with signatory(site, step, Proposal) as evaluator:
        prompt = render("derive", run, given=given(run), derive=derive)
        for _ in range(2):
            try:
                proposal = Proposal.model_validate((await evaluator.ask(prompt)).answer)
            except ValidationError:
                proposal = Proposal(criteria=[])
            new = [c.model_copy(update={"taste": c.id in proposal.users_taste}) for c in given(run)]
            new += numbered(run, "C", proposal.criteria if derive else [])
            contract = extended(run, new, proposal.retired)
            if any(c.must and not c.taste for c in (new if derive else contract.criteria)):
                return contract
            prompt = "Answer with the StructuredOutput tool. At least one `must` criterion has to be a behaviour."
    if not derive:
        return extended(run, given(run))
    raise FarmError("The evaluator wrote no criterion that a check could test.")
