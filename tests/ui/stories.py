"""Run folders written through the controller's own API, with no container."""

import base64
import io
from datetime import timedelta

from PIL import Image, ImageDraw

from farm.assets import File
from farm.gateway.recording import Exchange, Recording
from farm.runs import events, results
from farm.runs.brief import Brief
from farm.runs.creation import Submission, create
from farm.runs.results import Built, Criterion, Finding, Score, Verdict
from farm.settings.load import load
from sandbox.protocol import CheckResult

MARKUP = '</template></script><img src=x onerror="window.ran=1"><script>window.ran=1</script> [a](javascript:ran=1)'
CRITERIA = [
    Criterion(id="C1", text="A note can be added"),
    Criterion(id="C2", text="A deleted note stays deleted after a reload"),
    Criterion(id="C3", text="The list is calm and easy to scan", must=False, taste=True),
]
CHECKS = """def test_c1_add(page):
    expect(page.get_by_text("Milk")).to_be_visible()

def test_c2_delete(page):
    expect(page.get_by_role("listitem")).to_have_count(0)
"""


def picture(hue, format="PNG"):
    image = Image.new("RGB", (640, 400), f"hsl({hue},40%,90%)")
    ImageDraw.Draw(image).rectangle((40, 40, 600, 120), f"hsl({hue},50%,35%)")
    image.save(buffer := io.BytesIO(), format)
    return buffer.getvalue()


