"""What runs in a worker process: all that touches an uploaded file or HDF5."""

from multiprocessing.connection import Connection

from tcdetect.server.settings import RequestLimits

__all__ = ["PRELOADED", "main"]

PRELOADED = ("tcdetect.cli", "tcdetect.server.worker.loop", "tcdetect.server.worker.warm_up")


def main(pipe: Connection, limits: RequestLimits) -> None:
    # Imported here, so that the service can name this function without loading the decoders.
    from tcdetect.server.worker.loop import take_jobs

    take_jobs(pipe, limits)
