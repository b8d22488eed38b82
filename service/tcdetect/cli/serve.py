import os
from pathlib import Path
from typing import Annotated

from typer import Option

from tcdetect.cli.options import Device, Model
from tcdetect.errors import InputError
from tcdetect.server.settings import Limits, Settings

SERVE_CONTEXT = {"auto_envvar_prefix": "TCDETECT"}


def serve(
    host: Annotated[str, Option(help="Any address but loopback needs a key, or --no-auth.")] = Settings.host,
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = Settings.port,
    api_key: Annotated[
        str | None, Option(help="The key for /v1. Other users can see a flag, so prefer the variable.")
    ] = None,
    api_key_file: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="A file that holds the key.")
    ] = None,
    no_auth: Annotated[bool, Option("--no-auth", help="Serve other machines without a key.")] = False,
    model: Model = Settings.model,
    device: Device = Settings.device,
    expect_gpu: Annotated[bool, Option("--expect-gpu", help="Alert if auto ends up on the CPU.")] = False,
    threads: Annotated[int | None, Option(min=1, help="For inference.", show_default="all cores")] = None,
    workers: Annotated[
        int | None, Option(min=1, help="Decoding processes.", show_default="half the cores, 2 to 8")
    ] = None,
    queue: Annotated[int, Option(min=0, help="Requests that may wait for a worker.")] = Settings.queue,
    deadline_seconds: Annotated[
        float, Option(min=0.1, max=86_400, help="For a request, with its upload and wait.")
    ] = Limits.deadline_seconds,
    max_upload_mb: Annotated[int, Option(min=1, help="In a request.")] = Limits.max_upload_mb,
    max_cells: Annotated[int, Option(min=1, help="In one step of a file.")] = Limits.max_cells,
    max_steps: Annotated[int, Option(min=1, help="Times by members, in a file.")] = Limits.max_steps,
    max_windows: Annotated[int, Option(min=1, help="In all steps; a globe has 25,920.")] = Limits.max_windows,
    max_patches: Annotated[int, Option(min=1, help="In a file to classify.")] = Limits.max_patches,
    worker_memory_mb: Annotated[int, Option(min=100, help="For a worker's data.")] = Limits.worker_memory_mb,
) -> None:
    """Run the HTTP service and its web page. SIGHUP reloads the model, and SIGTERM drains."""
    if os.name != "posix":
        raise InputError("The service needs Linux or macOS. On Windows, use WSL or the container image.")
    if api_key_file:
        if api_key:
            raise InputError("There is both an API key and a key file. Give one of them.")
        api_key = api_key_file.read_text(errors="replace").strip()
    limits = Limits(
        max_upload_mb, max_cells, max_steps, max_windows, max_patches, worker_memory_mb, deadline_seconds
    )
    settings = Settings(
        host, port, api_key, no_auth, model, device, expect_gpu, threads, workers, queue, limits
    )

    from tcdetect.server.listener import run_server

    run_server(settings)
