"""Serial ports: the kernel's tty through pyserial, or an FTDI chip through pyftdi."""

import contextlib
import errno
import os
import queue
import termios
import threading
from typing import Any

import serial

from stochd.devices.link import Port
from stochd.errors import JOIN_GROUP, DeviceError

KONDO_VENDOR, KONDO_PRODUCT = 0x165C, 0x0009
_READ_BYTES = 1024


class PortBusyError(DeviceError):
    """Another process owns the port."""


def open_port(name: str, baud: int, remedy: str) -> Port:
    try:
        return FtdiPort(name, baud) if name.startswith("ftdi://") else TtyPort(name, baud)
    except (OSError, ValueError, termios.error) as error:
        code = getattr(error, "errno", None)
        if code in (errno.EAGAIN, errno.EBUSY):
            raise PortBusyError(f"{name} is in use by another process; if that is stochd, stop it first") from None
        if code == errno.EACCES:
            raise DeviceError(f"no permission to open {name}; {JOIN_GROUP}") from None
        cause = "it does not exist" if code == errno.ENOENT else str(error)
        raise DeviceError(f"cannot open {name}: {cause}; {remedy}") from None


class TtyPort:
    """pyserial sets the port up. Its reads cost four times a plain one, and its writes spin on a stalled adapter."""

    def __init__(self, path: str, baud: int) -> None:
        # With a timeout between bytes, a read of nothing raises, which tells silence from an adapter that has gone.
        self._serial = serial.Serial(path, baud, inter_byte_timeout=0, exclusive=True)
        self._descriptor = self._serial.fileno()
        # Asks for a 1 ms latency timer. Only USB adapters on Linux have one.
        with contextlib.suppress(ValueError, NotImplementedError):
            self._serial.set_low_latency_mode(True)

    def fileno(self) -> int:
        return self._descriptor

    def read(self) -> bytes:
        try:
            if data := os.read(self._descriptor, _READ_BYTES):
                return data
        except BlockingIOError:
            return b""
        raise OSError(errno.ENODEV, "it hung up")

    def write(self, data: bytes) -> None:
        try:
            if os.write(self._descriptor, data) == len(data):
                return
        except BlockingIOError:
            pass
        with contextlib.suppress(termios.error):
            self._serial.reset_output_buffer()  # or the old targets would play when it recovers
        raise OSError(errno.ENOBUFS, "it takes no more bytes")

    def close(self) -> None:
        self._serial.close()


class FtdiPort:
    """USB transfers block and offer nothing to select on, so a thread pumps each direction."""

    def __init__(self, url: str, baud: int) -> None:
        self._ftdi = _open_ftdi(url, baud)
        self._received: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._to_send: queue.Queue[bytes] = queue.Queue(maxsize=2)
        self._failure: OSError | None = None
        self._pumps = [
            threading.Thread(target=self._pump, args=(transfer,), daemon=True) for transfer in (self._in, self._out)
        ]
        for pump in self._pumps:
            pump.start()

    def read(self) -> bytes:
        if self._failure:
            raise self._failure
        return b"".join(self._received.get() for _ in range(self._received.qsize()))

    def write(self, data: bytes) -> None:
        if self._failure:
            raise self._failure
        with contextlib.suppress(queue.Full):  # a backlog of old targets would be worse than a lost frame
            self._to_send.put_nowait(data)

    def close(self) -> None:
        self._failure = OSError("closed")
        for pump in self._pumps:
            pump.join()
        with contextlib.suppress(OSError):
            self._ftdi.close()

    def _pump(self, transfer: Any) -> None:
        try:
            while not self._failure:
                transfer()
        except OSError as error:
            self._failure = error

    def _in(self) -> None:
        # Returns within the latency timer, even when nothing arrived.
        if data := self._ftdi.read_data_bytes(_READ_BYTES):
            self._received.put(bytes(data))

    def _out(self) -> None:
        with contextlib.suppress(queue.Empty):
            self._ftdi.write_data(self._to_send.get(timeout=0.1))


def _open_ftdi(url: str, baud: int) -> Any:
    # pyftdi's pyserial front end sleeps 10 ms after an empty read and lets the latency grow to 200 ms.
    from pyftdi.ftdi import Ftdi
    from pyftdi.usbtools import UsbTools, UsbToolsError

    with contextlib.suppress(ValueError):  # registered by an earlier attempt
        Ftdi.add_custom_vendor(KONDO_VENDOR, "kondo")
        Ftdi.add_custom_product(KONDO_VENDOR, KONDO_PRODUCT, "rs485")
    UsbTools.flush_cache()  # or a replugged adapter is never found
    try:
        ftdi = Ftdi.create_from_url(url)
    except (UsbToolsError, SystemExit) as error:  # a URL with "?" lists the adapters and exits
        raise OSError(str(error)) from None
    try:
        ftdi.set_baudrate(baud, constrain=True)
        ftdi.set_line_property(8, 1, "N")
        ftdi.set_latency_timer(1)
    except (OSError, ValueError):
        ftdi.close()
        raise
    return ftdi
