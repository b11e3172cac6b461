import pytest

from stochd.cli.stochctl import main
from tests.recording.runs import files, other_policy, recorded, walk


@pytest.fixture(scope="session")
def eventful(tmp_path_factory):
    """One file: a walk with lost ranges, a policy swap, a hot servo and an emergency stop. Also each tick as it was."""
    state_dir, ticks = tmp_path_factory.mktemp("eventful"), []
    events = (
        {"at_s": 1.0, "do": "fault", "name": "servo_overheat", "joint": "bl_knee"},
        {"at_s": 2.0, "do": "fault", "name": "tof_unplugged", "for_s": 1},
        {"at_s": 4.0, "do": "estop"},
    )
    with recorded(walk(4.5, *events), state_dir) as bench:
        bench.daemon.listeners.append(ticks.append)
        bench.run_to(2.5).daemon.swap_policy(other_policy())
        bench.run()
    (path,) = files(state_dir)
    return path, ticks


@pytest.fixture
def log(capsys, tmp_path, monkeypatch):
    """Runs `stochctl log ...` in an empty folder, and returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("stochd.paths.SERVICE_STATE", str(tmp_path / "service"))

    def run(*arguments):
        return main(["log", *map(str, arguments)]), *capsys.readouterr()

    return run
