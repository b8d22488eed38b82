"""Which bundle scores into a folder. A folder keeps a copy of its own, so that it outlives an upgrade."""

import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from tcdetect.batch.record import WORK, ScoringSettings, Survey
from tcdetect.errors import BundleError, InputError
from tcdetect.inference.bundle import AUTO, DAILY, ENSEMBLE, Bundle, shipped_models
from tcdetect.wording import name_some


def choose_bundle(
    folder: Path, made_with: ScoringSettings | None, model: str | Path | None
) -> tuple[Bundle, bool, list[str]]:
    """The bundle, whether it is or was a shipped one, and what the user should be told.

    `made_with` is None for a folder that is new, or whose results are to be replaced.
    """
    if model == AUTO and made_with and made_with.model_was_shipped and made_with.model in (ENSEMBLE, DAILY):
        model = None
    is_shipped = model in (None, AUTO, *shipped_models())
    if made_with is None:
        return Bundle.load(model or AUTO), is_shipped, []
    name, was_shipped = made_with.model, made_with.model_was_shipped
    if model is not None and not (is_shipped and was_shipped and model == name):
        bundle = Bundle.load(model)
        is_own = bundle.fingerprint == made_with.model_fingerprint
        return bundle, is_shipped or (is_own and was_shipped), []
    afresh = f"give ⟦model={name if was_shipped else AUTO}⟧ with ⟦overwrite⟧ or another ⟦out⟧"
    own = own_bundle(folder, made_with)
    if own is None:
        raise InputError(
            f"{folder} was made with the model {name} ({made_with.model_fingerprint[:8]}), which it has no "
            "sound copy of and this tcdetect does not ship. To go on, give ⟦model⟧ that bundle's folder"
            + f", which is tcdetect_models/{name} in the release that made it" * was_shipped
            + f". To score all inputs again with a shipped model, {afresh}."
        )
    if was_shipped and name in shipped_models() and Bundle.load(name).fingerprint != own.fingerprint:
        note = f"The shipped model {name} has changed, so this run went on with the folder's copy of it."
        return own, True, [f"{note} To score all inputs again with the new one, {afresh}."]
    return own, was_shipped, []


def check_daily_is_needed(earlier: Collection[Survey], now: Collection[Survey]) -> None:
    """Unless it is asked for, `daily` does not score the first finer inputs that come to its folder."""
    finer = [survey.path for survey in now if not survey.needs_daily]
    if finer and earlier and all(survey.needs_daily for survey in earlier):
        raise InputError(
            f"The folder holds results of the model {DAILY}, and {ENSEMBLE} would do better on "
            f"{name_some(finer)}. A folder never mixes models: give those another ⟦out⟧, or give "
            f"⟦model={DAILY}⟧ to score all with it."
        )


def own_bundle(folder: Path, made_with: ScoringSettings) -> Bundle | None:
    """The folder's copy, or else the same bundle among those shipped."""
    places: list[str | Path] = [_copy_in(folder, made_with.model_fingerprint), *shipped_models()]
    found = (_load_if(place, made_with.model_fingerprint) for place in places)
    return next(filter(None, found), None)


def keep_copy(folder: Path, bundle: Bundle) -> None:
    if not _load_if(copy := _copy_in(folder, bundle.fingerprint), bundle.fingerprint):
        bundle.save(copy)


def remove_other_copies(folder: Path, bundle: Bundle) -> None:
    for copy in set((folder / WORK).glob("model-*")) - {_copy_in(folder, bundle.fingerprint)}:
        shutil.rmtree(copy, ignore_errors=True)


def _copy_in(folder: Path, fingerprint: str) -> Path:
    return folder / WORK / f"model-{fingerprint[:8]}"


def _load_if(place: str | Path, fingerprint: str) -> Bundle | None:
    with suppress(BundleError):
        if (bundle := Bundle.load(place)).fingerprint == fingerprint:
            return bundle
    return None
