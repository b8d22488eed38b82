"""A decoding library's failure, which comes as any of many exception classes, as bad input with its cause."""

import errno
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from tcdetect.errors import InputError, TcdetectError
from tcdetect.fields.source_variable import SourceVariable, sources_among

# What the libraries say of sound files.
_NOT_DAMAGE = {
    r"filter error|codec|not enabled|not implemented|not built": (
        "it uses a compression or feature that the installed libraries lack. Rewrite it without that"
    ),
    r"_ARRAY_DIMENSIONS|dimension_names": "its arrays have no dimension names. Write it with xarray",
}


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    """Put this around a library's own calls only, or our mistakes would be blamed on the file."""
    try:
        yield
    except (TcdetectError, MemoryError, Warning):
        raise
    except PermissionError as error:
        raise InputError(f"{name} may not be read by this user. Check its permissions.") from error
    except Exception as error:
        cause = str(getattr(error, "strerror", None) or error)
        # NetCDF's own codes are negative, and a damaged header can make it seek to an invalid place.
        if isinstance(error, OSError) and (error.errno or 0) > 0 and error.errno != errno.EINVAL:
            raise InputError(f"{name} cannot be read: {cause}.") from error
        advice = next(
            (advice for words, advice in _NOT_DAMAGE.items() if re.search(words, cause, re.IGNORECASE)),
            "it is probably truncated or damaged. Copy or download it again",
        )
        raise InputError(f"{name} cannot be read ({cause}); {advice}.") from error


def guarded_sources(
    variables: Mapping[Any, xr.Variable], attrs: Mapping[Any, Any], name: str
) -> list[SourceVariable]:
    """A file's lazy variables, which report damage whenever they are read. `name` is the file's."""

    def guarded(variable: xr.Variable) -> xr.Variable:
        lazy: Any = indexing.LazilyIndexedArray(_Guarded(variable, name))
        return xr.Variable(variable.dims, lazy, variable.attrs, variable.encoding)

    return sources_among({key: guarded(variable) for key, variable in variables.items()}, attrs)


class _Guarded(BackendArray):
    def __init__(self, variable: xr.Variable, name: str) -> None:
        self.shape, self.dtype, self._variable, self._name = variable.shape, variable.dtype, variable, name

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        part = self._variable[key]
        with reporting_damage(self._name):
            return part.values
