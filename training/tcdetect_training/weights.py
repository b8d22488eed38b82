"""Member weights by Bayesian optimisation on validation data."""

from math import ceil

import numpy as np
import optuna

from tcdetect_training.ensemble import CHANNELS

_TRIALS = 80
_HARD_SHARE = 0.002
# With a few dozen positives to judge by, no member's vote should be thrown away.
_LEAST_WEIGHT = 0.25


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
