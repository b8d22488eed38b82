"""From a request's body to a file in the service's own folder, never holding it in memory."""

import asyncio
import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from fastapi import Request
from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from tcdetect.server.failures import Cause, RequestError
from tcdetect.server.jobs import Upload
from tcdetect.server.settings import MEGABYTE

_PREFIX = "tcdetect-uploads-"
STALL_SECONDS = 30
# Each write is handed to a thread, which costs more than writing a smaller piece.
_WRITE_BYTES = 2**21

_UNNAMED = "upload"
_LONGEST_NAME = 200
_FORM_REMEDY = "Send one file in the field 'file', and options in the URL: curl -F file=@olr.nc URL"


def check_declared_size(request: Request, max_mb: int) -> None:
    _check_size(int(request.headers.get("Content-Length", 0)), max_mb)


async def receive_upload(request: Request, folder: Path, max_mb: int) -> Upload:
    """Store the body, or the multipart field `file`, under a name of our own."""
    path, chunks = folder / "uploaded.bin", _chunks(request, max_mb)
    with path.open("wb") as file:
        if request.headers.get("Content-Type", "").lower().startswith("multipart/form-data"):
            return Upload(path, await _copy_form_file(request, chunks, file))
        async for chunk in chunks:
            await asyncio.to_thread(file.write, chunk)
    return Upload(path, _UNNAMED)


async def _copy_form_file(request: Request, chunks: AsyncGenerator[bytes, None], file: BinaryIO) -> str:
    try:
        form = await MultiPartParser(request.headers, chunks, max_files=1, max_fields=1).parse()
    except (MultiPartException, FormParserError) as error:
        raise RequestError(Cause.BAD_REQUEST, f"The form cannot be read ({error}). {_FORM_REMEDY}") from error
    try:
        part = form.get("file")
        if not isinstance(part, UploadFile) or len(form) > 1:
            raise RequestError(Cause.BAD_REQUEST, f"The form is not one file named 'file'. {_FORM_REMEDY}")
        await asyncio.to_thread(shutil.copyfileobj, part.file, file, _WRITE_BYTES)
    finally:
        await form.close()
    name = re.split(r"[/\\]", part.filename or "")[-1]
    return "".join(filter(str.isprintable, name))[:_LONGEST_NAME] or _UNNAMED


async def _chunks(request: Request, max_mb: int) -> AsyncGenerator[bytes, None]:
    stream, size, gathered = request.stream(), 0, bytearray()
    while True:
        try:
            async with asyncio.timeout(STALL_SECONDS):
                chunk = await anext(stream, None)
        except TimeoutError:
            detail = f"Nothing arrived for {STALL_SECONDS} s after {size:,} bytes. Send the file again."
            raise RequestError(Cause.UPLOAD_STALLED, detail, {"Connection": "close"}) from None
        except ClientDisconnect:
            raise RequestError(Cause.CLIENT_LEFT, "It left during the upload.") from None
        size += len(chunk or b"")
        _check_size(size, max_mb)
        gathered += chunk or b""
        if chunk is None or len(gathered) >= _WRITE_BYTES:
            yield bytes(gathered)
            gathered.clear()
        if chunk is None:
            return


def _check_size(size: int, max_mb: int) -> None:
    if size > max_mb * MEGABYTE:
        raise RequestError(
            Cause.TOO_LARGE,
            f"The upload has at least {size:,} bytes; the limit is {max_mb:,} MB. Send one variable, "
            "compress it (nccopy -d1), or split it by time.",
        )


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """The folder for uploads. One that a killed service left behind is removed first."""
    for other in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError), _locked(other):
            shutil.rmtree(other)
    fresh = Path(tempfile.mkdtemp())
    with _locked(fresh):
        # Named only now, or a service that starts beside this one could take it for abandoned.
        folder = fresh.rename(fresh.with_name(_PREFIX + fresh.name))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Raises OSError if a running service holds it. The system drops the lock however its holder ends."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
