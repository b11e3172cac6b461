"""The flight recorder, and the tools that read its MCAP files. See `docs/recordings.md`."""
