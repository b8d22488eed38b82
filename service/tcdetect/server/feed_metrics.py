"""The feeds' metrics. They are read from the disk at each scrape, so that a restart loses none."""

import time
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from tcdetect.server.feeds import Feeds
from tcdetect.storms.basins import BASINS


class FeedMetrics(Collector):
    def __init__(self, feeds: Feeds) -> None:
        self._feeds = feeds

    def collect(self) -> Iterator[GaugeMetricFamily]:
        def gauge(name: str, text: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"tcdetect_feed_{name}", text, labels=("feed", *labels))

        readable = gauge("readable", "1 if the feed can be read.")
        age = gauge("age_seconds", "From the time of the feed's newest frame to now.")
        active = gauge("active_storms", "Storms that are not lost.", "basin")
        peak = gauge("peak_wind_knots", "The highest 1-minute wind of an active storm, or 0.", "basin")
        announced = gauge(
            "storm_announced_timestamp_seconds", "When each active storm got its id.", "basin", "storm_id"
        )
        statuses = dict(self._feeds.statuses())
        for name in self._feeds.names():
            readable.add_metric([name], name in statuses)
        for name, status in statuses.items():
            if status.second is not None:
                age.add_metric([name], time.time() - status.second)
            for basin in BASINS:
                here = [storm for storm in status.storms if storm.basin == basin]
                active.add_metric([name, basin], len(here))
                # A model without winds must not show a calm.
                if None not in (winds := [storm.wind for storm in here]):
                    peak.add_metric([name, basin], max(filter(None, winds), default=0))
                for storm in here:
                    announced.add_metric([name, basin, str(storm.id)], storm.announced)
        yield from (readable, age, active, peak, announced)
