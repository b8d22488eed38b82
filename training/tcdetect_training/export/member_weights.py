"""Member weights by Bayesian optimisation on validation data."""

from math import ceil
from pathlib import Path

import numpy as np
import optuna

from tcdetect.grades import grade_of
from tcdetect.inference.scanning import scan_dense
from tcdetect.lattice import scale_olr
from tcdetect.outputs import Channels
from tcdetect_training.data.folder import data_files, read_frames, tracks_in
from tcdetect_training.export.validation import Validation
from tcdetect_training.networks.ensemble import CHANNELS, Ensemble, TorchBackend

_TRIALS = 80
_HARD_SHARE = 0.002
# With a few dozen positives to judge by, no member's vote should be thrown away.
_LEAST_WEIGHT = 0.25


def weights_of(
    singles: list[Ensemble], patches: Validation, storms: Validation, data: Path, seed: int
) -> list[float]:
    """For ensembles of one member each, judged on these windows and the `data` folder's validation fields."""
    networks, channels = [TorchBackend(single).run for single in singles], Channels(singles[0].outputs).count
    empty = [np.empty((len(networks), 0, channels), dtype=np.float32)]
    # Window by window, padded networks would take hours over a field.
    for path in data_files(data, "fields", "val") if singles[0].window_exact else []:
        for frame in read_frames(path, tracks_in(data)):
            image, safe = scale_olr(frame.filled)[None], frame.negatives
            empty.append(
                np.stack([scan_dense(net, image, safe[None], channels)[0][:, safe].T for net in networks])
            )
    on_patches, on_storms = (
        np.stack([part.scored_by(net) for net in networks]) for part in (patches, storms)
    )
    labels, grades = patches.truth["label"].to_numpy(), grade_of(storms.truth["wind"])
    return optimise_weights(on_patches, labels, on_storms, grades, np.concatenate(empty, axis=1), seed)


def optimise_weights(
    patch_scores: np.ndarray,
    labels: np.ndarray,
    storm_scores: np.ndarray,
    grades: np.ndarray,
    empty_scores: np.ndarray,
    seed: int,
) -> list[float]:
    """Scores are (member, image, channel). `empty_scores` are of fields' windows that hold no storm.

    The objective is log loss, with each class weighted equally. Precision at one recall hangs on a single
    positive, and optimising it would fit noise.
    """
    probability = patch_scores[..., CHANNELS["probability"]]
    alarms = empty_scores[..., CHANNELS["cyclone_probability"]]
    # Nearly all of a field is easy, and false cyclones come from the rest.
    hardest = np.argsort(-alarms.mean(axis=0))[: ceil(alarms.shape[1] * _HARD_SHARE)]
    likelihoods = (
        storm_scores[:, grades > 0, CHANNELS["cyclone_probability"]],
        1 - alarms[:, hardest],
        probability[:, labels == 1],
        1 - probability[:, labels == 0],
        storm_scores[..., CHANNELS["grade_probability"]][:, np.arange(len(grades)), grades],
    )
    names = [f"member-{index}" for index in range(len(probability))]

    def log_loss(trial: optuna.Trial) -> float:
        weights = [trial.suggest_float(name, _LEAST_WEIGHT, 1) for name in names]
        return -sum(
            np.log(np.average(part, axis=0, weights=weights) + 1e-6).mean()
            for part in likelihoods
            if part.size
        )

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.enqueue_trial(dict.fromkeys(names, 1.0))
    study.optimize(log_loss, n_trials=_TRIALS)
    best = [study.best_params[name] for name in names]
    return [weight / sum(best) for weight in best]
