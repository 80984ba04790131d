"""The errors that siftkit explains to its user."""


class SiftkitError(Exception):
    """Something went wrong that the user can fix. The message says how."""


class SettingError(SiftkitError):
    """A setting is unknown, malformed or impossible."""


class InputError(SiftkitError):
    """An input cannot be read."""


class NotASession(InputError):
    """An input is something other than a session."""


class UnrelatedFile(NotASession):
    """An input is plain text or binary, such as a README, and nothing in it suggests a session."""


class SideFile(NotASession):
    """An input is known to lie beside sessions, and to add nothing to their bill."""
