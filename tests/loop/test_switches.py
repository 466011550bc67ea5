"""Each part of the loop can be turned off alone, and a context can be compacted or reset."""

import re

import pytest

from tests.support import counter, notes
from tests.support.model import answer, bash, say, write

SPRINTS = "plan sprints propose-1 review-1 build-1 self-evaluation qa-1".split()


def cooperate(model):
    """Every role does what it is asked, whatever the order."""

    def planner(request):
        return (
            answer(slices=[{"title": "Adding", "goal": "Add adds one"}]) if request.body.get("tools") else say("# Plan")
        )

    def contract(request):
        return answer(agreed=True) if "<proposal>" in request.new else notes.contract("Add adds one")

    def generator(request):
        if "propose its contract" in request.new:
            return write("docs/contracts/sprint-1.md", "## Criteria\n- Add adds one\n")
        return (
            counter.write_app() if re.search("Build (it|this sprint)", request.new) else say(f"{len(model.requests)}")
        )

    def evaluator(request):
        return notes.look() + counter.checks(c1_adds=counter.ADDS) if "# Criteria" in request.new else notes.report()

    for role in (planner, contract, generator, evaluator):
        role.forever = True
        model.script(role.__name__, role)


@pytest.mark.parametrize(
    ("switch", "phases"),
    [
        ("planner=false", SPRINTS[1:]),
        ("contract=false", [*SPRINTS[:2], *SPRINTS[4:]]),
        ("slices=none", ["plan", "contract", *SPRINTS[4:]]),
        ("self_evaluation=false", [*SPRINTS[:5], "qa-1"]),
        ("evaluation=off", [*SPRINTS[:2], *SPRINTS[4:6], "stage-1"]),
    ],
)
@pytest.mark.slow
def test_a_switch_removes_its_own_part_and_no_other(farm, model, switch, phases):
    cooperate(model)
    built = farm.build("--recipe", "sprints", "--set", switch, "--set", "backend=false").exited(0)
    assert [name.removeprefix("sprint1-") for name in built.phases] == phases


def test_a_full_context_is_compacted_and_the_conversation_goes_on(farm, model):
    model.script("generator", counter.write_app(), bash("echo more").using(cache_read_input_tokens=99_000), say())
    model.script("compaction", say("<summary>A counter is written.</summary>"))

    built = farm.solo("--set", "compact_window=100000", "--set", "backend=false").exited(0)

    assert "A counter is written." in str(model.seen("generator")[-1].body["messages"])
    assert "compaction" in [notice["topic"] for notice in built.json["notices"]]
    assert built.json["cost_usd"] == pytest.approx(model.ledger_usd)


def test_a_full_context_is_reset_from_its_own_notes(farm, model):
    full = {"cache_read_input_tokens": 61_000}
    model.script("generator", counter.write_app().using(**full), bash("sleep 1").using(**full))
    model.script("generator", write("progress.log", "The README is left.\n").using(**full), say().using(**full))
    model.script("generator", write("README.md", "A counter\n"), say("Finished."))

    built = farm.solo("--set", "context=reset", "--set", "compact_window=100000", "--set", "backend=false").exited(0)

    requests = model.seen("generator")
    assert "Your context is nearly full" in requests[2].new
    assert "The README is left." in requests[4].new and len(requests[4].body["messages"]) <= 2
    assert built.files()["README.md"] == b"A counter\n" and not model.seen("compaction")


def test_a_person_can_edit_the_spec_before_the_build(farm, model):
    model.script("planner", say("# Counter\n\nIt counts up."))
    model.script("generator", write("frontend/public/a.txt"), say())

    paused = farm.solo("--set", "planner=true", "--set", "stop_after=plan", "--set", "backend=false").exited(3)
    spec = paused.run.folder / "spec.md"
    assert str(spec) in paused.json["hint"] and not model.seen("generator")
    spec.write_bytes(b"\xef\xbb\xbf" + spec.read_bytes().replace(b"up", b"down").replace(b"\n", b"\r\n"))
    resumed = farm("resume", paused.json["id"], "--json").exited(0)

    assert resumed.files()["docs/spec.md"] == b"# Counter\n\nIt counts down.\n"
    assert "It counts down." in model.seen("generator")[0].new and len(model.seen("planner")) == 1


def test_a_finished_spec_own_prompts_and_added_files_reach_the_generator(farm, model):
    (farm.folder / "my spec.md").write_text("# Tally\n\nIt counts in tens.")
    (farm.folder / "logo.svg").write_text("<svg/>")
    (prompts := farm.folder / "prompts").mkdir()
    (prompts / "generator.md").write_text(
        '{% include "farm/generator.md" %}\nWrite in Welsh, for {{ settings.budget }}.'
    )
    (farm.folder / "mine.toml").write_text('prompts = "prompts"\nevaluation = "off"\nbackend = false\nbudget = 40\n')
    model.script("generator", bash("cp assets/logo.svg frontend/"), say())

    built = farm("build", "--spec", "my spec.md", "--recipe", "mine.toml", "--add", "logo.svg", "--json").exited(0)

    first = model.seen("generator")[0]
    assert "It counts in tens." in first.new and "- assets/logo.svg" in first.new and not model.seen("planner")
    assert "Write in Welsh, for 40.0." in str(first.body["system"])
    assert built.json["prompt"] == "Tally" and built.files()["frontend/logo.svg"] == b"<svg/>"
