"""The one error that is the user's to fix."""


class InputError(Exception):
    """A file, setting or machine that cannot be used. The message is one line naming the cause."""
