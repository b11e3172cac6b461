"""The errors that users see. Each message gives the cause, then the remedy."""

JOIN_GROUP = "run `sudo usermod -aG stochd $USER`, and log in again"


class StochdError(Exception):
    """A failure that the user can act on; commands print it without a traceback."""


class InputError(StochdError):
    """A file, option or message that cannot be used."""


class DeviceError(StochdError):
    """A device that is missing, busy or not what was expected."""


class RefusedError(StochdError):
    """A well-formed request that the robot will not carry out now."""


def printable(text: str) -> str:
    """Escape control characters, so that users' text cannot steer a terminal or forge a log line."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
