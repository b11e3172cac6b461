"""The client, the examples and the monitor, against the production server and a simulated robot."""

import asyncio
import contextlib
import csv
import itertools
import math
import os
import runpy
import socket
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from rich.console import Console

from sim_harness.bench import Bench
from sim_harness.scenario.schema import Scenario
from stochd.cli.monitor import screen
from stochd.cli.stochctl import main
from stochd.client import Client, NotRunningError
from stochd.errors import DeviceError, InputError, RefusedError
from stochd.runtime.operations import Operations
from stochd.runtime.server import Server, listening_socket
from stochd.runtime.status import is_ready
from stochd.runtime.status_types import Status
from stochd.runtime.store import Store
from tests.recording.runs import other_policy

ROOT = Path(__file__).parents[1]


@contextlib.contextmanager
def serving(folder, **scenario):
    """Yields the bench and its socket. Virtual time runs fast while the robot has something to do."""
    path, stop = folder / "s", threading.Event()

    async def run(bench, listener):
        daemon, ticked = bench.daemon, 0
        server = asyncio.create_task(Server(Operations(daemon, Store(folder, True))).serve(listener))
        while not stop.is_set():
            modes = daemon.outputs.decision
            busy = daemon.drive or daemon.pose or (modes.goal and modes.activity not in ("stepping", "standing"))
            ticked += 1
            if busy or ticked % 5 == 0:
                bench.tick()
            await asyncio.sleep(0 if busy else 0.005)
        server.cancel()

    with Bench(Scenario(duration_s=600, **scenario)) as bench, listening_socket(path) as listener:
        bench.run(lambda: is_ready(bench.daemon))
        thread = threading.Thread(target=asyncio.run, args=(run(bench, listener),))
        thread.start()
        try:
            yield bench, path
        finally:
            stop.set()
            thread.join()


@pytest.fixture
def robot(tmp_path):
    with serving(tmp_path) as (_, path), Client(path) as client:
        yield client


def run_example(name, path, monkeypatch):
    monkeypatch.setattr("sys.argv", [name, str(path)])
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")


def test_the_example_walks_a_square(tmp_path, monkeypatch):
    with serving(tmp_path) as (bench, path):
        run_example("walk_square.py", path, monkeypatch)
    places = [(row["x_m"], row["y_m"]) for row in bench.rig.rows]
    area_m2 = sum(x * next_y - next_x * y for (x, y), (next_x, next_y) in itertools.pairwise(places)) / 2
    assert math.sqrt(area_m2) == pytest.approx(0.5, abs=0.08)  # in each turn the feet slip by 2 or 3 cm, unseen
    assert math.hypot(*places[-1]) < 0.1
    assert bench.daemon.controller.mode == "idle"


@pytest.mark.flaky(reruns=2)  # it samples by the wall clock, while the climb runs as fast as the host can
def test_the_example_logs_the_slope_while_climbing(tmp_path, monkeypatch, capsys):
    with serving(tmp_path, terrain={"kind": "ramp", "slope_deg": 12, "start_m": 0.6}) as (_, path):
        run_example("log_slope.py", path, monkeypatch)
    slopes_deg = [float(row["uphill_deg"]) for row in csv.DictReader(capsys.readouterr().out.splitlines())]
    assert (slopes_deg[0], slopes_deg[-1]) == pytest.approx((0, 12), abs=2.5)


def test_status_and_its_stream_have_the_typed_shape_and_the_documented_keys(robot):
    first, second = itertools.islice(robot.watch(50), 2)
    assert first.keys() == second.keys() == robot.status().keys() == Status.__annotations__.keys()
    page = (ROOT / "docs" / "protocol.md").read_text()
    assert [key for key in first if f"`{key}`" not in page] == []


def test_a_drive_is_clamped_and_ends_with_its_connection(robot):
    with pytest.raises(RefusedError, match="not walking"):
        robot.drive(0.1, for_s=1)
    robot.walk()
    with Client(robot.path) as driver:
        limit = robot.status()["policy"]["limits"]["backward_m_s"]
        assert driver.drive(-9, for_s=600, wait=False) == (-limit, 0, 0)
    status = next(status for status in robot.watch(50) if not status["drive_left_s"])
    assert status["timing"]["ticks"] < 50_000


@pytest.mark.parametrize("wait", [True, False], ids=["drive", "await_drive"])
def test_a_waiting_clients_drive_ends_when_it_falls_silent(robot, monkeypatch, wait):
    def suspended(_):
        with Client(robot.path) as other:
            next(status for status in other.watch(50) if not status["drive_left_s"])

    robot.walk()
    monkeypatch.setattr("stochd.runtime.operations.KEEPALIVE_S", 0.1)
    monkeypatch.setattr("stochd.client.time", SimpleNamespace(sleep=suspended))
    with pytest.raises(RefusedError, match="this program was silent"):
        robot.drive(0.1, for_s=600, wait=wait)
        robot.await_drive()
    assert (robot.status()["goal"], robot.status()["drive_left_s"]) == ("walk", 0)


def test_a_trip_ends_when_its_client_falls_silent(robot, monkeypatch):
    def suspended(_):
        with Client(robot.path) as other:
            next(status for status in other.watch(50) if status["trip"]["ended"])

    robot.walk()
    monkeypatch.setattr("stochd.runtime.operations.KEEPALIVE_S", 0.1)
    monkeypatch.setattr("stochd.client.time", SimpleNamespace(sleep=suspended))
    with pytest.raises(RefusedError, match="this program was silent"):
        robot.go(50)


def test_a_trip_ends_with_its_connection(robot):
    robot.walk()
    with Client(robot.path) as other:
        other.call("go", forward_m=50)
    trip = next(status["trip"] for status in robot.watch(50) if status["trip"]["ended"])
    assert "client went away" in trip["failure"]


