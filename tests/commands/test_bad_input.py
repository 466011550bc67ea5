"""Bad input gets one message with the next step, costs nothing and overwrites nothing."""

import pytest

FILES = {
    "full/precious.txt": "mine",
    "empty.md": " \n",
    "prose.md": "The app should be nice.\n",
    "broken.toml": "rounds = ",
    "typo.toml": "roundz = 3",
    "rubric.toml": "[dimensions.speed]\nthreshold = 11\ndescription = 'Fast'",
    "unknown/hello.md": "Hello",
    "variable/planner.md": "{{ weather }}",
    "syntax/planner.md": "One\n{% if %}",
    "big.md": "x" * (3 << 20),
    "criteria.md": "- It works\n",
}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["build"], "The prompt is empty"),
        (["build", "  "], "The prompt is empty"),
        (["build", "-f", "empty.md"], "The prompt is empty"),
        (["build", "-f", "missing.md"], "Cannot read missing.md"),
        (["build", "-f", "big.md"], "over the limit of 2 MB"),
        (["build", "x", "--set", "budgit=3"], "Did you mean `budget`?"),
        (["build", "x", "--set", "time_limit=soon"], "like 90s, 45m or 2h30m"),
        (["build", "x", "--budget", "-1"], "Bad value for `budget`"),
        (["build", "x", "--model", "gpt-0"], "no known price"),
        (["build", "x", "--out", "full"], "is not an empty folder"),
        (["build", "x", "--name", "a/b"], "cannot be a run's name"),
        (["build", "x", "--add", "missing"], "no such file or folder"),
        (["build", "x", "--criteria", "prose.md"], "holds no criteria"),
        (["build", "x", "--criteria", "criteria.md", "--recipe", "design"], "keeps no checks"),
        (["build", "x", "--recipe", "sprint"], "Use one of app, design, features, solo, sprints"),
        (["build", "x", "--recipe", "broken.toml"], "broken.toml is not valid TOML"),
        (["build", "x", "--recipe", "typo.toml"], "Unknown setting `roundz` in typo.toml"),
        (["build", "x", "--set", "rubric=rubric.toml"], "rubric.dimensions.speed.threshold"),
        (["build", "x", "--set", "prompts=unknown"], "no prompt hello.md"),
        (["build", "x", "--set", "prompts=variable"], "uses `weather`"),
        (["build", "--dry-run", "--set", "prompts=syntax"], "planner.md, line 2"),
        (["eval", "full", "Anything"], "has no farm.toml"),
        (["fork", "nothing"], "There is no run `nothing`"),
    ],
)
def test_bad_input_starts_nothing(dry_farm, model, arguments, message):
    for name, text in FILES.items():
        (path := dry_farm.folder / name).parent.mkdir(exist_ok=True)
        path.write_text(text)

    refused = dry_farm(*arguments, "--json").exited(2)

    assert message in refused.err and "Traceback" not in refused.err and refused.json["status"] == "error"
    assert model.requests == [] and not list(dry_farm.home.glob("runs/*"))
    assert [path.name for path in (dry_farm.folder / "full").iterdir()] == ["precious.txt"]


def test_a_missing_or_rejected_key_is_named_and_never_shown(dry_farm):
    dry_farm.environment["ANTHROPIC_API_KEY"] = "sk-made-up-and-wrong"
    refused = dry_farm("build", "x").exited(2).err
    assert "rejected the key in ANTHROPIC_API_KEY" in refused and "and-wrong" not in refused
    del dry_farm.environment["ANTHROPIC_API_KEY"]
    assert "Set ANTHROPIC_API_KEY" in dry_farm("build", "x").exited(2).err


def test_a_missing_engine_is_named_by_build_and_by_doctor(dry_farm, model):
    dry_farm.environment["DOCKER_HOST"] = address = f"unix://{dry_farm.folder}/none.sock"
    assert f"No Docker engine answers at {address}" in dry_farm("build", "x").exited(4).err
    states = {finding["subject"]: finding["state"] for finding in dry_farm("doctor", "--json").exited(4).json}
    assert (states["docker"], states["key"]) == ("fault", "ok")
    assert model.requests == [] and not list(dry_farm.home.glob("runs/*"))
