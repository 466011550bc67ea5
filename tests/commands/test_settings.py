"""Where settings come from, and files as people really save them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from farm.errors import BadInput
from farm.settings.criteria import parse, read_criteria
from farm.settings.load import load

SEEDED = settings(derandomize=True, max_examples=150, deadline=None, database=None)
WORDS = st.sampled_from(["A note", "is saved", "笔记", "可以删除", "заметка", "café", "$5", '"quoted"', "<b>", "a - b"])
CRITERIA = st.lists(st.lists(WORDS, min_size=2, max_size=5).map(" ".join), min_size=1, max_size=6, unique=True)
MARKERS = st.sampled_from(["- ", "* ", "+ ", "1. ", "7) ", "• ", "•\t", "– ", "- [ ] ", "* [x] ", "a) ", "1.2 ", "1、"])


def test_flags_beat_the_environment_which_beats_the_file_which_beats_the_recipe(dry_farm):
    (dry_farm.folder / "config.toml").write_bytes(
        b"\xef\xbb\xbfrecipe = 'design'\r\nbudget = 1\r\nlanes = 1\r\neffort = 'low'"
    )
    dry_farm.environment |= {"FARM_BUDGET": "2", "FARM_LANES": "2", "FARM_SANDBOX_MEMORY": "1GiB"}

    resolved = dry_farm("build", "--dry-run", "--json", "--budget", "3", "--set", "time_limit=1h30m").exited(0).json

    assert [resolved[key] for key in ("budget", "lanes", "effort", "rounds", "time_limit")] == [3, 2, "low", 10, 5400]
    assert resolved["sandbox"]["memory"] == 1 << 30


def test_what_a_dry_run_prints_is_a_recipe_with_the_same_settings(dry_farm):
    (dry_farm.folder / "mine.toml").write_text(dry_farm("build", "--dry-run", "--recipe", "sprints").exited(0).out)
    ours, theirs = (
        dry_farm("build", "--dry-run", "--json", "--recipe", name).json for name in ("sprints", "mine.toml")
    )
    assert ours | {"recipe": "mine.toml"} == theirs


def test_a_fork_with_another_recipe_keeps_the_model_and_drops_the_old_shape():
    inherited = load([], {"model": "haiku", "recipe": "sprints"}, inherited={}).model_dump()
    forked = load([], {"recipe": "app"}, inherited)
    assert (forked.model, forked.slices, forked.self_evaluation) == (inherited["model"], "none", False)


@SEEDED
@given(CRITERIA, MARKERS, st.sampled_from(["\n", "\r\n", "\r", "\n\n"]), st.sampled_from(["", "\ufeff"]), st.booleans())
def test_criteria_read_the_same_however_they_are_saved(tmp_path_factory, criteria, marker, newline, mark, headed):
    lines = ["# Criteria", "", "The app must:", ""] * headed + [marker + criterion for criterion in criteria]
    path = tmp_path_factory.getbasetemp() / "my criteria.md"
    path.write_bytes((mark + newline.join(lines)).encode())
    assert read_criteria(path) == criteria


@SEEDED
@given(st.text(st.sampled_from("-*+1.)[]x#>`:• \t\na"), max_size=60))
def test_any_text_gives_criteria_or_a_message_that_names_the_file(text):
    try:
        assert all(criterion == criterion.strip() and criterion for criterion in parse(text, "given.md"))
    except BadInput as error:
        assert "given.md" in str(error)


@pytest.mark.parametrize("text", ["- One\n\nTwo is not listed\n", "- One\n\n-Two\n"])
def test_what_would_silently_go_unjudged_is_refused_with_its_line(text):
    with pytest.raises(BadInput, match="line 3"):
        parse(text, "given.md")
