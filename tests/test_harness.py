import os

import pytest

from sandbox.harness import crowding
from sandbox.harness.sound import Sound


@pytest.mark.parametrize(("load", "factor"), [(0, 1), (8, 1), (24, 3), (500, 8)])
def test_time_limits_stretch_only_on_a_crowded_machine(monkeypatch, load, factor):
    monkeypatch.setattr(os, "getloadavg", lambda: (load, 0, 0))
    monkeypatch.setattr(os, "cpu_count", lambda: 4)
    assert crowding.slowdown() == factor


def test_a_click_or_a_fading_echo_is_no_pitch():
    assert Sound([(0.3, 392), (0.3, 393), (0.2, 0), (0.3, 523), (0.01, 260)]).pitches == [392, 523]
