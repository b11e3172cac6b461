"""The `stochd` and `stochctl` commands."""
