import pytest

from stress.explore import api_player, player


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr(player.time, "sleep", lambda _: None)
    monkeypatch.setattr(player, "VICTIM_WAIT_S", 0)
    monkeypatch.setattr(api_player, "SPRING_WAIT_S", 0)
