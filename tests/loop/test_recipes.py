"""Each recipe's own flow, a failure included."""

import pytest

from tests.support import counter, notes
from tests.support.counter import ADDS, BREAK_ADDING, MEND_ADDING, checks
from tests.support.model import answer, bash, browser, commit, say, write

TITLED = 'page.goto("/")\nexpect(page).to_have_title("Counter")'


def propose(sprint, *criteria):
    text = "## Scope\nA little.\n\n## Criteria\n" + "".join(f"- {criterion}\n" for criterion in criteria)
    return write(f"docs/contracts/sprint-{sprint}.md", text)


def slices(*titles, criteria=False):
    return answer(
        slices=[{"title": t, "goal": f"{t} works", "criteria": [f"{t} is proven"] * criteria} for t in titles]
    )


@pytest.mark.slow
def test_sprints_are_negotiated_repaired_and_guarded_by_earlier_checks(farm, model):
    (farm.folder / "criteria.md").write_text("- The page has a title\n")
    model.script("planner", say("# Counter"), slices("Adding", "Title"))
    model.script("generator", propose(1, "It works"), say())
    model.script("contract", answer(agreed=False, objections=["C1 is vague"]))
    model.script(
        "generator", bash("sed -i 's/It works/Add adds one/' docs/contracts/sprint-1.md; cat docs/*/*review.md")
    )
    model.script("generator", say("Revised."))
    model.script("contract", answer(agreed=True))
    model.script("generator", counter.write_app(), say("Built."), say("Tried it."))
    model.script("evaluator", notes.look() + checks(c1_adds=ADDS), notes.report())
    # The second sprint's first proposal has no criteria, and its second is still disputed at the bound.
    model.script("generator", write("docs/contracts/sprint-2.md", "Trust me."), say("Proposed."))
    model.script(
        "generator", bash("printf '\\n## Criteria\\n- (should) It is pretty\\n' >> docs/contracts/sprint-2.md")
    )
    model.script("generator", say("Listed."))
    model.script("contract", answer(agreed=False, missing=[{"text": "The title says Counter", "must": True}]))
    model.script("generator", bash(BREAK_ADDING), say("Built again."), say("Tried it again."))
    model.script("evaluator", notes.look() + checks("test_more.py", c2_x=TITLED, c3_x=TITLED, u1_x=TITLED))
    model.script("evaluator", notes.report(causes={"C1": "It adds two now"}))
    model.script("generator", bash(MEND_ADDING), say("Mended."))
    model.script("evaluator", notes.look(), notes.report())

    built = farm.build("--recipe", "sprints", "--criteria", "criteria.md", "--set", "negotiation_rounds=2").exited(0)

    talks = ["propose-1", "review-1", "propose-2", "review-2", "build-1", "self-evaluation", "qa-1"]
    assert built.phases == [
        *("plan", "sprints"),
        *(f"sprint1-{name}" for name in talks),
        *(f"sprint2-{name}" for name in (*talks, "build-2", "qa-2")),
    ]
    assert [(c["id"], c["text"], c["must"], c["status"]) for c in built.json["criteria"]] == [
        ("C1", "Add adds one", True, "passed"),
        ("C2", "It is pretty", False, "passed"),
        ("C3", "The title says Counter", True, "passed"),
        ("U1", "The page has a title", True, "passed"),
    ]
    assert [verdict.reason for verdict in built.run.state.verdicts][1] == "Failed: C1."
    heard = [request.new for request in model.seen("generator")]
    assert "C1 is vague" in heard[2] and "# Objections" in heard[3]
    assert any("no heading `## Criteria`" in text for text in heard)
    assert len({request.headers["X-Claude-Code-Session-Id".lower()] for request in model.seen("generator")}) == 1
    assert "Sprint 1 of 2 (Adding)" in model.seen("evaluator")[0].new


def test_each_feature_has_a_fresh_context_and_is_done_only_by_its_check(farm, model):
    model.script("planner", say("# Counter"), slices("Adding", "Title", "Never reached", criteria=True))
    model.script("generator", counter.write_app() + write("progress.log", "The port is in $PORT.\n") + commit("Count"))
    model.script("generator", say())
    written = checks(c1_adds=ADDS, d1_odd='assert app.api("GET", "/add").text() == "7"')
    defect = {"id": "D1", "title": "It starts low", "severity": "minor", "cause": "server.py"}
    model.script("evaluator", notes.look() + written, answer(summary="Fine.", defects=[defect]))
    model.script("generator", write("done.txt", "Title: passes"), say("The feature is complete."))
    model.script(
        "evaluator", notes.look() + checks("test_more.py", c2_title=TITLED.replace('"Counter"', '"X", timeout=1'))
    )
    model.script("evaluator", answer(summary="No.", causes=[{"id": "C2", "text": "There is no such title"}]))

    built = farm.build("--recipe", "features", "--set", "rounds=1").exited(1)

    assert built.phases == ["plan", "features", *(f"feature{n}-{name}" for n in (1, 2) for name in ("build-1", "qa-1"))]
    assert built.json["reason"] == "Feature 2 of 3 (Title): Failed: C2."
    assert built.statuses == {"C1": "passed", "C2": "failed"}
    second = model.seen("generator")[2]
    assert not any(message["role"] == "assistant" for message in second.body["messages"])
    assert "The port is in $PORT." in second.new and "- Count" in second.new and "Title is proven" in second.new
    assert "- D1 (minor): It starts low" in second.new
    assert "progress.log" not in built.files()


def test_a_design_runs_every_round_and_its_best_must_meet_the_threshold(farm, model):
    def page(text):
        return bash(f"echo 'export default () => <main><h1>{text}</h1><input /></main>;' > frontend/src/App.tsx")

    def critique(identity, rest):
        given = {"design_quality": identity, "originality": identity, "craft": rest, "functionality": rest}
        scores = [{"dimension": name, "score": score, "reason": f"about {name}"} for name, score in given.items()]
        return browser("page.goto('/')", screenshot=True), answer(scores=scores, summary="Bolder.")

    (farm.folder / "examples.md").write_text("- A page of my own: originality 1.\n")
    model.script("generator", page("First"), say())
    model.script("generator", page("Second"), answer(choice="pivot", reason="It was plain"))
    model.script("generator", page("Third"), answer(choice="refine", reason="It is rising"))
    model.script("evaluator", *critique(3, 9), *critique(8, 3), *critique(4, 8))

    built = farm.build("--recipe", "design", "--set", "rounds=3", "--set", "rubric.examples=examples.md").exited(1)

    state = built.run.state
    assert [verdict.score for verdict in state.verdicts] == [5.4, 6.0, 5.6]
    assert built.json["reason"] == "Failed: the weighted score (6.0, needs 6.5)."
    assert b"Second" in built.files(built.json["result"])["frontend/src/App.tsx"]
    assert [state.results[f"build-{n}"].decision.choice for n in (2, 3)] == ["pivot", "refine"]
    assert not any(path.startswith("backend/") for path in built.files()) and not state.best.checks
    assert state.best.screenshots == ["desktop.png", "phone.png"]
    assert (built.run.evidence("qa-2") / "phone.png").read_bytes()[16:20] == (390).to_bytes(4)
    critic, generator = model.seen("evaluator")[0], model.seen("generator")[2]
    assert "Form elements must have labels" in critic.new and "Form elements must have labels" in generator.new
    assert "A page of my own" in str(critic.body["system"]) and "so far: 5.4" in generator.new