def test_stochctl_says_why_it_cannot_go_and_what_it_clamped(robot, capsys):
    assert main(["--socket", robot.path, "go", "--forward", "1"])
    assert "run `stochctl walk` first" in capsys.readouterr().err
    robot.stand()
    assert not main(["--socket", robot.path, "pose", "--pitch-deg", "-30"])
    assert capsys.readouterr().out == "clamped to what is stable: height 0.215 m, pitch -15.0°, roll 0.0°\n"


def test_a_drive_that_nobody_waits_for_needs_no_sign_of_life(robot, monkeypatch):
    monkeypatch.setattr("stochd.runtime.operations.KEEPALIVE_S", 0.02)
    robot.walk()
    robot.call("drive", vx_m_s=0.1, for_s=600, keepalive=True)
    robot.drive(0.1, for_s=600, wait=False)
    with Client(robot.path) as other:
        other.call("keepalive")
    time.sleep(0.1)
    assert robot.status()["drive_left_s"]


def test_a_stop_on_another_users_socket_is_no_success(private_folders, monkeypatch, capsys):
    (private_folders / "stochd").mkdir()
    uid = os.geteuid()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(private_folders / "stochd" / "robot.sock"))
        # The kernel notes who listens. Root can be another user for that moment, and anyone else poses as one later.
        os.seteuid(uid or 12345)
        try:
            listener.listen()
        finally:
            os.seteuid(uid)
        monkeypatch.setattr(os, "geteuid", lambda: 54321)
        monkeypatch.delenv("SUDO_UID", raising=False)
        assert main(["estop"]) == 1
        assert "belongs to another user" in capsys.readouterr().err
        monkeypatch.setenv("SUDO_UID", str(uid or 12345))
        Client(listener.getsockname()).close()


def test_a_late_reply_is_not_taken_for_the_next_requests(private_folders, monkeypatch, capsys):
    monkeypatch.setattr("stochd.client.TIMEOUT_S", 1)
    with socket.create_server(path := str(private_folders / "s"), family=socket.AF_UNIX) as listener:
        with Client(path) as robot, listener.accept()[0] as daemon:
            with pytest.raises(DeviceError, match="does not answer"):
                robot.status()
            daemon.sendall(b'{"result": {}}\n{"error": "cannot reset", "kind": "RefusedError"}\n')
            with pytest.raises(RefusedError, match="cannot reset"):
                robot.reset()
        assert main(["--socket", path, "estop"]) == 1
    assert "power switch" in capsys.readouterr().err


def test_a_stop_cuts_a_wait_short_and_latches_until_reset(robot):
    robot.walk()
    robot.drive(0.1, for_s=600, wait=False)
    robot.estop()
    with pytest.raises(RefusedError, match="emergency stop"):
        robot.await_drive()
    with pytest.raises(RefusedError, match="stochctl reset"):
        robot.stand()
    robot.reset()
    assert robot.status()["faults"] == []


def test_a_policy_loads_and_bad_requests_leave_the_connection_usable(robot, tmp_path):
    (tmp_path / "other.json").write_text(other_policy().to_json())
    with pytest.raises(InputError, match="did you mean 'status'"):
        robot.call("statsu")
    with pytest.raises(InputError, match="vx_m_s"):
        robot.drive(math.nan, for_s=1)
    assert robot.load_policy(tmp_path / "other.json")["sha256"] == other_policy().sha256
    assert robot.status()["policy"]["name"] == "high_steps"


def test_a_policy_that_would_outgrow_the_limit_when_stored_replaces_nothing(robot, tmp_path):
    robot.load_policy("thesis")
    stored, policy = (tmp_path / "policy.json").read_bytes(), other_policy().model_dump(mode="json")
    policy["provenance"] = {"runs": [[[[[[[[[[], *[0] * 13_000]]]]]]]]]}
    with pytest.raises(RefusedError, match="the limit is 256 KiB; shorten its provenance"):
        robot.call("load_policy", policy=policy)
    assert (tmp_path / "policy.json").read_bytes() == stored
    assert robot.status()["policy"]["name"] == "thesis"


def test_a_daemon_that_is_absent_or_leaves_is_named(tmp_path):
    with pytest.raises(NotRunningError, match="start it"):
        Client(tmp_path / "s")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tmp_path / "s"))
        listener.listen()
        with Client(tmp_path / "s") as client:
            listener.accept()[0].close()
            with pytest.raises(DeviceError, match="closed the connection"):
                client.status()


def test_the_monitor_fits_80_by_24_whatever_is_wrong(robot, capsys):
    def lines(status, lost=False):
        console = Console(width=80, height=24, color_system=None)
        with console.capture() as capture:
            console.print(screen(status, console, lost))
        shown = capture.get().splitlines()
        assert len(shown) <= 24
        assert max(map(len, shown)) <= 80
        return "\n".join(shown)

    assert main(["--socket", robot.path, "monitor"]) == 0  # without a terminal, it prints one screen
    assert "br_knee" in capsys.readouterr().out
    robot.estop()
    status = robot.status()
    battery, pad = f"{status['battery_v']:.1f} V", status["devices"]["gamepad"]["detail"]
    for word in ("FAULT", "stochctl reset", battery, "slope", "front_right", pad[:10], "missed"):
        assert word in lines(status)
    status["warnings"] = [{"name": "x", "cause": "\x1b[2J[bold]" * 20, "remedy": "y"}] * 12
    status["attitude_rad"] = status["sticks"] = status["battery_v"] = None
    assert "estop" in lines(status)
    assert "more" in lines(status)
    assert r"\x1b[2J[bold]" in lines(status)
    assert "NO CONNECTION" in lines(status, lost=True)
