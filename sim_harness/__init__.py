"""StochLite in PyBullet: emulated devices, scenarios and training."""
