import json

import pytest
from playwright.sync_api import expect

FLOOR, WALL, WATER, GRASS, HERO = (239, 227, 194), (74, 68, 88), (79, 155, 196), (127, 174, 90), (194, 59, 34)
HERTZ = {"C4": 261.6, "D4": 293.7, "E4": 329.6, "F4": 349.2, "G4": 392.0, "A4": 440.0, "B4": 493.9, "C5": 523.3}
SEEDED = ["Mossy Keep", "Tide Pools", "Coin Vault"]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def names(page):
    return page.get_by_role("listitem").get_by_role("heading")


def board(page):
    return page.get_by_role("img", name="Map", exact=True)


def clips(page):
    return page.get_by_role("group", name="Timeline").get_by_role("button")


def cell(x, y):
    return x * 44 + 22, y * 44 + 22


def slot(beat, note):
    return (beat - 1) * 64 + 32, list(reversed(HERTZ)).index(note) * 52 + 26


def open_new_level(page, app, tab="", tiles=""):
    id = app.api("POST", "/api/levels", {"name": "Fresh"}).json()["id"]
    if tiles:
        app.api("PATCH", f"/api/levels/{id}", {"tiles": tiles.ljust(240, ".")})
    page.goto(f"/levels/{id}{tab}")
    expect(page.get_by_role("heading", name="Fresh")).to_be_visible()


def stroke(page, app, *cells):
    with page.expect_response(lambda response: response.request.method == "PATCH", timeout=30_000):
        app.drag(*(cell(*place) for place in cells), within=board(page))


def stored_tiles(app):
    return app.sql("select tiles from levels where name = 'Fresh'")[0]["tiles"]


def create(page, name):
    page.goto("/")
    page.get_by_label("New level name").fill(name)
    button(page, "Create level").click()


def record(page):
    button(page, "Record").click()
    expect(page.get_by_text("Recording…")).to_be_visible()
    page.wait_for_timeout(1200)  # the length of the take
    button(page, "Stop recording").click()
    expect(page.get_by_role("listitem")).to_have_count(1)


def pad_pitches(page, app, notes):
    page.goto("/levels/1/tune")
    heard = {}
    for note in notes:
        with app.listen(seconds=0.45) as sound:
            button(page, note).click()
        heard[note] = sound.pitch
    return heard


def test_u1_the_library_shows_each_level_with_its_map(page, app):
    page.goto("/")
    expect(names(page)).to_have_text(SEEDED)
    previews = page.get_by_role("img", name="Map preview")
    assert app.pixels(previews.nth(0), (8, 9)) == [WALL]
    assert app.pixels(previews.nth(1), (8, 9)) == [WATER]


def test_u1_a_new_level_opens_empty_and_joins_the_library(page, app):
    create(page, "Lava Lake")
    expect(page.get_by_role("heading", name="Lava Lake", level=1)).to_be_visible()
    assert app.pixels(board(page), cell(0, 0), cell(19, 11)) == [FLOOR, FLOOR]
    assert app.sql("select tiles from levels where name = %s", "Lava Lake") == [{"tiles": "." * 240}]
    page.get_by_role("link", name="Tilebench").click()
    expect(names(page)).to_have_text([*SEEDED, "Lava Lake"])


def test_u2_a_blank_name_is_refused(page, app):
    create(page, "   ")
    expect(page.get_by_role("alert")).to_contain_text("1 to 40 characters")
    assert len(app.sql("select id from levels")) == 3


def test_u2_a_taken_name_is_refused(page, app):
    create(page, "mossy keep")
    expect(page.get_by_role("alert")).to_contain_text("already a level")
    assert len(app.sql("select id from levels")) == 3


def test_u2_renaming_to_a_taken_name_is_refused(page, app):
    page.goto("/levels/1/settings")
    page.get_by_label("Name").fill("Tide Pools")
    button(page, "Save settings").click()
    expect(page.get_by_role("alert")).to_contain_text("already a level")
    assert app.sql("select name from levels where id = 1") == [{"name": "Mossy Keep"}]


