import shutil

import numpy as np
import pandas as pd
import pytest
import torch

from tcdetect import InputError
from tcdetect_training.data.folder import storms_in
from tcdetect_training.data.shards import prepare
from tcdetect_training.export.validation import Validation, wind_adjustment
from tcdetect_training.fit.losses import wind_loss
from tcdetect_training.networks.member import Member, split_heads


def test_given_1_minute_winds_replace_converted_ones(data, tmp_path):
    folder = shutil.copytree(data, tmp_path / "data", ignore=shutil.ignore_patterns("patches", "fields"))
    table, times = folder / "wide-1min-winds.csv", pd.read_csv(data / "tracks.csv")["time"]
    given = {"storm_id": ["A", "B", "A"], "time": times[:3], "wind_1min": [25, 99, -999]}
    pd.DataFrame(given).to_csv(table, index=False)
    (scenes,) = prepare(folder)
    assert scenes.positives["wind"].tolist() == [30, 50, 70, 100]
    assert scenes.positives["wind_1min"].tolist() == [25, 55, 83, 135]
    table.write_text("storm,wind\nA,25")
    with pytest.raises(InputError, match="expected the columns"):
        next(prepare(folder))


def test_the_loss_is_least_at_the_mean_and_the_80_percent_interval():
    knots = torch.cat([torch.linspace(60, 100, 401), torch.tensor([torch.nan])])
    output = torch.zeros(1, 10, 1, 1, requires_grad=True)
    optimiser = torch.optim.Adam([output], 0.01)
    for _ in range(200):
        optimiser.zero_grad()
        wind_loss(split_heads(output.expand(402, -1, -1, -1)), knots).backward()
        optimiser.step()
    assert split_heads(output).winds.flatten().tolist() == pytest.approx([80, 64, 96], abs=0.3)


def test_calibration_centres_the_wind_and_makes_the_interval_hold_80_percent():
    torch.manual_seed(0)
    member, windows = Member((2, 2, 2, 2), wind=True).eval(), np.zeros((500, 64, 64), np.float32)
    truth = pd.DataFrame({"wind_1min": 40 + np.random.default_rng(0).gamma(3, 4, 500), "file": "a"})

    def network(images):
        winds = split_heads(member(torch.from_numpy(images[:, None]))).winds.detach().numpy()
        return np.pad(winds, [(0, 0), (8, 0), (0, 0), (0, 0)])

    member.adjust_wind(*wind_adjustment(network, Validation(windows, truth)))
    expected = [truth["wind_1min"].mean(), *truth["wind_1min"].quantile([0.1, 0.9])]
    assert network(windows[:1])[0, 8:, 0, 0] == pytest.approx(expected, abs=0.2)


def test_a_storm_counts_once_however_many_frames_it_has():
    assert storms_in(pd.DataFrame({"storm_id": ["A", "A", "B", "", None]})) == 4
    assert storms_in(pd.DataFrame({"label": [1, 1]})) == 2
