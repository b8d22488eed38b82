import numpy as np
import pandas as pd
import pytest

from tcdetect.sphere import wrap_longitude
from tcdetect.storms.ensembles import describe_cyclones, group_tracks


def ensemble(seed, members=20):
    """Storms 8° apart, across the date line, and a later one. Members drift by about 300 km in 5 days."""
    rng, tracks = np.random.default_rng(seed), []
    for member in range(members):
        for truth, (lat, lon, born) in enumerate([(15, 178, 0), (15, 186, 0), (25, 160, 72)]):
            if rng.random() < 0.8:
                hours = np.arange(born and born + 6 * rng.integers(6), 169, 6)
                north, east = rng.normal(0, 2 / 120, (2, 1)) * hours
                place = {"lat": lat + north, "lon": wrap_longitude(lon - 0.1 * hours + east)}
                labels = {"track_id": len(tracks), "member": member, "truth": truth, "stage": "cyclone"}
                tracks.append(
                    pd.DataFrame({"time": np.datetime64("2020-09-01", "h") + hours} | place | labels)
                )
    return pd.concat(tracks, ignore_index=True)


@pytest.mark.parametrize("seed", range(5))
def test_members_that_drift_apart_still_share_their_storms(seed):
    tracks = ensemble(seed)
    storms = group_tracks(tracks)
    assert storms.max() == 3 and (storms.groupby(tracks["truth"]).nunique() == 1).all()
    assert group_tracks(tracks.sample(frac=1, random_state=0)).sort_index().equals(storms)


def test_a_member_does_not_have_one_storm_twice():
    rows = {"track_id": [1, 2, 3], "member": [0, 1, 1], "lon": [130, 128, 132.5]}
    same = {"time": pd.Timestamp("2000-09-01"), "lat": 15, "stage": "cyclone"}
    assert group_tracks(pd.DataFrame(rows | same)).tolist() == [1, 1, 2]


def test_the_members_of_a_long_run_share_no_storms():
    tracks = ensemble(0, members=3)
    assert describe_cyclones(tracks, 7) == "3 storms, from 7 cyclone tracks in 3 members"
    tracks.loc[tracks["truth"] == 2, "time"] += pd.Timedelta(days=60)
    assert describe_cyclones(tracks, 7) == "7 cyclone tracks in 3 members"
