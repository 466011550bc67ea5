import pytest
from fastapi.testclient import TestClient


@pytest.fixture
def level(client: TestClient) -> str:
    return f"/api/levels/{client.post('/api/levels', json={'name': 'Cave'}).json()['id']}"


def test_names_are_unique_in_any_case(client: TestClient, level: str) -> None:
    assert client.post("/api/levels", json={"name": " cave "}).status_code == 409
    assert client.patch(level, json={"name": "CAVE"}).json()["name"] == "CAVE"


@pytest.mark.parametrize("change", [{"tempo": 39}, {"tempo": 241}, {"tiles": "#"}])
def test_bad_changes_are_refused(client: TestClient, level: str, change: dict) -> None:
    assert client.patch(level, json=change).status_code == 422


def test_clips_do_not_overlap(client: TestClient, level: str) -> None:
    place = {"note": "A4", "beat": 3}
    assert client.post(f"{level}/clips", json=place).status_code == 201
    assert client.post(f"{level}/clips", json=place).status_code == 409


def test_an_import_gets_a_free_name(client: TestClient, level: str) -> None:
    file = client.get(f"{level}/export").content
    assert client.post("/api/levels/import", files={"file": file}).json()["name"] == "Cave 2"


def test_a_level_is_deleted_with_its_recordings(client: TestClient, level: str) -> None:
    added = client.post(f"{level}/recordings", files={"file": b"sound"}, data={"seconds": "1"})
    audio = f"/api/recordings/{added.json()['id']}/audio"
    assert client.get(audio).content == b"sound"
    client.delete(level)
    assert client.get(audio).status_code == 404
