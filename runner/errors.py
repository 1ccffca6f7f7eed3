"""Apart from the settings themselves, so that the command line can catch this without loading them."""


class SettingsError(Exception):
    """The settings cannot be used; the message says why."""
