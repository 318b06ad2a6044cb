"""The errors that are the caller's to fix. The command prints them without a traceback."""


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


class UnreadableWarning(UserWarning):
    """A run went on without one of its files."""


def missing_extra(feature: str, extra: str) -> UsageError:
    return UsageError(f"{feature} needs an extra. In coseg's folder, run: pip install '.[{extra}]'")
