"""What runs in a worker process: all that touches an uploaded file or HDF5."""

from multiprocessing.connection import Connection

from tcdetect.api.settings import Limits

PRELOADED = ("tcdetect.cli", "tcdetect.api.worker.loop", "tcdetect.api.worker.warming")


def main(pipe: Connection, limits: Limits) -> None:
    # Imported here, so that the service can name this function without loading the decoders.
    from tcdetect.api.worker.loop import take_jobs

    take_jobs(pipe, limits)
