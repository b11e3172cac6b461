"""The benchmarks still run. Their figures are not judged here."""

from benchmarks import virtual
from stochd.cli import stochctl


def test_the_stand_in_robot_walks_in_virtual_time(capsys):
    virtual.main(600)
    assert len(capsys.readouterr().out.split()) == 6


def test_an_owner_gets_a_verdict(capsys):
    code = stochctl.main(["bench", "--seconds", "1"])
    assert ("computer holds 100 Hz" if code == 0 else "does NOT hold 100 Hz") in capsys.readouterr().out
