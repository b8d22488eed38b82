"""Every setting of a training run. The defaults make the shipped ensemble."""

import tomllib
from pathlib import Path
from typing import Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from tcdetect.errors import InputError
from tcdetect.inference.manifest import Probability
from tcdetect.lattice import STRIDE, WINDOW

LossName = Literal["ce", "weighted_ce", "focal", "mse", "mce", "m3ce", "ce_fmce"]

_SHIPPED = Path(__file__).parent / "recipes"


def shipped_recipes() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.toml"))


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    seed: int = 0
    hard_negative_ratios: tuple[Probability, ...] = Field(default=(0.05, 0.2, 0.35, 0.5, 0.65), min_length=1)
    widths: tuple[int, int, int, int] = (16, 32, 64, 96)

    steps: PositiveInt = 20_000
    batch_size: int = Field(default=64, ge=2, multiple_of=2)
    learning_rate: float = 8e-3
    weight_decay: float = 0.06
    bfloat16: bool = True
    steps_between_sweeps: NonNegativeInt = 1_600  # 0 for no sweeps
    steps_between_checkpoints: PositiveInt = 500

    system_loss: LossName = "ce"
    grade_loss: LossName = "ce_fmce"
    system_class_weights: tuple[PositiveFloat, PositiveFloat] = (1, 1)
    grade_class_weights: tuple[PositiveFloat, PositiveFloat, PositiveFloat, PositiveFloat] = (1, 1, 1, 1)
    focal_exponent: NonNegativeFloat = 2.0
    mce_slope: PositiveFloat = 1.0
    m3ce_exponent: float = Field(default=3.0, ge=1)
    m3ce_weight: NonNegativeFloat = 0.1
    grade_weight: float = 1.0
    offset_weight: float = 0.5
    wind_uncertainty_knots: NonNegativeFloat = 4.0

    # How often each source is drawn, by the first word of its file names. Other sources get `other`.
    positive_shares: dict[str, float] = {
        "nicam": 0.21,
        "westpac": 0.53,
        "goes": 0.18,
        "hursat": 0.03,
        "global": 0.05,
        "other": 0.1,
    }
    negative_shares: dict[str, float] = {
        "nicam": 0.31,
        "westpac": 0.23,
        "hursat": 0.02,
        "global": 0.36,
        "africa": 0.04,
        "caribbean": 0.04,
        "other": 0.1,
    }

    bag_negatives_per_positive: NonNegativeFloat = 0  # 0 gives every member all the negatives

    flip_chance: Probability = 0.5
    quarter_turns: bool = True
    # A storm is at most half a stride from the nearest window.
    shift_pixels: NonNegativeFloat = STRIDE / 2
    crop_pixels: int = Field(default=WINDOW, ge=WINDOW // 2, le=WINDOW)
    erasing_chance: Probability = 0
    mixup_alpha: NonNegativeFloat = 0
    far_shift_chance: float = 0.35
    rotation_chance: float = 0.7
    max_zoom: float = 1.15
    cutout_chance: float = 0.15
    coarsening_chance: float = 0.22
    smear_chance: float = 0.05
    sensor_chance: float = 0.65

    views: Literal["single", "mirrors", "winner", "crops"] = "mirrors"
    member_weights: Literal["plain", "optimised"] = "optimised"
    voting: Literal["soft", "hard"] = "soft"

    @classmethod
    def read(cls, recipe: str | Path) -> "Recipe":
        """A shipped recipe by its name, or any by its file."""
        path = _SHIPPED / f"{recipe}.toml" if recipe in shipped_recipes() else Path(recipe)
        if not path.is_file():
            raise InputError(
                f"There is no recipe '{recipe}'. Give a TOML file, or one of {', '.join(shipped_recipes())}."
            )
        try:
            with path.open("rb") as file:
                return cls.model_validate(tomllib.load(file))
        except (OSError, ValidationError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"The recipe {path} cannot be used: {error}") from error
