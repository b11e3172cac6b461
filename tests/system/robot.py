"""The simulated robot behind the guest's two FTDI adapters."""

import threading

from sim_harness.process.ports import SerialPort
from sim_harness.scenario.rig import Rig
from sim_harness.scenario.schema import PLAYGROUND

EXCHANGE_S = 0.004  # enough for any reply
IDLE_S = 0.05


class Robot:
    """Its time follows the guest's traffic, so a slow guest sees prompt servos and leaves the host its CPU."""

    def __init__(self, folder, wires):
        self._wires = wires
        self._rig = Rig(PLAYGROUND, wall_clock=True)
        self._bus = SerialPort(folder / "servos", self._rig.bus)
        self._ranges = SerialPort(folder / "ranges", self._rig.ranges)
        self.servo_port, self.range_port = str(self._bus.path), str(self._ranges.path)
        self.heights_m = []  # of the body, after each exchange or pause
        self.powered = 0  # how many servos are under position control
        self._running = True
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def close(self):
        self._running = False
        self._thread.join()
        self._bus.close()
        self._ranges.close()
        self._rig.world.close()

    def _run(self):
        rig = self._rig
        while self._running:
            request = self._bus.take(within_s=IDLE_S)
            rig.bus.write(request)
            rig.advance(rig.t_s + (EXCHANGE_S if request else IDLE_S / 5))
            with self._wires:
                self._bus.deliver()
                self._ranges.deliver()
            self.powered = sum(servo.ram[0x28] & 0x0F == 0 for servo in rig.bus.servos)
            self.heights_m.append(rig.world.pose().position_m[2])