def test_u3_search_narrows_the_library(page):
    page.goto("/")
    page.get_by_label("Search levels").fill("POOL")
    expect(names(page)).to_have_text(["Tide Pools"])


def test_u3_a_search_without_matches_says_so_and_can_be_cleared(page):
    page.goto("/")
    page.get_by_label("Search levels").fill("%")
    expect(page.get_by_text("No level matches")).to_be_visible()
    page.get_by_label("Search levels").clear()
    expect(names(page)).to_have_text(SEEDED)


def test_u4_the_brush_paints_along_the_drag(page, app):
    open_new_level(page, app)
    stroke(page, app, (1, 1), (18, 1), (18, 4))
    assert app.pixels(board(page), cell(1, 1), cell(9, 1), cell(18, 3), cell(9, 3)) == [WALL, WALL, WALL, FLOOR]
    assert stored_tiles(app).count("#") == 21


def test_u4_the_brush_paints_the_chosen_tile(page, app):
    open_new_level(page, app)
    button(page, "Grass").click()
    stroke(page, app, (2, 2), (2, 6))
    assert app.pixels(board(page), cell(2, 4)) == [GRASS]


def test_u4_the_eraser_clears_tiles(page, app):
    open_new_level(page, app, tiles="#" * 20)
    button(page, "Eraser").click()
    stroke(page, app, (2, 0), (5, 0))
    assert stored_tiles(app).startswith("##....##")


def test_u5_the_rectangle_is_filled(page, app):
    open_new_level(page, app)
    button(page, "Rectangle").click()
    button(page, "Water").click()
    stroke(page, app, (2, 2), (6, 5))
    assert app.pixels(board(page), cell(4, 3), cell(6, 2), cell(7, 3)) == [WATER, WATER, FLOOR]
    assert stored_tiles(app).count("~") == 20


def test_u5_a_rectangle_can_be_drawn_backwards_and_shrunk(page, app):
    open_new_level(page, app)
    button(page, "Rectangle").click()
    stroke(page, app, (10, 8), (1, 1), (8, 6))
    assert stored_tiles(app).count("#") == 9


def test_u6_undo_takes_back_one_stroke_at_a_time(page, app):
    open_new_level(page, app)
    stroke(page, app, (1, 1), (4, 1))
    stroke(page, app, (1, 3), (4, 3))
    button(page, "Undo").click()
    assert app.pixels(board(page), cell(2, 1), cell(2, 3)) == [WALL, FLOOR]
    button(page, "Undo").click()
    expect(button(page, "Undo")).to_be_disabled()
    assert app.pixels(board(page), cell(2, 1)) == [FLOOR]


def test_u6_an_undone_stroke_stays_undone(page, app):
    open_new_level(page, app)
    stroke(page, app, (1, 1), (4, 1))
    expect(page.get_by_role("status")).to_have_text("Saved")
    button(page, "Undo").click()
    expect(page.get_by_role("status")).to_have_text("Saved")
    page.reload()
    assert app.pixels(board(page), cell(2, 1)) == [FLOOR]


def test_u7_a_map_outlives_a_restart(page, app):
    open_new_level(page, app)
    stroke(page, app, (3, 3), (6, 3))
    app.restart()
    page.reload()
    assert app.pixels(board(page), cell(5, 3)) == [WALL]


def test_u7_a_take_outlives_a_restart(page, app):
    page.goto("/levels/1/voice")
    record(page)
    app.restart()
    page.reload()
    with app.listen(seconds=1.5) as sound:
        button(page, "Listen").click()
    assert sound.audible


def test_u7_a_colleague_sees_my_tune(page, app):
    open_new_level(page, app, "/tune")
    x, y = slot(5, "A4")
    page.get_by_role("group", name="Timeline").click(position={"x": x, "y": y})
    expect(clips(page)).to_have_count(1)
    colleague = app.second_user()
    colleague.goto(page.url)
    expect(button(colleague, "A4 on beat 5")).to_be_visible()


