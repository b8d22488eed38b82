"""Lasting ids, on frames of ready-made peaks."""

import sqlite3

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.feed_frames import Peak, ready_made_frame
from tcdetect import InputError
from tcdetect.batch import OutputFolder
from tcdetect.inference.bundle import Bundle
from tcdetect.lattice import Region
from tcdetect.products import Feed

WEST, EAST = Region.inside(0, 40, 100, 160), Region.inside(0, 40, 135, 200)


@pytest.fixture(scope="module")
def bundle():
    return Bundle.load("fast")


@pytest.fixture
def feed(tmp_path):
    with Feed(tmp_path / "feed") as feed:
        yield feed


@pytest.fixture
def show(feed, bundle):
    """Adds a frame, and gives the storms by id."""

    def add(hours, *peaks, **options):
        feed.commit([ready_made_frame(hours, peaks, **options)], bundle)
        return {storm.id: storm for storm in feed.storms().storms}

    return add


def westward(hours, lon=150, wind=50, lat=15):
    """At 0.2° an hour."""
    return Peak(lat, (lon - 0.2 * hours + 180) % 360 - 180, wind)


def story(feed):
    return [(event.kind, event.storm_id) for event in feed.events()]


def test_a_storm_has_its_id_at_first_sight_and_is_confirmed_when_it_has_lasted(feed, show):
    (first,) = show(0, westward(0), Peak(10, 170, 20)).values()
    assert (first.id, first.confirmed, first.motion, first.trend, first.seen) == (1, False, None, None, True)
    assert [show(hours, westward(hours))[1].confirmed for hours in (6, 12, 18)] == [False, False, True]
    (storm,) = feed.storms().storms
    assert (storm.first_seen, storm.last_seen) == ("2000-09-01T00:00:00", "2000-09-01T18:00:00")
    assert (storm.motion.heading, storm.motion.speed_kmh, storm.trend, storm.basin) == (270, 21.5, 0, "WP")
    assert story(feed) == [("new", 1), ("confirmed", 1)]
    assert pd.read_csv(feed.folder / "tracks.csv")["lon"].tolist() == [point.lon for point in storm.track]


def test_a_life_is_told_in_events_and_its_id_is_not_given_again(feed, show):
    winds = [40, 45, 55, 75, 80, 80, 60, 45, 40, 25, 25, 25, 25, 25]
    for step, wind in enumerate(winds):
        storms = show(6 * step, westward(6 * step, wind=wind))
    assert storms[1].stage == "precursor"
    assert [list(show(78 + hours)) for hours in (6, 12, 18, 24)] == [[1], [1], [1], []]
    assert list(show(108, westward(108))) == [2]
    kinds = ["new", "confirmed", "upgraded", "downgraded", "downgraded", "lost", "new"]
    assert [kind for kind, _ in story(feed)] == kinds
    table = pd.read_csv(feed.folder / "events.csv").to_dict("records")
    assert table == [event.model_dump() for event in feed.events()]
    assert [row["number"] for row in table] == list(range(1, 8))


def test_winds_change_no_faster_than_a_storms_can(show):
    show(0, westward(0, wind=40))
    storm = show(0.5, westward(0.5, wind=140))[1]
    assert (storm.wind, storm.grade) == (42.5, 1)
    assert storm.wind_low < storm.wind < storm.wind_high


def test_a_storm_under_missing_data_is_not_seen_and_not_lost(feed, show):
    for hours in (0, 6, 12):
        show(hours, westward(hours))
    for hours in range(18, 72, 6):
        storm = show(hours, blind=(0, 30, 120, 160))[1]
        assert (storm.seen, storm.unseen_because) == (False, "no_data")
    assert show(72, westward(72))[1].seen
    assert show(78)[1].unseen_because == "not_found"
    assert story(feed) == [("new", 1), ("confirmed", 1)]


def test_one_miss_after_an_outage_does_not_lose_a_storm_but_days_without_data_do(feed, show):
    show(0, westward(0))
    show(12, westward(12))
    assert list(show(60)) == list(show(63, westward(63))) == [1]
    assert list(show(63 + 97, westward(63))) == [2]
    assert ("lost", 1) in story(feed)


def test_a_hidden_storm_does_not_claim_a_new_one_nearby(show):
    show(0, Peak(15, 150, 50))
    assert list(show(12, Peak(15, 142, 50), blind=(10, 20, 146, 156))) == [1, 2]


