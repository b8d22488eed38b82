"""A feed: the one way in for files, whether they are posted or arrive in a folder."""

import os
import re
import shutil
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from tcdetect.batch.bundles import keep_copy, own_bundle
from tcdetect.batch.feed_store import FeedStore, create_store, transaction
from tcdetect.batch.inputs import signature
from tcdetect.batch.record import (
    DETECTIONS,
    MAPS,
    RECORD,
    TRACKS,
    WORK,
    FeedRecord,
    FolderRecord,
    ScoringSettings,
)
from tcdetect.batch.tables import sole_writer
from tcdetect.batch.tasks import changed_while_read
from tcdetect.calendars import DAY, HOUR, REAL_CALENDAR
from tcdetect.errors import BundleError, InputError
from tcdetect.fields import open_field
from tcdetect.files import atomic_path, reporting_no_room, sync
from tcdetect.inference.bundle import DEFAULT_MODEL, Bundle, shipped_models
from tcdetect.inference.coverage import report_coverage
from tcdetect.inference.detector import Detector
from tcdetect.inference.model_choice import model_for, warn_if_outdone
from tcdetect.notices import collected_warnings, warn
from tcdetect.products.feeds.bulletin import Bulletin, Event, Status, bulletin_of, status_of
from tcdetect.products.feeds.following import OUT_OF_SIGHT_HOURS, Follower, time_text
from tcdetect.products.feeds.frames import Frame, frames_of, in_time_order
from tcdetect.products.feeds.tables import EVENTS, catch_up
from tcdetect.read_options import ReadOptions
from tcdetect.storms.link_rules import LinkRules

BULLETIN = "storms.json"
MOST_EVENTS = 1_000
_STEPS_AT_ONCE = 16
_MAP_NAME = re.compile(r"[\dT-]+-[0-9a-f]{16}\.nc")
_REAL_CALENDARS = {"standard", REAL_CALENDAR}