def test_u7_a_tune_is_kept_when_its_level_is_duplicated(page):
    page.goto("/levels/1/settings")
    button(page, "Duplicate").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Mossy Keep 2")
    page.goto("/levels/1/tune")
    expect(clips(page)).to_have_text(["C4", "E4", "G4", "C5"])


def test_u7_other_takes_are_kept_when_one_is_removed(page, app):
    for seconds in ("1", "2"):
        file = {"name": "take.webm", "mimeType": "audio/webm", "buffer": b"sound"}
        app.api("POST", "/api/levels/1/recordings", multipart={"file": file, "seconds": seconds})
    page.goto("/levels/1/voice")
    button(page, "Remove").first.click()
    expect(page.get_by_role("listitem")).to_have_count(1)
    assert app.sql("select seconds from recordings") == [{"seconds": 2}]


def test_u8_the_low_pads_play_their_notes(page, app):
    for note, pitch in pad_pitches(page, app, ["C4", "D4", "E4", "F4"]).items():
        assert pitch == pytest.approx(HERTZ[note], rel=0.02), note


def test_u8_the_high_pads_play_their_notes(page, app):
    for note, pitch in pad_pitches(page, app, ["G4", "A4", "B4", "C5"]).items():
        assert pitch == pytest.approx(HERTZ[note], rel=0.02), note


def test_u9_a_click_adds_a_clip(page, app):
    page.goto("/levels/1/tune")
    x, y = slot(12, "D4")
    page.get_by_role("group", name="Timeline").click(position={"x": x, "y": y})
    expect(button(page, "D4 on beat 12")).to_be_visible()
    assert app.sql("select note from clips where level_id = 1 and beat = 11") == [{"note": "D4"}]


def test_u9_a_clip_is_dragged_to_another_beat_and_note(page, app):
    page.goto("/levels/1/tune")
    app.drag(button(page, "E4 on beat 3"), slot(10, "B4"), within=page.get_by_role("group", name="Timeline"))
    expect(button(page, "B4 on beat 10")).to_be_visible()
    page.reload()
    expect(button(page, "B4 on beat 10")).to_be_visible()
    expect(clips(page)).to_have_text(["C4", "B4", "G4", "C5"])


def test_u9_a_clip_dropped_on_another_goes_back(page, app):
    page.goto("/levels/1/tune")
    app.drag(button(page, "E4 on beat 3"), button(page, "G4 on beat 5"))
    expect(page.get_by_role("alert")).to_contain_text("already has a G4")
    expect(button(page, "E4 on beat 3")).to_be_visible()


def test_u10_delete_removes_the_selected_clip(page, app):
    page.goto("/levels/1/tune")
    button(page, "E4 on beat 3").click()
    page.keyboard.press("Delete")
    expect(clips(page)).to_have_text(["C4", "G4", "C5"])
    assert len(app.sql("select id from clips where level_id = 1")) == 3


def test_u10_only_the_last_clip_clicked_is_selected(page):
    page.goto("/levels/1/tune")
    button(page, "E4 on beat 3").click()
    button(page, "G4 on beat 5").click()
    expect(page.get_by_role("button", pressed=True)).to_have_text(["G4"])


def test_u11_the_tune_plays_in_order(page, app):
    app.api("PATCH", "/api/levels/1", {"tempo": 200})
    page.goto("/levels/1/tune")
    with app.listen(seconds=0.1) as sound:
        button(page, "Play tune").click()
        expect(button(page, "Stop")).to_be_visible()
        expect(button(page, "Play tune")).to_be_visible()
    assert sound.pitches == pytest.approx([HERTZ[note] for note in ("C4", "E4", "G4", "C5")], rel=0.02)


def test_u11_stop_silences_the_tune(page, app):
    page.goto("/levels/3/tune")
    button(page, "Play tune").click()
    button(page, "Stop").click()
    with app.listen(seconds=0.8) as sound:
        expect(button(page, "Play tune")).to_be_visible()
    assert not sound.audible


def test_u12_a_take_can_be_heard(page, app):
    page.goto("/levels/2/voice")
    record(page)
    assert app.sql("select level_id from recordings where seconds > 1") == [{"level_id": 2}]
    for _ in range(2):
        with app.listen(seconds=2.5) as sound:
            button(page, "Listen").click()
        assert sound.audible


