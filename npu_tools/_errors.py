class UserError(Exception):
    """A failure that the command line reports as one message, with no traceback."""
