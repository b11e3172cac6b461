"""`python -m tests.recording.renew` records `golden.mcap` anew. Run it when the controller was meant to change."""

import shutil
import tempfile
from pathlib import Path

from sim_harness.bench import Bench
from stochd.runtime.recorder import Recorder
from tests.recording.runs import files, other_policy, walk

GOLDEN = Path(__file__).with_name("golden.mcap")


def renew():
    events = (
        {"at_s": 2.3, "do": "drive", "velocity": (0.25, 0.08, 0.4)},
        {"at_s": 3.0, "do": "fault", "name": "tof_unplugged"},
        {"at_s": 3.9, "do": "estop"},
    )
    scenario = walk(4.0, *events, terrain={"kind": "ramp", "slope_deg": 6, "start_m": -2}, robot={"imu": "mpu6050"})
    with tempfile.TemporaryDirectory() as folder, Bench(scenario, keep_rows=False) as bench:
        recorder = Recorder(bench.run_to(1.1).daemon, Path(folder) / "recordings")  # while it rises
        bench.daemon.listeners.append(recorder)
        bench.run_to(2.6).daemon.swap_policy(other_policy())
        bench.run()
        recorder.close()
        shutil.copyfile(files(Path(folder))[0], GOLDEN)


if __name__ == "__main__":
    renew()
    print(f"wrote {GOLDEN} ({GOLDEN.stat().st_size // 1000} kB)")