def test_u13_a_held_key_walks_up_to_a_wall(page, app):
    open_new_level(page, app, "/play", tiles=".....#")
    app.hold("ArrowRight", seconds=1)
    expect(page.get_by_text("Column 5, row 1")).to_be_visible()
    assert app.pixels(page.get_by_role("img", name="Game"), cell(4, 0), cell(0, 0)) == [HERO, FLOOR]


def test_u13_water_stops_the_hero(page, app):
    open_new_level(page, app, "/play", tiles="." * 40 + "~")
    app.hold("ArrowDown")
    expect(page.get_by_text("Column 1, row 2")).to_be_visible()


def test_u13_coins_are_collected(page, app):
    open_new_level(page, app, "/play", tiles=".oo#")
    expect(page.get_by_text("0 of 2")).to_be_visible()
    app.hold("ArrowRight")
    expect(page.get_by_text("2 of 2")).to_be_visible()
    expect(page.get_by_role("status")).to_have_text("Level cleared!")


def test_u14_an_export_holds_the_level(page, app):
    page.goto("/levels/2/settings")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    saved = json.loads(download.value.path().read_text())
    assert download.value.suggested_filename == "Tide Pools.json"
    assert (saved["tempo"], len(saved["clips"])) == (90, 6)


def test_u14_an_exported_level_is_imported_whole(page, app):
    page.goto("/levels/2/settings")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    file = download.value.path()
    page.goto("/")
    page.get_by_label("Import level").set_input_files(file)
    expect(names(page)).to_have_text([*SEEDED, "Tide Pools 2"])
    original, imported = app.sql(
        "select tempo, tiles, array(select note || beat from clips where level_id = l.id order by beat) as tune "
        "from levels l where name like 'Tide%' order by id"
    )
    assert imported == original


def test_u14_another_file_is_refused(page):
    page.goto("/")
    page.get_by_label("Import level").set_input_files({"name": "a.json", "mimeType": "text/plain", "buffer": b"[1]"})
    expect(page.get_by_role("alert")).to_contain_text("not a Tilebench level")
    expect(names(page)).to_have_text(SEEDED)


def test_u15_name_and_tempo_are_changed(page):
    page.goto("/levels/1/settings")
    page.get_by_label("Name").fill("Old Keep")
    page.get_by_label("Tempo").fill("240")
    button(page, "Save settings").click()
    expect(page.get_by_role("status")).to_have_text("Settings saved.")
    page.get_by_role("link", name="Tune").click()
    expect(page.get_by_text("240 bpm · Click")).to_be_visible()
    expect(page.get_by_role("heading", level=1)).to_have_text("Old Keep")


def test_u15_a_tempo_out_of_range_is_refused(page, app):
    page.goto("/levels/1/settings")
    for tempo, limit in (("39", "equal to 40"), ("241", "equal to 240")):
        page.get_by_label("Tempo").fill(tempo)
        button(page, "Save settings").click()
        expect(page.get_by_role("alert")).to_contain_text(limit)
    assert app.sql("select tempo from levels where id = 1") == [{"tempo": 120}]


def test_u16_a_level_is_deleted_once_confirmed(page, app):
    page.goto("/levels/1/settings")
    button(page, "Delete level").click()
    button(page, "Delete for good").click()
    expect(names(page)).to_have_text(SEEDED[1:])
    assert app.sql("select id from clips where level_id = 1") == []


def test_u16_a_level_is_kept_if_i_decline(page):
    page.goto("/levels/1/settings")
    button(page, "Delete level").click()
    button(page, "Keep it").click()
    expect(page.get_by_role("alertdialog")).to_be_hidden()
    page.goto("/")
    expect(names(page)).to_have_text(SEEDED)


def test_u16_the_page_of_a_deleted_level_says_so(page, app):
    app.api("DELETE", "/api/levels/1")
    page.goto("/levels/1")
    expect(page.get_by_role("alert")).to_have_text("This level does not exist.")
