"""Runs in the guest: takes shell commands from the host's virtio port, and answers with their results."""

import json
import subprocess
from pathlib import Path

subprocess.run(["udevadm", "settle"], check=True)
with Path("/dev/virtio-ports/agent").open("r+b", buffering=0) as port:
    for line in port:
        result = subprocess.run(
            ["sh", "-ec", json.loads(line)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        reply = json.dumps([result.returncode, result.stdout]).encode() + b"\n"
        while reply:
            reply = reply[port.write(reply) :]