class Story:
    """A run that is being written. It counts as running until `end`."""

    def __init__(self, name, prompt="A notes app", recipe="app", flags=None, app=None, **fields):
        settings = load([], {"recipe": recipe, **(flags or {})}, inherited={})
        brief = Brief(name=name, prompt=prompt, settings=settings, **fields)
        self.run, self.lock = create(Submission(brief, app or {"README.md": File(b"# App\n")}))
        self.clock, self.recordings, self.messages = events.now(), {}, []
        self.add(events.Started, budget=settings.budget, versions={"farm": "0.1.0"})

    def add(self, kind, seconds=0, **fields):
        self.clock += timedelta(seconds=seconds)
        self.run.append(kind(at=self.clock, **fields))

    def begin(self, step, role, prompt="Go on."):
        self.step, self.role, self.messages = step, role, [{"role": "user", "content": prompt}]
        self.add(events.StepStarted, step=step, role=role)

    def finish(self, result):
        self.add(events.StepFinished, 5, step=self.step, result=result)

    def turn(self, text, command="ls", output="README.md", image=None, usd=0.25, seconds=40):
        call, name = self.run.state.calls, "generator" if self.role == "generator" else self.step
        self.add(events.Reserved, call=call, step=self.step, role=self.role, model="claude-opus-5-6", usd=usd)
        self.add(events.Settled, seconds, call=call, usd=usd, tokens=events.Tokens(input=9000, output=700))
        self.add(events.Acted, role=self.role, tool="", text=text)
        self.add(events.Acted, role=self.role, tool="Bash", text=command)
        use = {"type": "tool_use", "id": f"toolu_{call}", "name": "Bash", "input": {"command": command}}
        reply = {"role": "assistant", "content": [{"type": "text", "text": text}, use]}
        if name not in self.recordings:
            self.recordings[name] = Recording(self.run.recordings / f"{name}.jsonl")
        body = {"system": f"You are the {self.role}.", "messages": self.messages}
        self.recordings[name].add(Exchange(self.step, "main", usd, reply), body)
        content = [{"type": "text", "text": output}]
        if image:
            content.append({"type": "image", "source": {"type": "base64", "data": base64.b64encode(image).decode()}})
        result = {"type": "tool_result", "tool_use_id": use["id"], "content": content}
        self.messages += [reply, {"role": "user", "content": [result]}]

    def checkpoint(self, files, message=""):
        last = self.run.state.checkpoints[-1]
        changed = {f"app/{path}": File(text.encode()) for path, text in files.items()}
        commit, tree = self.run.objects.save_files(self.run.objects.read(last.commit) | changed, last.commit)
        self.add(
            events.Checkpoint, 1, number=last.number + 1, step=self.step, commit=commit, tree=tree, message=message
        )
        return last.number + 1

    def build(self, number, files, message="", decision=None):
        self.begin(f"build-{number}", "generator")
        self.turn("I will read the app first.", "cat notes.py", f"the quince of round {number}", picture(200), 0.9, 200)
        self.turn("It is **done**.")
        self.finish(Built(checkpoint=self.checkpoint(files, message), changed=True, decision=decision))

    def judge(self, number, points, evidence, **fields):
        self.begin(step := f"qa-{number}", "evaluator")
        self.turn("I will try it as a user would.", seconds=120)
        for name, content in evidence.items():
            (path := self.run.evidence(step) / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        scores = [
            Score(dimension=name, score=score, threshold=rule.threshold, weight=rule.weight, reason=f"About {name}.")
            for score, (name, rule) in zip(points, self.run.settings.rubric.dimensions.items(), strict=True)
        ]
        self.finish(Verdict(step=step, checkpoint=len(self.run.state.checkpoints) - 1, scores=scores, **fields))

    def end(self, status, reason):
        self.add(events.Ended, status=status, reason=reason)
        self.lock.close()
        return self.run


def judge_notes(story, number, passes, said="", criteria=CRITERIA):
    status = "passed" if passes else "failed"
    kept = ["c2.jpg"] if passes else ["c2.jpg", "c2.log", "c2.zip"]
    names = ["test_notes.py::test_c1_add", "test_notes.py::test_c2_delete"]
    files = {"c2.jpg": picture(10, "JPEG"), "c2.log": b"DELETE /notes/1 500", "c2.zip": b"PK trace"}
    detail = "" if passes else f"The note came back. {said}"
    story.judge(
        number,
        (7, 8, 7, 8) if passes else (6, 4, 7, 5),
        files | {"shot-1.png": picture(40 * number), "checks/test_notes.py": CHECKS.encode()},
        outcome=status,
        reason="Every `must` passed." if passes else "Failed: C2.",
        summary=f"Notes can be added and read. {said}",
        checks=[CheckResult(names[0], "1", "passed"), CheckResult(names[1], "2", status, detail, 1.5, kept)],
        findings=[
            Finding(criterion=criteria[0], status="passed", checks=names[:1]),
            Finding(criterion=criteria[1], status=status, checks=names[1:], detail=detail, screenshot="c2.jpg"),
            *(
                Finding(criterion=c, status="passed", detail="It is calm.", screenshot="shot-1.png")
                for c in criteria[2:]
            ),
        ],
        defects=[results.Defect(id="D1", title=f"Slow {said}", severity="minor", status="fixed" if passes else "open")],
    )


def notes(name="notes", said="", **fields):
    """Fails a round and passes the next. `said` goes wherever a user, a model or an app has a say."""
    story = Story(name, f"A notes app. {said}", note=f"A note on this run. {said}", **fields)
    story.begin("plan", "planner", f"Plan it. {said}")
    story.turn(f"Planning. {said}", f"echo {said}", said)
    story.turn("Planned.")
    story.finish(
        results.Spec(text=f"# Quillpad {said}\n\n## Features\n\n- Add a note\n\n![b](x.png)\n\n|a|\n|-:|\n|b|")
    )
    story.begin("sprints", "planner")
    story.finish(results.Slices(slices=[results.Slice(title="The list", goal=f"Keep notes. {said}")]))
    story.begin("review-1", "evaluator")
    story.finish(results.Review(agreed=False, objections=[f"Deleting is missing. {said}"], criteria=CRITERIA[:1]))
    story.begin("contract", "evaluator")
    retired = [results.Retired(id="C9", text="Notes are paper", reason=f"They are files now. {said}")]
    story.finish(results.Contract(criteria=CRITERIA, retired=retired))
    story.build(1, {"notes.py": "def delete():\n    pass\n"}, f"Add notes {said}")
    judge_notes(story, 1, False, said)
    story.run.notice("refused", f"A host was refused. {said}")
    story.build(2, {"notes.py": f"def delete():\n    commit()  # {said}\n"}, "Mend deleting")
    judge_notes(story, 2, True, said)
    story.begin("proof-qa-2", "stage")
    step = results.ProofStep(name="install", command="make install", ok=True, seconds=3, log=said)
    story.finish(results.Proof(checkpoint=2, steps=[step]))
    return story.end("passed", f"3 of 3 criteria passed. {said}")


def design(name="museum"):
    """Its second round is its best."""
    story = Story(name, "A site for a museum of tides", "design")
    for number, points in enumerate([(5, 3, 6, 7), (8, 9, 7, 7), (7, 6, 7, 7)], 1):
        decision = results.Decision(choice="pivot", reason="The hero looks like any other.") if number == 2 else None
        story.build(number, {"index.html": f"<h1>{number}</h1>\n"}, decision=decision)
        pictures = {"desktop.png": picture(90 * number), "phone.png": picture(90 * number + 20)}
        outcome = {"outcome": "passed" if number > 1 else "failed", "reason": "In the evaluator's opinion."}
        story.judge(number, points, pictures, audit=["serious: low contrast"], screenshots=list(pictures), **outcome)
    return story.end("passed", "The weighted score is 7.9.")


# One page of each kind, in a run that `notes` made.
ADDRESSES = (
    "overview rounds rounds/qa-1 rounds/qa-1/C2 rounds/qa-1/defect-1 plan checkpoints checkpoints/2 "
    "conversations conversations/plan/plan/1"
).split()
