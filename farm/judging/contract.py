"""The criteria that an app is held to, fixed before it is built."""

from pydantic import BaseModel, Field, ValidationError

from farm.agents.conversation import Conversation
from farm.agents.prompting import answer_schema, render
from farm.errors import FarmError
from farm.gateway.caller import Caller
from farm.runs.brief import Brief
from farm.runs.results import Contract, Criterion, Spec
from farm.site import Site


class Proposed(BaseModel):
    text: str = Field(min_length=1)
    must: bool
    taste: bool = False


class Proposal(BaseModel):
    criteria: list[Proposed] = Field(max_length=300)
    users_taste: list[str] = []


def given(brief: Brief) -> list[Criterion]:
    return [Criterion(id=f"U{number}", text=text) for number, text in enumerate(brief.criteria, 1)]


def without_evaluator(brief: Brief) -> Contract:
    """The user's criteria as they are. An app that is to be judged needs at least one."""
    whole = Criterion(id="C1", text="The app does all that the request asks for.")
    return Contract(criteria=given(brief) or [whole] * (brief.settings.evaluation != "off"))


def combine(brief: Brief, proposal: Proposal, derive: bool) -> list[Criterion]:
    users = [criterion.model_copy(update={"taste": criterion.id in proposal.users_taste}) for criterion in given(brief)]
    return users + [
        Criterion(id=f"C{n}", **entry.model_dump()) for n, entry in enumerate(proposal.criteria, 1) if derive
    ]


async def draw_up(site: Site, step: str, spec: Spec | None, derive: bool) -> Contract:
    """Without `derive`, the evaluator only says which of the user's criteria are matters of taste."""
    run = site.run
    async with site.box("evaluator", "contract") as box:
        caller = Caller("evaluator", step, site.gateway.recording(step))
        evaluator = Conversation(site, box, caller, render("contract", run), schema=answer_schema(Proposal))
        prompt = render("derive", run, spec=spec, criteria=given(run.brief), derive=derive)
        for _ in range(2):
            try:
                criteria = combine(run.brief, Proposal.model_validate((await evaluator.ask(prompt)).answer), derive)
            except ValidationError:
                criteria = []
            if any(criterion.must and not criterion.taste for criterion in criteria):
                return Contract(criteria=criteria)
            prompt = "Answer with the StructuredOutput tool. At least one `must` criterion has to be a behaviour."
    if run.brief.criteria and not derive:
        return without_evaluator(run.brief)
    raise FarmError("The evaluator wrote no criterion that a check could test.")
