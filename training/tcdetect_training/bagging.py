"""Undersampled bagging: each member learns from all the positives and from negatives of its own."""

from dataclasses import replace
from math import ceil

import numpy as np

from tcdetect_training.recipe import Recipe
from tcdetect_training.samples import Samples


def bag_of(files: list[Samples], recipe: Recipe, member: int) -> list[Samples]:
    """Bags share no negative until a file's negatives run out."""
    available = sum(int(file.negatives.sum()) for file in files)
    wanted = recipe.bag_negatives_per_positive * sum(len(file.positives) for file in files)
    if not 0 < wanted < available:
        return files
    rng, bag = np.random.default_rng(recipe.seed), []
    for file in files:
        shuffled = rng.permutation(np.flatnonzero(file.negatives))
        count = ceil(len(shuffled) * wanted / available)
        negatives = np.zeros_like(file.negatives)
        negatives.flat[shuffled.take(member * count + np.arange(count), mode="wrap")] = True
        bag.append(replace(file, negatives=negatives))
    return bag
