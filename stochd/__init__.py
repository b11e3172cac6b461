"""The on-robot daemon of the StochLite quadruped."""

__version__ = "0.1.0"
