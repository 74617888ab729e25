"""The one family of exceptions. Each message is one sentence that says what to change."""


class XlfitError(Exception):
    """Any failure that xlfit can explain."""


class InputError(XlfitError, ValueError):
    """The input is malformed, or past a limit: #VALUE! in a cell."""


class NoAnswerError(XlfitError):
    """The input is well formed, but there is no trustworthy answer: #NUM! in a cell."""


class UndefinedError(XlfitError):
    """What was asked for does not exist: #N/A in a cell."""
