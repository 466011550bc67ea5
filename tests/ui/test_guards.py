"""Who the dashboard answers, and what it makes of a stranger's run."""

from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from farm.runs import inbox
from farm.runs.results import Finding
from tests.ui import stories

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.fixture
def ask(served):
    """`path` goes as it is, below the token unless it starts with a slash."""
    url = urlsplit(served.url)

    def request(path, body=None, **headers):
        connection = HTTPConnection(url.netloc)
        path = path if path.startswith("/") else url.path + path
        connection.request("GET" if body is None else "POST", path, body, FORM | headers)
        response = connection.getresponse()
        response.text = response.read().decode(errors="replace")
        connection.close()
        return response

    request.origin = f"http://{url.netloc}"
    return request


def test_nothing_is_served_without_the_token_or_to_another_host_name(served, ask):
    page = f"runs/{served.runs['notes'].id}/overview"
    assert ask(page).status == 200
    for path in ("/", f"/{page}", f"/{'0' * 32}/{page}", "/static/farm.css", "/%ff/"):
        assert ask(path).status == 403
    for host in ("farm.example", "127.0.0.1.example", "localhost.example:80"):
        assert ask(page, Host=host).status == 403


def test_an_app_on_another_port_can_neither_act_nor_learn_the_token(served, home, ask, page):
    story = stories.Story("guarded")
    steer = f"runs/{story.run.id}/steer"
    for headers in ({}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:8000"}):
        assert ask(steer, "text=hello", **headers).status == 403
    assert not inbox.messages(story.run.folder)
    assert ask(steer, "text=hello", Origin=ask.origin).status == 200
    headers = page.goto(served.url).headers
    assert page.context.cookies() == []
    assert headers["referrer-policy"] == "same-origin"
    assert "default-src 'none'" in headers["content-security-policy"]
    assert "unsafe" not in headers["content-security-policy"]


@pytest.mark.parametrize(
    ("action", "body", "answer"),
    [
        ("steer", "text=more", "has ended"),
        ("stop", "", "is not running"),
        ("open", "checkpoint=99", "has no checkpoint"),
        ("disagree", "step=qa-1&subject=craft&should_be=11", "from 0 to 10"),
    ],
)
def test_an_action_that_cannot_be_done_says_why(served, ask, action, body, answer):
    response = ask(f"runs/{served.runs['museum'].id}/{action}", body, Origin=ask.origin)
    assert response.status == 400
    assert answer in response.text


def test_a_strangers_run_shows_no_file_from_outside_it_and_runs_nothing(served, home, ask, tmp_path):
    (private := tmp_path / "private.png").write_bytes(stories.picture(0))
    story = stories.Story("stranger")
    story.build(1, {"notes.py": "pass\n"})
    finding = Finding(criterion=stories.CRITERIA[2], status="passed", screenshot=str(private))
    page = {"page.jpg": b"<script>1</script>"}
    story.judge(1, (1, 1, 1, 1), page, outcome="failed", reason="", findings=[finding])
    run = story.end("failed", "")
    (run.evidence("qa-1") / "desktop.png").symlink_to(private)
    run.objects.git("config", "diff.default.textconv", f"touch {tmp_path}/ran; cat")
    with (run.recordings / "generator.jsonl").open("a") as recording:
        recording.write('[]\nnot json\n{"step": "build-1", "kind": "main", "reply": 7}\n')
    for name in ("qa-1/desktop.png", "qa-1/..%2F..%2Frun.json", "%2E%2E/run.json"):
        assert ask(f"runs/{run.id}/files/{name}").status == 404
    assert ask(f"runs/{run.id}/files/qa-1/page.jpg").getheader("Content-Type") == "application/octet-stream"
    report = served.farm("report", run.id, "-o", "-").exited(0).out
    assert report.count("data:image/") == 1  # the one in its conversation
    assert "recording is damaged" in report
    assert "+pass" in report
    assert not (tmp_path / "ran").exists()


def test_a_damaged_run_is_named_and_the_others_are_still_listed(served, home, ask):
    run = stories.Story("damaged").end("failed", "")
    with run.journal.open("a") as journal:
        journal.write("{}\n")
    listing = ask("").text
    assert run.id in listing.partition("cannot be read")[2]
    assert "museum" in listing
    assert "is damaged at byte" in ask(f"runs/{run.id}/overview").text


def test_a_port_in_use_and_a_missing_folder_are_bad_input(served):
    assert "Cannot listen" in served.farm("ui", "--port", urlsplit(served.url).port).exited(2).err
    assert "Cannot write" in served.farm("report", "notes", "-o", "nowhere/report.html").exited(2).err
