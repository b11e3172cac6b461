"""The benchmarks still run. Their figures are not judged here."""

from stochd import compiled
from stochd.benchmark.virtual import virtual_walk, walk_digest
from stochd.cli import stochctl


def test_the_stand_in_robot_walks_with_no_warning_on_the_way():
    news = []
    with virtual_walk() as walk:
        walk.daemon.listeners.append(lambda tick: news.extend(tick.outputs.decision.news))
        walk.run(800)
    assert news == []
    assert walk.daemon.outputs.motion.command[0] > 0.2


def test_the_walk_that_checks_a_build_is_repeatable():
    assert walk_digest(500) == walk_digest(500)


def test_an_owner_gets_a_verdict(capsys, monkeypatch):
    monkeypatch.setenv(compiled.FOLDER_VARIABLE, "none")  # this checkout may have a build
    code = stochctl.main(["bench", "--seconds", "1"])
    shown = capsys.readouterr().out
    assert ("computer holds 100 Hz" if code == 0 else "does NOT hold 100 Hz") in shown
    assert "with software I2C" in shown
    assert "not compiled; `stochctl compile` makes it faster" in shown
