"""The controller: pure functions and small state, with no I/O and no clock."""
