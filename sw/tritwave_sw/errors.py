"""The exceptions that commands report in one line, without a traceback."""


class InputError(ValueError):
    """A file, option or network from the user is invalid. The message is one line."""


class ToolError(RuntimeError):
    """An external tool is missing or has failed."""
