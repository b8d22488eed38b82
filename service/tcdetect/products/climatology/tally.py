"""A census as storms, and what each adds to a year."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tcdetect.calendars import DAY, HOUR, STAMP_MONTH, from_seconds, stamps, to_seconds
from tcdetect.grades import CYCLONE_KNOTS
from tcdetect.products.climatology.census import Census
from tcdetect.sphere import wrap_longitude
from tcdetect.storms.basins import BASINS, basin_of
from tcdetect.tables.csv_output import as_text_times

ALL = "ALL"
HURRICANE_KNOTS = 64
SYNOPTIC_STEP = 6 * HOUR
# Summed over storms.
AMOUNTS = ("storms", "hurricanes", "storm_days", "ace")
# Averaged over storms.
MEANS = ("genesis_latitude", "peak_wind_latitude", "days_per_storm", "ace_per_storm")

_ACE_UNIT = 1e4
_FOLLOWED = ("storms", "storm_days", "ace", "peak_wind_latitude")


@dataclass(frozen=True)
class Tally:
    census: Census

    @cached_property
    def samples(self) -> pd.DataFrame:
        """The cyclones at 00, 06, 12 and 18 UTC, with `storm_days`, `ace` and the `weight` of each."""
        samples = self.census.seen(synoptic_points(self.census.paths))
        samples = samples[samples["track_id"].isin(self.census.cyclones.index)]
        return samples.assign(
            storm_days=SYNOPTIC_STEP / DAY,
            ace=samples["wind"] ** 2 / _ACE_UNIT,
            weight=self.census.weights(samples),
        )

    @cached_property
    def has_winds(self) -> bool:
        return "wind" in self.census.paths

    @cached_property
    def storms(self) -> pd.DataFrame:
        """By `track_id`, with the columns of storms.csv."""
        points = self.census.points[self.census.points["grade"] > 0]
        points = points if self.has_winds else points.assign(wind=np.nan)
        first, last = self.census.cyclones, points.groupby("track_id").last()
        peak = points.sort_values("wind", ascending=False, kind="stable").groupby("track_id").first()
        sums = self._sums(self.samples[["storm_days", "ace"]])
        columns = {"member": first.get("member")}
        columns["basin"] = basin_of(first["lat"], first["lon"])
        for name, end in (("genesis", first), ("lysis", last)):
            columns[f"{name}_time"] = as_text_times(end[["time"]])["time"]
            columns |= {f"{name}_lat": end["lat"], f"{name}_lon": wrap_longitude(end["lon"]).round(6)}
        return pd.DataFrame(columns, first.index).assign(
            lifetime_hours=(to_seconds(last["time"])[0] - to_seconds(first["time"])[0]) / HOUR,
            storm_days=sums["storm_days"],
            peak_wind=peak["wind"].astype(float).round(1),
            peak_wind_lat=peak["lat"].where(peak["wind"].notna()),
            ace=sums["ace"],
        )

    @cached_property
    def values(self) -> pd.DataFrame:
        """Each storm's `AMOUNTS` and `MEANS`. Those that need winds are NaN without."""
        storms = self.storms
        return storms[["storm_days", "ace"]].assign(
            storms=1.0,
            hurricanes=(storms["peak_wind"] >= HURRICANE_KNOTS) * (1.0 if self.has_winds else np.nan),
            genesis_latitude=storms["genesis_lat"].abs(),
            peak_wind_latitude=storms["peak_wind_lat"].abs(),
            days_per_storm=storms["storm_days"],
            ace_per_storm=storms["ace"],
        )

    @cached_property
    def weighted(self) -> pd.DataFrame:
        """`values`, over the years and members in which each could have been seen. They add up to a year."""
        weighted = self.values.mul(self.census.weights(self.census.cyclones), axis=0)
        # A storm may live on into days or places that were scored more or less often.
        along = self._sums(self.samples[["storm_days", "ace"]].mul(self.samples["weight"], axis=0))
        return weighted.assign(**along)

    @cached_property
    def basins(self) -> dict[str, np.ndarray]:
        """For the whole and for each basin that was scored, whether each storm formed in it."""
        formed, scored = self.storms["basin"].to_numpy(), self.census.exposure.basins()
        own = {basin: formed == basin for basin in BASINS}
        return {ALL: np.ones(len(formed), bool)} | {b: own[b] for b in own if b in scored or own[b].any()}

    @cached_property
    def by_month(self) -> pd.DataFrame:
        """By basin and the month of genesis. A month that was never scored is missing."""
        months = self.census.cyclones["stamp"].to_numpy() // STAMP_MONTH % 100
        scored, tables = np.unique(self.census.exposure.days // 100 % 100), {}
        for basin, held in self.basins.items():
            sums = self.weighted[held].groupby(months[held]).sum()
            tables[basin] = sums.reindex(scored, fill_value=0.0).reindex(range(1, 13))
        return self._series(tables, "month")

    @cached_property
    def by_year(self) -> pd.DataFrame:
        """By basin and the year of genesis, for one member. A year that was scored too little is missing."""
        tables = {basin: self.census.by_year(self.values[held]) for basin, held in self.basins.items()}
        return self._series(tables, "year")

    def _series(self, tables: dict[str, pd.DataFrame], by: str) -> pd.DataFrame:
        table = pd.concat(tables, names=["basin", by])[list(_FOLLOWED)]
        table["peak_wind_latitude"] /= table["storms"]
        return table if self.has_winds else table.assign(ace=np.nan, peak_wind_latitude=np.nan)

    def _sums(self, amounts: pd.DataFrame) -> pd.DataFrame:
        sums = (
            amounts.groupby(self.samples["track_id"])
            .sum()
            .reindex(self.census.cyclones.index, fill_value=0.0)
        )
        return sums if self.has_winds else sums.assign(ace=np.nan)


def synoptic_points(paths: pd.DataFrame) -> pd.DataFrame:
    """The cyclones at 00, 06, 12 and 18 UTC, whatever the time step.

    Places and winds are interpolated, and the nearest point says whether it is a cyclone. A point stands for
    half a step on either side, so a day's mean gives four samples and a 6-hourly point gives one.
    """
    seconds, calendar = to_seconds(paths["time"])
    goes_on = paths["goes_on"].to_numpy()
    point = np.arange(len(paths))
    gaps = seconds[point + goes_on] - seconds
    half = min(np.median(gaps[goes_on]), DAY) / 2 if goes_on.any() else SYNOPTIC_STEP / 2
    begins = seconds - half * ~np.roll(goes_on, 1)
    ends = seconds + np.where(goes_on, gaps, half)
    first, stop = (np.ceil(bound / SYNOPTIC_STEP).astype(int) for bound in (begins, ends))
    before = np.repeat(point, stop - first)
    times = (first[before] + np.arange(len(before)) - before.searchsorted(before)) * SYNOPTIC_STEP
    after = before + goes_on[before]
    share = ((times - seconds[before]) / np.maximum(gaps[before], 1)).clip(0, 1) * goes_on[before]
    kept = paths["grade"].to_numpy()[np.where(share < 0.5, before, after)] > 0
    before, after, share = before[kept], after[kept], share[kept]

    lat, lon = paths["lat"].to_numpy(float), paths["lon"].to_numpy(float)
    wind = paths["wind"].to_numpy(float) if "wind" in paths else np.full(len(paths), np.nan)
    # A best track may lack the wind of the point before or after a cyclone's.
    early, late = (
        np.where(np.isnan(wind[a]), wind[b], wind[a]) for a, b in ((before, after), (after, before))
    )
    return pd.DataFrame(
        {
            "track_id": paths["track_id"].to_numpy()[before],
            "stamp": stamps(from_seconds(times[kept], calendar)),
            "lat": lat[before] + share * (lat[after] - lat[before]),
            "lon": lon[before] + share * wrap_longitude(lon[after] - lon[before]),
            "wind": np.maximum(early + share * (late - early), CYCLONE_KNOTS),
        }
    )