class Feed:
    """A standing watch in a folder. It takes files one at a time, and each storm keeps its id for good.

    Any number of processes can read a feed, and one can write: from the first `add` until `close`.

    Args:
        folder: The feed's folder, which the first file makes.
        model: A shipped model's name or a bundle's folder, for a new feed. A feed keeps its first.
        device: Where the model runs, as for `Detector.load`.
        geography: Weigh detections by land, latitude and season. By default as the feed began, or else on.
        keep_days: How far behind its newest time it keeps maps. By default as before, or else 7.

    Raises:
        InputError: The folder holds other results, or the feed began with another model or `geography`.

    Examples:
        >>> from tcdetect.fields.synthetic import synthetic_field
        >>> synthetic_field(steps=1).to_netcdf("latest.nc")
        >>> with Feed("pacific", model="fast") as feed:
        ...     feed.add("latest.nc"), feed.add("latest.nc")
        (1, 0)
        >>> [(storm.id, storm.basin, storm.confirmed) for storm in feed.storms().storms]
        [(1, 'WP', False), (2, 'WP', False)]
        >>> [(event.number, event.kind) for event in feed.events(after=1)]
        [(2, 'new')]
    """

    def __init__(
        self,
        folder: str | Path,
        *,
        model: str | Path | None = None,
        device: str = "auto",
        geography: bool | None = None,
        keep_days: float | None = None,
    ) -> None:
        if keep_days is not None and not 0 <= keep_days <= 1e6:
            raise InputError(f"⟦keep_days⟧ is {keep_days}; expected a number from 0 to 1,000,000.")
        self.folder = Path(folder).expanduser().resolve()
        self._model, self._device, self._geography, self._keep_days = model, device, geography, keep_days
        self._writing, self._claim = threading.RLock(), ExitStack()
        self._is_claimed = False
        self._record: FolderRecord | None = None
        self._bundle: Bundle | None = None
        self._detector: Detector | None = None
        self.check(geography)

    def __enter__(self) -> Self:
        """Become the writer now, and finish whatever a killed one left undone."""
        with self._writing:
            if not self._is_claimed:
                try:
                    self._claim.enter_context(sole_writer(self.folder))
                except InputError as error:
                    raise InputError(
                        f"Another process writes to the feed {self.folder}. Stop it first."
                    ) from error
                self._is_claimed = True
                try:
                    self._recover()
                except BaseException:
                    self.close()
                    raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let another process write. The feed can still be read."""
        with self._writing:
            self._claim.close()
            self._is_claimed = False

    def add(
        self,
        path: str | Path,
        *,
        variable: str | None = None,
        units: str | None = None,
        accumulation: str | None = None,
    ) -> int:
        """Score a file, and follow the storms through its times. They are on the disk when this returns.

        Args:
            path: A file or store with one or more times, which may be late or may overlap others.
            variable: The variable to read, as for `open_field`.
            units: Its units, as for `open_field`.
            accumulation: The period that each value covers, as for `open_field`.

        Returns:
            The number of frames that the feed did not have yet.

        Raises:
            InputError: It cannot be scored, has no time, or changed meanwhile; or another process writes.
        """
        path = Path(path).expanduser().absolute()
        signed, reading = signature(path), ReadOptions(variable, units, accumulation)
        with self._writing, collected_warnings() as notices:
            self.__enter__()
            added, shares = 0, []
            with open_field(path, **reading.given) as field:
                if not self.record:
                    self._bundle = Bundle.load(model_for(self._model or DEFAULT_MODEL, field))
                    self._detector = None
                olr, bundle = in_time_order(field), self.bundle
                warn_if_outdone(bundle.manifest.name, olr)
                self._detector = self._detector or Detector.load(bundle, self._device)
                for start in range(0, olr.sizes["time"], _STEPS_AT_ONCE):
                    maps = self._detector.score(olr.isel(time=slice(start, start + _STEPS_AT_ONCE)))
                    if signature(path) != signed:
                        raise changed_while_read(path)
                    shares += maps["scored_fraction"].to_numpy().tolist()
                    frames = list(frames_of(maps, os.fspath(path), signed, notices.sentences()))
                    added += self.commit(frames, bundle, reading=reading)
            report_coverage(path.name, shares, notices.sentences())
            with transaction(self.folder / WORK, writing=True) as store:
                store.add_input(path, signed)
        notices.pass_on()
        return added

    def storms(self) -> Bulletin:
        """What is active at the newest time, with positions in degrees and winds in knots."""
        if not (record := self.record):
            return Bulletin(time=None, model=None, last_event=0, storms=[])
        with transaction(self.folder / WORK) as store:
            return bulletin_of(store, record.settings.model, record.calendar)

    def events(self, after: int = 0) -> list[Event]:
        """What has happened to the storms, in order.

        Args:
            after: The number of the last event that you have.

        Returns:
            The next events, up to 1,000.
        """
        if not self.record:
            return []
        with transaction(self.folder / WORK) as store:
            return list(map(Event.model_validate, store.events(after, MOST_EVENTS)))

    def status(self) -> Status:
        """The newest time and the active storms, without their tracks."""
        if not (record := self.record):
            return Status()
        with transaction(self.folder / WORK) as store:
            return status_of(store, record.calendar)

    @property
    def record(self) -> FolderRecord | None:
        """None until the first file."""
        if self._record is None and (self.folder / RECORD).exists():
            self._record = FolderRecord.load(self.folder)
        return self._record

    @property
    def bundle(self) -> Bundle:
        """The feed's own copy of its model or, before the first file, the one that was asked for."""
        if self._bundle is None:
            record = self.record
            self._bundle = (
                own_bundle(self.folder, record.settings)
                if record
                else Bundle.load(self._model or DEFAULT_MODEL)
            )
        if self._bundle is None:
            raise BundleError(
                f"The feed's copy of its model, in {self.folder / WORK}, is damaged. Restore it."
            )
        return self._bundle

    def has_taken(self, path: Path) -> bool:
        """Whether `add` has finished with this very file, so that a restart need not score it again."""
        if not self.record:
            return False
        with transaction(self.folder / WORK) as store, suppress(InputError):
            return store.signature_of(path) == signature(path)
        return False

    def check(self, geography: bool | None) -> None:
        """Raise InputError unless the folder is, or can become, a feed as it was asked for."""
        if self.folder.is_file():
            raise InputError(f"{self.folder} is a file; expected a folder for a feed. Name another.")
        record, files = self.record, (DETECTIONS, TRACKS, EVENTS, BULLETIN)
        if not record.feed if record else any((self.folder / name).exists() for name in files):
            raise InputError(f"{self.folder} holds results that are no feed's. Name another folder.")
        if record and geography not in (None, record.geography):
            raise InputError(
                f"The feed {self.folder.name} began with the other setting of ⟦geography⟧, and keeps it. "
                "Leave that out, or begin another feed."
            )
        if record and self._model is not None:
            made_with = record.settings
            # An upgrade changes the shipped model of this name, and the same command must go on working.
            is_same_name = made_with.model_was_shipped and self._model in (made_with.model, DEFAULT_MODEL)
            if not is_same_name and Bundle.load(self._model).fingerprint != made_with.model_fingerprint:
                raise InputError(
                    f"The feed {self.folder.name} began with the model {made_with.model} "
                    f"({made_with.model_fingerprint[:8]}), and keeps it. Leave ⟦model⟧ out, or begin "
                    "another feed."
                )

    def commit(
        self,
        frames: Sequence[Frame],
        bundle: Bundle,
        geography: bool | None = None,
        reading: ReadOptions | None = None,
    ) -> int:
        """`add` for frames that `bundle` has scored elsewhere. All are stored, or none."""
        if not frames:
            return 0
        with self._writing, reporting_no_room(self.folder):
            self.__enter__()
            geography = self._geography if geography is None else geography
            record = self.record or self._begin(
                bundle, frames[0].calendar, geography, reading or ReadOptions()
            )
            if bundle.fingerprint != record.settings.model_fingerprint:
                raise InputError("The feed began with another model while this was scored. Send it again.")
            if geography not in (None, record.geography):
                self.check(geography)
            assert record.feed
            keep_seconds, added = record.feed.keep_days * DAY, 0
            threshold = bundle.manifest.thresholds.cyclone_probability if record.geography else None
            with transaction(self.folder / WORK, writing=True) as store:
                _check_times(frames, record.calendar, store.newest())
                follower = Follower(store, record.link_rules or LinkRules(), threshold)
                expired = _newest(store, frames[-1]) - keep_seconds
                for frame in frames:
                    if not store.has_frame(frame.second, frame.digest):
                        name = self._write_map(frame) if frame.second >= expired else None
                        store.add_frame(frame.second, frame.digest, name, frame.origin)
                        follower.take(frame, _newest(store, frame))
                        added += 1
                unwanted = store.give_up_maps(before=expired)
            for name in unwanted:
                (self.folder / MAPS / name).unlink(missing_ok=True)
            if added:
                self._publish()
            return added

    def _begin(
        self, bundle: Bundle, calendar: str, geography: bool | None, reading: ReadOptions
    ) -> FolderRecord:
        """The record comes last, since it is what makes the folder a feed."""
        keep_copy(self.folder, bundle)
        create_store(self.folder / WORK)
        settings = ScoringSettings(
            model=bundle.manifest.name,
            model_fingerprint=bundle.fingerprint,
            model_was_shipped=self._model is None or self._model in (DEFAULT_MODEL, *shipped_models()),
            reading=reading,
        )
        record = FolderRecord(
            finished=True,
            settings=settings,
            calendar=calendar,
            link_rules=LinkRules(),
            geography=geography is not False,
            feed=FeedRecord() if self._keep_days is None else FeedRecord(keep_days=self._keep_days),
        )
        record.save(self.folder)
        sync([self.folder / WORK, self.folder.parent])
        self._record, self._bundle = record, bundle
        return record

    def _write_map(self, frame: Frame) -> str:
        name = f"{time_text(frame.second, frame.calendar).replace(':', '')}-{frame.digest}.nc"
        with atomic_path(self.folder / MAPS / name) as scratch:
            scratch.write_bytes(frame.netcdf)
        return name

    def _publish(self) -> None:
        with transaction(self.folder / WORK) as store:
            for sentence in catch_up(store, self.folder):
                warn(sentence)
        with atomic_path(self.folder / BULLETIN, durable=False) as scratch:
            scratch.write_text(self.storms().model_dump_json() + "\n", encoding="utf-8")

    def _recover(self) -> None:
        self._record = None
        self.check(self._geography)
        if not (record := self.record):
            return
        if record.feed and self._keep_days not in (None, record.feed.keep_days):
            record.feed.keep_days = self._keep_days
            record.save(self.folder)
        with transaction(self.folder / WORK) as store:
            kept = store.map_names()
        for path in (self.folder / MAPS).glob("*.nc"):
            if _MAP_NAME.fullmatch(path.name) and path.name not in kept:
                path.unlink()
        for path in (*self.folder.glob(".partial-*"), *(self.folder / MAPS).glob(".partial-*")):
            shutil.rmtree(path, ignore_errors=True)
        self._publish()


def _newest(store: FeedStore, frame: Frame) -> int:
    newest = store.newest()
    return frame.second if newest is None else max(newest, frame.second)


def _check_times(frames: Sequence[Frame], calendar: str, newest: int | None) -> None:
    calendars = {calendar, frames[0].calendar}
    if len(calendars) > 1 and calendars != _REAL_CALENDARS:
        raise InputError(
            f"The file has the {frames[0].calendar} calendar, and the feed the {calendar}. Give it a feed of "
            "its own."
        )
    # One wrong date would lose every storm, and make every later file late.
    for frame in frames:
        if newest is not None and frame.second > max(newest + OUT_OF_SIGHT_HOURS * HOUR, time.time() + DAY):
            raise InputError(
                f"The file has the time {time_text(frame.second, calendar)}, which is in the future and far "
                f"beyond the feed's newest, {time_text(newest, calendar)}. Correct it, or begin another feed."
            )
        newest = frame.second if newest is None else max(newest, frame.second)
