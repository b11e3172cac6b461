"""Data flows one way, and the robot needs no simulator."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PURE = {
    "collections",
    "dataclasses",
    "enum",
    "functools",
    "hashlib",
    "itertools",
    "json",
    "math",
    "pydantic",
    "re",
    "typing",
}
LAYERS = ("control", "devices", "recording", "runtime", "bringup", "bench")
LAPTOP_ONLY = {"sim_harness", "pybullet", "matplotlib", "gymnasium", "distributed", "PIL", "numpy", "pyftdi", "rich"}


def imports(pattern):
    paths = list(ROOT.glob(pattern))
    assert paths
    found = set()
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                found.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                found.update(f"{node.module}.{alias.name}" for alias in node.names)
    return found


def beyond(names, allowed):
    return {name for name in names if not any(f"{name}.".startswith(f"{prefix}.") for prefix in allowed)}


def test_the_controller_has_no_io_and_no_clock():
    assert not beyond(imports("stochd/control/*.py"), {*PURE, "stochd.control", "stochd.schema"})


@pytest.mark.parametrize("codec", ["b3m", "imu_chips", "range_frames", "pad_events"])
def test_codecs_have_no_io(codec):
    allowed = {*PURE, "struct", "binascii", "inputs", "stochd.control", "stochd.errors", "stochd.schema"}
    assert not beyond(imports(f"stochd/devices/{codec}.py"), allowed)


def test_drivers_know_only_the_controllers_signals_and_take_their_clock_from_outside():
    data = {f"stochd.control.{name}" for name in ("signals", "settings", "calibration", "robot")}
    ours = {
        name for name in imports("stochd/devices/*.py") if name.startswith(("stochd", "sim_harness", "time", "asyncio"))
    }
    assert not beyond(ours, {*data, "stochd.devices", "stochd.errors", "stochd.schema"})


@pytest.mark.parametrize("layer", range(len(LAYERS)), ids=LAYERS)
def test_each_folder_imports_only_those_below_it(layer):
    names = imports(f"stochd/{LAYERS[layer]}/*.py")
    assert beyond(names, {"sim_harness", *(f"stochd.{name}" for name in (*LAYERS[layer + 1 :], "cli"))}) == names


def test_emulators_share_no_codec_with_the_drivers():
    names = imports("sim_harness/emulators/*.py")
    assert beyond(names, {"stochd.devices"}) == names


@pytest.mark.parametrize(
    ("module", "also"), [("stochd.cli.stochd", set()), ("stochd.cli.operate", {"pydantic", "argparse"})]
)
def test_the_daemon_and_the_emergency_stop_load_nothing_heavy(module, also):
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True)
    assert not set(loaded.split()) & (LAPTOP_ONLY | also)