def test_overlapping_satellites_give_one_storm(feed, show):
    for hours in (0, 6, 12, 18):
        show(hours, westward(hours), westward(hours, lon=120), region=WEST)
        storms = show(hours, westward(hours, lon=151.5), westward(hours, lon=182), region=EAST)
        assert [(storm.id, storm.seen) for storm in storms.values()] == [(1, True), (2, True), (3, True)]
    assert len(OutputFolder(feed.folder).detections()) == len(OutputFolder(feed.folder).tracks()) == 12


def test_a_satellite_that_is_always_late_has_its_storms_followed(show):
    for hours in range(1, 30):
        show(hours, region=EAST)
        storms = show(hours - 0.75, westward(hours, lon=125), region=WEST)
        assert [(storm.id, storm.seen) for storm in storms.values()] == [(1, True)]
    assert storms[1].confirmed


@settings(max_examples=8)
@given(st.permutations(range(0, 36, 6)))
def test_the_order_of_arrival_does_not_split_a_storm(tmp_path_factory, bundle, order):
    with Feed(tmp_path_factory.mktemp("feed")) as feed:
        for hours in order:
            feed.commit(
                [ready_made_frame(hours, [westward(hours, lon=183), westward(hours, lon=140)])], bundle
            )
    assert feed.storms().time == "2000-09-02T06:00:00"
    assert [(len(storm.track), storm.seen) for storm in feed.storms().storms] == [(6, True)] * 2
    assert sorted(story(feed)) == [("confirmed", 1), ("confirmed", 2), ("new", 1), ("new", 2)]
    assert OutputFolder(feed.folder).tracks().groupby("track_id")["time"].is_monotonic_increasing.all()


def test_a_late_frame_adds_to_a_lost_storm_and_does_not_revive_it(feed, show):
    for hours in (0, 6, 18):
        show(hours, westward(hours))
    show(30), show(42)
    assert not show(12, westward(12))
    assert story(feed) == [("new", 1), ("confirmed", 1), ("lost", 1)]
    assert len(OutputFolder(feed.folder).tracks()) == 4


@pytest.mark.parametrize(("geography", "storms"), [(True, 0), (False, 1)])
def test_geography_applies_unless_it_is_turned_off(tmp_path, bundle, geography, storms):
    in_the_sahara = Peak(22, 10, 50, bundle.manifest.thresholds.cyclone_probability + 0.01)
    with Feed(tmp_path, geography=geography) as feed:
        feed.commit([ready_made_frame(0, [in_the_sahara])], bundle)
    assert len(feed.storms().storms) == storms
    with pytest.raises(InputError, match="geography"):
        Feed(tmp_path, geography=not geography)


def test_a_storm_goes_on_over_land(show, bundle):
    weak = bundle.manifest.thresholds.cyclone_probability + 0.01
    for hours, lon in enumerate(range(124, 108, -1)):
        storm = show(3 * hours, Peak(27, lon, 50, 0.999 if lon > 121 else weak))[1]
    assert (storm.seen, storm.stage, storm.lon) == (True, "cyclone", 109)


def test_a_model_calendar_is_kept_and_not_mixed(feed, show):
    show(0, westward(0), calendar="360_day")
    assert show(6, westward(6), calendar="360_day")[1].last_seen.endswith("T06:00:00")
    with pytest.raises(InputError, match="calendar"):
        show(12)


def test_a_date_far_in_the_future_is_refused(feed, show):
    show(0, westward(0))
    with pytest.raises(InputError, match="future"):
        show(200 * 365 * 24)
    assert feed.storms().time == "2000-09-01T00:00:00"


def test_a_frames_queries_do_no_more_work_as_the_feed_ages(feed, bundle, monkeypatch):
    steps, connect = [], sqlite3.connect

    def counting(*arguments, **options):
        database = connect(*arguments, **options)
        database.set_progress_handler(lambda: steps.append(1), 1)
        return database

    def work(hours):
        steps.clear()
        feed.commit([frames[hours // 24]], bundle)
        return len(steps)

    # A storm for three days in each week.
    frames = [ready_made_frame(24 * day, [Peak(15, 150, 50)] * (day % 7 < 3)) for day in range(100)]
    feed.commit(frames[:15], bundle)
    monkeypatch.setattr(sqlite3, "connect", counting)
    young = work(24 * 15)
    feed.commit(frames[16:99], bundle)
    assert work(24 * 99) == young > 0
