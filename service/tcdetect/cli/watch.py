import signal
import threading
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, echo

from tcdetect.cli.console import note
from tcdetect.cli.options import Accumulation, Device, Geography, OwnModel, Units, Variable
from tcdetect.wording import counted, marked


def watch(
    incoming: Annotated[
        Path, Argument(help="The folder into which files arrive.", exists=True, file_okay=False)
    ],
    out: Annotated[Path, Option(help="The feed's folder. The same command goes on with it.")],
    model: OwnModel = None,
    device: Device = "auto",
    variable: Variable = None,
    units: Units = None,
    accumulation: Accumulation = None,
    geography: Geography = None,
    keep_days: Annotated[
        float | None,
        Option(help="How long to keep maps. Tracks and events stay.", show_default="the feed's own, or 7"),
    ] = None,
    once: Annotated[bool, Option("--once", help="Take the files that are there, and stop.")] = False,
) -> None:
    """Keep a feed up to date from a folder, and print what happens to its storms."""
    from tcdetect.errors import InputError
    from tcdetect.fields.time.periods import parse_accumulation
    from tcdetect.fields.variables import asked_unit
    from tcdetect.inference.bundle import AUTO
    from tcdetect.notices import collected_warnings
    from tcdetect.products.feeds.arrivals import arrivals
    from tcdetect.products.feeds.feed import Feed
    from tcdetect.read_options import ReadOptions

    # Or a slip of the hand would leave a watch that looks well, and refuses every file that comes.
    if units is not None:
        asked_unit(units)
    if accumulation is not None:
        parse_accumulation(accumulation)
    reading, stop, failures = ReadOptions(variable, units, accumulation), threading.Event(), 0
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: stop.set())
    with Feed(out, model=model, device=device, geography=geography, keep_days=keep_days) as feed:
        told = feed.status().last_event
        is_chosen = bool(feed.record) or model not in (None, AUTO)
        note(f"Watching {incoming} with the model {feed.bundle.manifest.name if is_chosen else AUTO}.")
        for path in arrivals(incoming, feed, reading, stop, once):
            try:
                with collected_warnings() as notices:
                    added = feed.add(path, **reading.given)
            except InputError as error:
                failures += 1
                note(f"Not taken, until it changes: {marked(error)}")
                continue
            if feed.record and not is_chosen:
                is_chosen = True
                note(f"{path.name} chose the model {feed.record.settings.model}, which the feed keeps.")
            note(f"{path.name}: {counted(added, 'new frame')}.")
            for sentence in notices.sentences():
                note(f"Warning: {sentence}")
            while events := feed.events(after=told):
                told = events[-1].number
                echo("\n".join(event.sentence() for event in events))
        status = feed.status()
    echo(f"{counted(len(status.storms), 'active storm')}{f' at {status.time}' * bool(status.time)} in {out}")
    if once and failures:
        raise Exit(1)
