"""A Debian guest under QEMU, with a root shell and FTDI adapters that can be plugged in and out."""

import json
import socket
import subprocess
import threading
import time
from itertools import count

PATIENCE_S = 900  # only so that a hang ends; a busy host makes the guest very slow


class Guest:
    """Boots `image` and discards its changes at the end. It sees the folder `share` as /mnt."""

    def __init__(self, image, share, scratch):
        self._ids = count()
        self.wires = threading.Lock()  # whoever sends to an adapter holds this meanwhile
        servers = [socket.create_server(str(scratch / name), family=socket.AF_UNIX) for name in ("qmp", "agent")]
        # With -icount an instruction takes 1 ns of the guest's time, however slow or busy the host is.
        # fmt: off
        self._qemu = subprocess.Popen([
            "qemu-system-x86_64", "-M", "q35", "-accel", "tcg", "-cpu", "Nehalem", "-icount", "shift=0", "-m", "1G",
            "-nodefaults", "-display", "none", "-no-reboot", "-serial", f"file:{scratch}/console",
            "-kernel", image / "vmlinuz", "-initrd", image / "initrd.img",
            "-append", "root=/dev/vda rw quiet panic=-1 console=ttyS0 mitigations=off",
            "-drive", f"file={image}/root.img,format=raw,if=virtio,snapshot=on",
            "-virtfs", f"local,path={share},mount_tag=share,security_model=none,readonly=on",
            "-qmp", f"unix:{scratch}/qmp", "-device", "qemu-xhci", "-device", "virtio-serial",
            "-chardev", f"socket,id=agent,path={scratch}/agent",
            "-device", "virtserialport,chardev=agent,name=agent",
        ])
        # fmt: on
        self._monitor, self._agent = map(_accept, servers)
        self._ask_qemu("qmp_capabilities")

    def close(self):
        self._qemu.kill()
        self._qemu.wait()

    def attempt(self, command):
        """Runs a shell command as root, and returns its exit status and all that it printed."""
        print(json.dumps(command), file=self._agent, flush=True)
        return json.loads(self._agent.readline())

    def run(self, command):
        status, output = self.attempt(command)
        assert status == 0, f"{command}\n{output}"
        return output.strip()

    def wait_for(self, command):
        eventually(lambda: self.attempt(command)[0] == 0, command)

    def plug(self, usb_socket, serial, pty=None):
        """Plugs in an FT232 whose far end is the host's `pty`."""
        chardev = f"chardev{next(self._ids)}"
        backend = {"type": "serial", "data": {"device": pty}} if pty else {"type": "null", "data": {}}
        self._ask_qemu("chardev-add", id=chardev, backend=backend)
        device = {"driver": "usb-serial", "chardev": chardev, "serial": serial, "always-plugged": True}
        self._ask_qemu("device_add", id=f"usb{usb_socket}", port=str(usb_socket), **device)
        self.wait_for(f"test -e /dev/serial/by-path/*usb-0:{usb_socket}:1.0-port0")
        return self.run(f"udevadm settle; realpath /dev/serial/by-path/*usb-0:{usb_socket}:1.0-port0")

    def unplug(self, usb_socket):
        # QEMU crashes if it reads a byte for an adapter in the same turn of its loop in which it removes it.
        with self.wires:
            self._ask_qemu("stop")
            try:
                self._ask_qemu("query-status")  # one more turn, in which it reads what is on its way
                self._ask_qemu("device_del", id=f"usb{usb_socket}")
            finally:
                self._ask_qemu("cont")
        self.wait_for(f"test ! -e /dev/serial/by-path/*usb-0:{usb_socket}:1.0-port0 && udevadm settle")

    def _ask_qemu(self, command, **arguments):
        print(json.dumps({"execute": command, "arguments": arguments}), file=self._monitor, flush=True)
        while "return" not in (reply := json.loads(self._monitor.readline())):
            assert "error" not in reply, reply


def eventually(condition, what, patience_s=PATIENCE_S / 5):
    deadline = time.monotonic() + patience_s
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for: {what}"
        time.sleep(0.3)


def _accept(server):
    with server:
        server.settimeout(PATIENCE_S)
        connection, _ = server.accept()
    connection.settimeout(PATIENCE_S)
    return connection.makefile("rw")
