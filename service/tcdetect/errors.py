"""Errors that a user can put right. Each message says what was found, what was expected and what to do."""

from tcdetect.wording import marked, options_in, spelled


class TcdetectError(Exception):
    """The base of tcdetect's errors. The command line prints them and exits with 2."""

    @property
    def marked(self) -> str:
        """The message with its options marked, for `wording.spelled`."""
        return marked(self.args[0]) if self.args else ""

    @property
    def options(self) -> list[str]:
        """The Python names of the options that the message speaks of."""
        return options_in(self.marked)

    def __str__(self) -> str:
        return spelled(self.marked)


class InputError(TcdetectError):
    """A file, table or option cannot be used."""


class TooLargeError(InputError):
    """A file declares more cells or steps than the limit."""


class BlankStartError(InputError):
    """A file only starts a run: it has no radiation yet, or a running total with no step before it."""


class NeedsDailyError(InputError):
    """A field is too coarse, or too long a mean, for the model in use, but not for `daily`."""


class BundleError(TcdetectError):
    """A model bundle is missing, damaged or of an unknown format."""


class DeviceError(TcdetectError):
    """The requested device is not available."""


class InputWarning(UserWarning):
    """Part of an input was left out, or an option overrules it. The result holds for the rest."""
