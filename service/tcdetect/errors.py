"""Errors that a user can put right. Each message says what was found, what was expected and what to do."""


class TcdetectError(Exception):
    """The command line prints these and exits with 2."""


class InputError(TcdetectError):
    """A file, table or option cannot be used."""


class TooLargeError(InputError):
    """A file declares more cells or steps than the limit."""


class BlankStartError(InputError):
    """A file holds only the zeros that a model writes before it has computed any radiation."""


class BundleError(TcdetectError):
    """A model bundle is missing, damaged or of an unknown format."""


class DeviceError(TcdetectError):
    """The requested device is not available."""


class InputWarning(UserWarning):
    """Part of an input was left out, or an option overrules it. The result holds for the rest."""
