"""The errors that are the caller's to fix. The command prints them without a traceback.

Messages name keywords in backticks, as in `overwrite=True`. The command shows those as flags.
"""

import re


class CosegError(Exception):
    """Something coseg cannot do. The message says why, and what to do about it."""


class UsageError(CosegError, ValueError):
    """A wrong call, found before any work is done."""


class ReadError(CosegError):
    """A file that cannot be read as what it should be."""


class ModelError(CosegError):
    """The deep model cannot be fetched, loaded or run on the device asked for."""


class ClusterError(CosegError):
    """A cluster that cannot be reached, or cannot do the work."""


class CosegWarning(UserWarning):
    """A run did something that the caller may not expect."""


class UnreadableWarning(CosegWarning):
    """A run went on without one of its files."""


def missing_extra(feature: str, extra: str) -> UsageError:
    return UsageError(f"{feature} needs an extra. In coseg's folder, run: pip install '.[{extra}]'")


def as_flags(message: str) -> str:
    """The message for the command line: `method='entropy'` becomes --method entropy."""

    def flag(match: re.Match[str]) -> str:
        return f"--{match[1].replace('_', '-')}" + (f" {match[2]}" if match[2] else "")

    return re.sub(r"`([a-z_]+)=(?:True|'(\w+)'|[A-Z.]*)`", flag, message)
