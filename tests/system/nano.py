"""An Arduino Nano under simavr, in virtual time, wired to six VL53L0X that are modelled by their registers."""

import ctypes
from collections import defaultdict
from functools import reduce
from operator import and_

I2C_START, I2C_WRITE, I2C_READ, SERIAL_BYTE, PORT_D = range(5)
CLOCK_HZ = 16_000_000
RAM = range(0x100, 0x900)
PAINT = 0xC5
FIRST_XSHUT_PIN = 2


class Vl53l0x:
    """Set `fault` to "unplugged", "frozen" (no more results) or "always_ready". A reset cures the last two."""

    BOOT_S = 0.0012

    def __init__(self, range_mm):
        self.range_mm = range_mm
        self.device_status = 11
        self.fault = None
        self.xshut_wired = True
        self.calibrates = True
        self.stop_value = range_mm % 200 + 1  # any byte will do, so long as the six differ
        self.held = False
        self.results_read = 0
        self.reset(0.0)

    def reset(self, t_s):
        self.address = 0x29
        self.awake_s = t_s + self.BOOT_S
        self.page = self.pointer = 0
        self.due_s = None
        self.continuous = False
        self.writes = []
        self.registers = defaultdict(int, {(0, 0xC0): 0xEE, (1, 0x91): self.stop_value, (7, 0x92): 0x85})
        self.registers.update({(0, 0xB0 + index): 0xDF for index in range(6)})
        if self.fault != "unplugged":
            self.fault = None

    def set_xshut(self, low, t_s):
        if self.xshut_wired and low != self.held:
            self.held = low
            self.reset(t_s)

    def answers(self, address, t_s):
        return address == self.address and not self.held and self.fault != "unplugged" and t_s >= self.awake_s

    def budget_s(self):
        periods = self.registers[0, 0x72] << self.registers[0, 0x71]
        return (17579 + 38.131 * (periods - 150)) / 1e6

    def write(self, value, t_s):
        register, self.pointer = self.pointer, self.pointer + 1
        self.writes.append((register, value))
        self.registers[self.page, register] = value
        match self.page, register:
            case _, 0xFF:
                self.page = value
            case 7, 0x83 if value == 0:
                self.registers[7, 0x83] = 0x10
            case 0, 0x8A:
                self.address = value
            case 0, 0x0B if self.fault != "always_ready":
                self.registers[0, 0x13] = 0
            case 0, 0x00:
                self.continuous = value == 2
                starts = self.continuous or (value & 1 and self.calibrates)
                self.due_s = t_s + self.budget_s() if starts else None

    def read(self, t_s):
        if self.fault == "always_ready":
            self.registers[0, 0x13] = 4
        elif self.pointer == 0x13 and self.fault is None and self.due_s is not None and t_s >= self.due_s:
            self.due_s = self.due_s + self.budget_s() if self.continuous else None
            result = [4, self.device_status << 3, *bytes(9), *self.range_mm.to_bytes(2)]
            self.registers.update({(0, 0x13 + index): value for index, value in enumerate(result)})
        self.results_read += self.pointer == 0x14
        self.pointer += 1
        return self.registers[self.page, self.pointer - 1]


class Nano:
    def __init__(self, library, hex_file, ranges_mm):
        """`library` is the compiled nano.c, and `hex_file` a sketch or a bootloader."""
        self.sensors = [Vl53l0x(range_mm) for range_mm in ranges_mm]
        self.sent = bytearray()
        self.drove_xshut_high = False
        self._selected = []
        self._pointer_next = False
        self._chip = ctypes.CDLL(library)
        self._chip.nano_create.restype = ctypes.POINTER(ctypes.c_uint8)
        self._chip.nano_time_s.restype = ctypes.c_double
        self._callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_int)(self._on_event)
        self._data = self._chip.nano_create(self._callback)
        self._chip.nano_load(bytes(hex_file))
        self.reset()
        for address in RAM:
            self._data[address] = PAINT

    def reset(self):
        self._chip.nano_reset()

    def run(self, seconds):
        self._chip.nano_run(round(seconds * CLOCK_HZ))

    def time_s(self):
        return self._chip.nano_time_s()

    def receive(self, byte):
        self._chip.nano_receive(byte)

    def take_sent(self):
        sent, self.sent = self.sent, bytearray()
        return bytes(sent)

    def baud(self):
        double_speed, divisor = self._data[0xC0] & 2, self._data[0xC5] << 8 | self._data[0xC4]
        return CLOCK_HZ / (8 if double_speed else 16) / (divisor + 1)

    def ram_used(self):
        """The share of RAM that variables and the deepest stack so far have overwritten."""
        return sum(self._data[address] != PAINT for address in RAM) / len(RAM)

    def _on_event(self, event, value):
        t_s = self.time_s()
        if event == SERIAL_BYTE:
            self.sent.append(value)
        elif event == PORT_D:
            outputs, high = value >> 8, value & 0xFF
            for pin, sensor in enumerate(self.sensors, FIRST_XSHUT_PIN):
                self.drove_xshut_high |= bool(high >> pin & 1)
                sensor.set_xshut(bool(outputs >> pin & 1), t_s)
        elif event == I2C_START:
            self._selected = [sensor for sensor in self.sensors if sensor.answers(value >> 1, t_s)]
            self._pointer_next = True
        elif event == I2C_READ:  # any device can pull a bit low
            return reduce(and_, (sensor.read(t_s) for sensor in self._selected), 0xFF)
        else:
            for sensor in self._selected:
                if self._pointer_next:
                    sensor.pointer = value
                else:
                    sensor.write(value, t_s)
            self._pointer_next = False
        return 0 if self._selected else -1
