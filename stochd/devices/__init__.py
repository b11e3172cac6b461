"""For each device, a codec without I/O and a thin driver."""
