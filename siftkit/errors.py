"""The errors that siftkit explains to its user."""


class SiftkitError(Exception):
    """A problem that the user can fix. The message says how."""


class SettingError(SiftkitError):
    """A setting is unknown, malformed or impossible."""


class InputError(SiftkitError):
    """An input cannot be read."""


class NotASession(InputError):
    """An input is something other than a Pi session."""


class Unrelated(NotASession):
    """Plain text or a binary file, such as a README, in which nothing suggests a session."""


class SideFile(NotASession):
    """A file that is known to lie beside sessions, and to add nothing to their bill."""
