from farm.assets import File
from farm.judging.changes import MAX_DIFF, changes
from farm.runs.objects import Objects


def between(tmp_path, old, new):
    (objects := Objects(tmp_path / "objects.git")).create()
    trees = [objects.save_files({f"app/{k}": File(v.encode()) for k, v in files.items()})[1] for files in (old, new)]
    return changes(objects, *trees)


def test_every_changed_file_is_named_and_only_the_apps_own_code_is_shown(tmp_path):
    named = ("package-lock.json", "backend/tests/test_a.py", "src/a.test.ts")
    old = {"gone.py": "removed\n", "src/Clock.tsx": "tick\n", "src/blocks.py": "wood\n"}
    new = {"src/Clock.tsx": "tock\n", "src/blocks.py": "stone\n", "logo.png": "\0"} | dict.fromkeys(named, "hidden\n")
    text = between(tmp_path, old, new)
    assert all(name in text for name in {*old, *new})
    assert "+++ src/Clock.tsx\n@@ -1 +1 @@\n-tick\n+tock\n" in text and "+stone" in text
    assert "hidden" not in text and "removed" not in text and "diff --git" not in text


def test_a_long_change_is_cut_and_says_so(tmp_path):
    text = between(tmp_path, {"a.py": ""}, {"a.py": "line\n" * MAX_DIFF, "z.py": "last\n"})
    assert len(text) < MAX_DIFF + 500 and "z.py" in text and text.endswith("[the rest is left out]")


def test_no_change_is_empty(tmp_path):
    assert between(tmp_path, {"a.py": "same"}, {"a.py": "same"}) == ""
