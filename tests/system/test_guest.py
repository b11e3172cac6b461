"""One robot's life in a Debian guest, from install to uninstall. Each test goes on from the one before."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from stochd.config.calibration import NOMINAL_JOINTS, Calibration
from tests.system.guest import Guest, eventually
from tests.system.robot import Robot

ROOT = Path(__file__).parents[2]
INSTALL = "SUDO_USER=student /root/stochd/install.sh"
BOOT_CONFIG = "dtparam=audio=on\n[cm4]\notg_mode=1"
BOOT_BLOCK = "\n# begin stochd\n[all]\ndtoverlay=i2c-gpio,bus=3\ngpio=23,24=ip,pu\nforce_turbo=1\n# end stochd"
SYSTEM_FILES = "find /opt /usr/local/bin /etc/systemd /etc/udev /etc/modules-load.d ! -type d ! -name '*.pyc' | sort"
USER_DATA = "sha256sum /etc/stochd/* /var/lib/stochd/*.json"
SERVO_SOCKET, NANO_SOCKET = 1, 2
STANDING_M, SITTING_M = 0.18, 0.08


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    if "GUEST_IMAGE" not in os.environ:
        pytest.skip("there is no guest; `make test-system` builds one")
    share = tmp_path_factory.mktemp("share")
    for name in ("policies", "sim_harness", "stochd", "systemd"):
        shutil.copytree(ROOT / name, share / "stochd" / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("install.sh", "LICENSE", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, share / "stochd")
    for name in ("agent.py", "guest_devices.py"):
        shutil.copy(Path(__file__).with_name(name), share)
    shutil.copytree(os.environ["GUEST_WHEELS"], share / "wheels")
    guest = Guest(Path(os.environ["GUEST_IMAGE"]), share, tmp_path_factory.mktemp("qemu"))
    try:
        guest.run("cp -r /mnt/stochd /root; useradd -m student; useradd -m visitor")
        write(guest, "/etc/pip.conf", "[global]\nno-index = true\nfind-links = /mnt/wheels")
        write(guest, "/boot/firmware/config.txt", BOOT_CONFIG)
        # As on Raspberry Pi OS.
        write(guest, "/usr/lib/systemd/journald.conf.d/40-volatile.conf", "[Journal]\nStorage=volatile")
        guest.run("systemctl restart systemd-journald; rm -rf /var/log/journal")
        guest.run(f"{SYSTEM_FILES} > /root/before")
        yield guest
        print(guest.attempt("journalctl --no-pager -n 80 -u stochd")[1])
    finally:
        guest.close()


@pytest.fixture(scope="module")
def robot(guest, tmp_path_factory):
    robot = Robot(tmp_path_factory.mktemp("robot"), guest.wires)
    yield robot
    robot.close()


def write(guest, path, text):
    guest.run(f"mkdir -p {Path(path).parent}; echo {shlex.quote(text)} > {path}")


def unit(guest, name):
    return guest.run(f"systemctl show --value --property {name} stochd")


def mode(guest):
    return re.match(r"\w*", unit(guest, "StatusText"))[0]


def as_user(user, command):
    return f"runuser -u {user} -- {command}"


def press_until(guest, button, condition):
    """A slow guest can latch a fault for a late reply, so this resets any that it meets."""

    def done():
        if mode(guest) == "fault":
            guest.run("echo BTN_START > /run/pad")
        elif condition():
            return True
        guest.run(f"echo {button} > /run/pad; sleep 1")
        return False

    eventually(done, f"the effect of {button}")


def stand(guest, robot):
    def standing():
        recent = robot.heights_m[-100:]
        return min(recent) > STANDING_M and max(recent) - min(recent) < 0.001 and mode(guest) == "stand"

    press_until(guest, "BTN_NORTH", standing)


def test_a_dry_run_needs_no_root_and_changes_nothing(guest):
    guest.run("cp -r /root/stochd /tmp/")
    assert "systemctl --quiet enable stochd" in guest.run(as_user("student", "/tmp/stochd/install.sh --dry-run"))
    assert "needs root" in guest.attempt(as_user("student", "/tmp/stochd/install.sh"))[1]
    guest.run(f"/root/stochd/install.sh --dry-run; {SYSTEM_FILES} | diff - /root/before; test ! -e /etc/stochd")
    assert guest.run("cat /boot/firmware/config.txt") == BOOT_CONFIG


def test_it_installs_with_no_compiler(guest):
    assert guest.attempt("command -v cc")[0] != 0
    assert "run from source, since there is no C compiler" in guest.run(INSTALL)
    assert guest.run("systemctl is-enabled stochd") == "enabled"
    assert "stochd" in guest.run("id -nG student").split()
    assert guest.run("cat /boot/firmware/config.txt") == BOOT_CONFIG + BOOT_BLOCK
    guest.run("systemd-analyze security --threshold=25 stochd")


def test_the_journal_is_kept_on_the_card(guest):
    guest.run("echo kept on the card | systemd-cat; journalctl --sync")
    assert "kept on the card" in guest.run("journalctl --directory /var/log/journal")


def test_only_kondos_adapter_is_named_without_asking(guest):
    guest.run("modprobe dummy_hcd; modprobe g_serial use_acm=0 idVendor=0x165c idProduct=0x0009 bcdDevice=0x0600")
    guest.wait_for("test -e /dev/stochd-servos")
    assert guest.run("realpath /sys/bus/usb-serial/devices/ttyUSB0/driver").endswith("/ftdi_sio")
    guest.run("rmmod g_serial dummy_hcd")
    port = guest.plug(SERVO_SOCKET, "CLONE")
    assert guest.run(f"cat /sys/bus/usb-serial/devices/{Path(port).name}/latency_timer") == "1"
    guest.plug(NANO_SOCKET, "CLONE")
    guest.run("test ! -e /dev/stochd-servos; test ! -e /dev/stochd-ranges")


def test_adapters_with_one_serial_number_are_named_by_their_sockets(guest):
    for role, port in (("servos", "/dev/ttyUSB1"), ("ranges", "/dev/ttyUSB0")):
        assert "in this USB socket" in guest.run(f"stochd-ports {role} {port}")
    assert guest.run("readlink /dev/stochd-servos /dev/stochd-ranges").split() == ["ttyUSB1", "ttyUSB0"]
    assert "not a USB serial adapter" in guest.attempt("stochd-ports servos /dev/null")[1]
    guest.unplug(SERVO_SOCKET)
    guest.unplug(NANO_SOCKET)


def test_other_adapters_are_named_by_their_serial_numbers(guest):
    for role, serial in (("servos", "RS485"), ("ranges", "NANO")):
        assert "in any USB socket" in guest.run(f"stochd-ports {role} {guest.plug(3, serial)}")
        guest.unplug(3)


def test_the_service_starts_with_no_devices_and_says_so(guest):
    guest.run("modprobe i2c-stub chip_addr=0x28; modprobe uinput; udevadm settle")
    bus = "/dev/" + Path(guest.run("grep -l stub /sys/class/i2c-dev/*/name")).parent.name
    guest.run(f'sed -i \'s|^#device = "/dev/i2c-3"|device = "{bus}"|\' /etc/stochd/config.toml')
    calibration = Calibration(joints=NOMINAL_JOINTS, imu_mounting_rpy_deg=(0, 0, 0))
    write(guest, "/var/lib/stochd/calibration.json", calibration.model_dump_json())
    guest.run("systemctl start stochd")
    assert "waiting for: bus, imu, ranges, gamepad" in unit(guest, "StatusText")
    process = unit(guest, "MainPID")
    assert guest.run(f"stat -c %U /proc/{process}") == "stochd"
    assert re.search(r"SCHED_FIFO\n.*: 40", guest.run(f"chrt -p {process}"))


def test_it_finds_each_device_as_it_is_plugged_in(guest, robot):
    bus = "$(grep -o '/dev/i2c-[0-9]*' /etc/stochd/config.toml)"
    guest.run(f"systemd-run python3 /mnt/guest_devices.py {bus}")
    guest.plug(NANO_SOCKET, "NANO", robot.range_port)
    guest.plug(SERVO_SOCKET, "RS485", robot.servo_port)
    eventually(lambda: "waiting" not in unit(guest, "StatusText"), "all four devices")
    guest.wait_for("stochctl status | grep 'Test pad, with a sign of life'")
    assert robot.powered == 0


def test_a_button_stands_the_robot_up(guest, robot):
    assert robot.heights_m[-1] < SITTING_M
    stand(guest, robot)
    assert robot.powered == 12
    assert "mode: stand" in guest.run("journalctl -u stochd STOCHD_MODE=stand")


def test_only_members_of_the_group_may_load_a_policy(guest):
    policy = json.loads((ROOT / "policies/default.json").read_text()) | {"name": "mine"}
    write(guest, "/tmp/mine.json", json.dumps(policy))
    status, output = guest.attempt(as_user("visitor", "stochctl load-policy /tmp/mine.json"))
    assert status != 0
    assert "usermod -aG stochd" in output
    guest.run("test ! -e /var/lib/stochd/policy.json")
    guest.run(as_user("student", "stochctl load-policy /tmp/mine.json"))
    assert json.loads(guest.run(as_user("student", "cat /var/lib/stochd/policy.json")))["name"] == "mine"


def test_an_adapter_is_found_again_in_another_socket(guest, robot):
    guest.unplug(SERVO_SOCKET)
    guest.wait_for("journalctl -u stochd STOCHD_FAULT=bus_lost | grep 'not connected'")
    port = guest.plug(3, "RS485", robot.servo_port)
    assert guest.run("realpath /dev/stochd-servos") == port
    stand(guest, robot)


def test_the_watchdog_restarts_a_frozen_daemon_and_the_robot_keeps_its_pose(guest, robot):
    frozen, since = unit(guest, "MainPID"), len(robot.heights_m)
    guest.run(f"kill -STOP {frozen}")
    guest.wait_for("journalctl -u stochd UNIT_RESULT=watchdog | grep watchdog")
    eventually(lambda: unit(guest, "MainPID") not in (frozen, "0"), "a new process")
    guest.wait_for("systemctl is-active stochd")
    press_until(guest, "BTN_SELECT", lambda: mode(guest) == "stand")  # a button that does nothing
    heights_m = robot.heights_m[since:]
    assert max(heights_m) - min(heights_m) < 0.002
    assert robot.powered == 12


def test_the_installer_leaves_a_standing_robot_alone(guest, robot):
    for command in (INSTALL, f"{INSTALL} --uninstall"):
        assert "the robot is not idle" in guest.attempt(command)[1]
    assert robot.powered == 12


def test_stopping_the_service_sits_the_robot_down(guest, robot):
    stand(guest, robot)
    guest.run("systemctl stop stochd")
    assert unit(guest, "Result") == "success"
    assert robot.heights_m[-1] < SITTING_M
    assert robot.powered == 0


def test_members_can_open_the_devices_and_others_cannot(guest):
    node = "/dev/input/$(basename $(dirname $(grep -l 'Test {}' /sys/class/input/*/name))/event*)"
    for device in ("/dev/stochd-servos", "/dev/stochd-ranges", "/dev/i2c-0", node.format("pad"), node.format("Motion")):
        guest.run(as_user("student", f"test -r {device}"))
        assert guest.attempt(as_user("visitor", f"test -r {device}"))[0] != 0


def test_an_upgrade_keeps_the_users_data(guest):
    guest.unplug(3)  # quiet devices leave the guest its CPU
    guest.unplug(NANO_SOCKET)
    data = guest.run(USER_DATA)
    guest.run("sed -i 's/^__version__ = .*/__version__ = \"99.0\"/' /root/stochd/stochd/__init__.py")
    guest.run("sed -i '/^gpio=/d; /^force_turbo=/d' /boot/firmware/config.txt")  # as release 0.1.0 wrote it
    guest.run(f"PIP_COMPILE=0 {INSTALL}; systemctl start stochd")  # bytecode only as needed, for speed
    status = json.loads(guest.run("stochctl status --json"))
    assert (status["version"], status["policy"]["name"]) == ("99.0", "mine")
    assert guest.run(USER_DATA) == data
    assert guest.run("cat /boot/firmware/config.txt") == BOOT_CONFIG + BOOT_BLOCK
    assert guest.run("ls -d /opt/stochd/release-* | wc -l") == "1"


def test_an_upgrade_that_does_not_start_is_undone(guest):
    before = guest.run(f"{SYSTEM_FILES}; cat /etc/systemd/system/stochd.service")
    # A version with no dependencies and no main(): it is quick to build, and fails only once it is started.
    guest.run(
        "cd /root/stochd; sed -i '/^dependencies/,/^]/d' pyproject.toml; rm -r stochd/*/* sim_harness/*;"
        "touch stochd/cli/stochd.py stochd/runtime/service.py; echo '# new' >> systemd/stochd.service"
    )
    status, output = guest.attempt(INSTALL)
    assert status != 0
    assert "cannot import name 'main'" in output
    assert "the old version stays in use" in output
    assert guest.run(f"{SYSTEM_FILES}; cat /etc/systemd/system/stochd.service") == before
    assert unit(guest, "ActiveState") == "active"


def test_uninstalling_leaves_only_the_users_data(guest):
    data = guest.run(USER_DATA)
    guest.run(f"{INSTALL} --uninstall; {SYSTEM_FILES} | diff - /root/before; test ! -e /opt/stochd")
    assert unit(guest, "MainPID") == "0"
    assert guest.run("cat /boot/firmware/config.txt") == BOOT_CONFIG
    assert guest.run(USER_DATA) == data
