"""Every setting of a training run. The defaults are the shipped ensemble's first stage."""

import tomllib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from tcdetect.errors import InputError
from tcdetect.inference.manifest import InputLimits, Probability
from tcdetect.lattice import STRIDE, WINDOW

LossName = Literal["ce", "weighted_ce", "focal", "mse", "mce", "m3ce", "ce_fmce"]
NetworkName = Literal[
    "window_exact",
    "pyramid_net",
    "wide_resnet",
    "shake_shake",
    "mobilenet_v2",
    "four_convolutions",
    "zheng_grader",
]

_SHIPPED = Path(__file__).parent


def shipped_recipes() -> list[str]:
    """The names that `--recipe` and `based_on` take."""
    return sorted(path.stem for path in _SHIPPED.glob("*.toml"))


class Recipe(BaseModel):
    """docs/recipes.md explains the settings. A new one must default to what stored runs did without it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    seed: int = 0
    hard_negative_ratios: tuple[Probability, ...] = Field(default=(0.05, 0.2, 0.35, 0.5, 0.65), min_length=1)
    network: NetworkName = "window_exact"
    widths: tuple[int, int, int, int] = (16, 32, 64, 96)  # of the window-exact network
    bias_blind: bool = False  # the window-exact network then sees only differences of OLR
    blocks_per_stage: PositiveInt = 1  # of the published residual networks
    max_filters: int = Field(default=64, ge=16)  # of the published networks, MobileNetV2 aside
    pretrained: str = ""  # MobileNetV2's weights: a Hugging Face name or a folder

    steps: PositiveInt = 20_000
    batch_size: int = Field(default=64, ge=2, multiple_of=2)
    learning_rate: float = 8e-3
    learning_rate_factors: tuple[PositiveFloat, ...] = ()  # one for each member, or none
    renormalise: bool = False  # before fine-tuning, rescale the layers and wake dead channels
    members_kept: NonNegativeInt = 0  # fine-tune only the bundle's first members; 0 for all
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
    wind_weight: NonNegativeFloat = 1.0  # 0 for a bundle without wind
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

    grades_only: bool = False  # batches of positives alone, and no detection, as in Zheng et al. (2018)
    bag_negatives_per_positive: NonNegativeFloat = 0  # 0 gives every member all the negatives
    wide_crops: NonNegativeInt = 0  # in each step, around hard negatives
    wide_crops_taught: Probability = 0  # in distilling, the teacher's share of their loss
    wide_crop_pixels: int = Field(default=96, gt=WINDOW, multiple_of=STRIDE)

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
    paste_chance: Probability = 0
    fade_chance: Probability = 0
    tone_chance: Probability = 0
    blur_chance: Probability = 0

    views: Literal["single", "mirrors", "winner", "crops"] = "mirrors"
    member_weights: Literal["plain", "optimised"] = "optimised"
    voting: Literal["soft", "hard"] = "soft"
    cyclone_recall_of: Literal["centres", "hits"] = "centres"
    limits: InputLimits | None = (
        None  # of data that is itself coarse or averaged; otherwise they are measured
    )

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.network != "window_exact" and (self.steps_between_sweeps or self.wide_crops):
            raise ValueError(
                f"{self.network} cannot make dense sweeps; set steps_between_sweeps = 0 and wide_crops = 0"
            )
        if self.network != "window_exact" and self.bias_blind:
            raise ValueError(f"{self.network} cannot be made blind to a bias; set bias_blind = false")
        if self.pretrained and self.network != "mobilenet_v2":
            raise ValueError(
                f'only mobilenet_v2 takes pretrained weights, not {self.network}; set pretrained = ""'
            )
        factors, members = len(self.learning_rate_factors), len(self.hard_negative_ratios)
        if factors not in (0, members):
            raise ValueError(
                f"there are {factors} learning_rate_factors; give {members}, one for each member"
            )
        return self

    def learning_rate_of(self, member: int) -> float:
        """The peak rate of a member, counted from 0."""
        return self.learning_rate * (self.learning_rate_factors[member] if self.learning_rate_factors else 1)

    @classmethod
    def read(cls, recipe: str | Path) -> "Recipe":
        """A shipped recipe by its name, or any by its file."""
        try:
            return cls.model_validate(_settings(recipe))
        except (OSError, ValidationError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"The recipe {recipe} cannot be used: {error}") from error


def _settings(recipe: str | Path) -> dict[str, Any]:
    shipped = shipped_recipes()
    path = _SHIPPED / f"{recipe}.toml" if recipe in shipped else Path(recipe)
    if not path.is_file():
        raise InputError(f"There is no recipe '{recipe}'. Give a TOML file, or one of {', '.join(shipped)}.")
    settings = tomllib.loads(path.read_text(encoding="utf-8"))
    base = settings.pop("based_on", None)
    if base not in (None, *shipped):
        raise InputError(
            f"{path} is based on '{base}'; expected one of {', '.join(shipped)}. Name one of those."
        )
    return (_settings(base) if base else {}) | settings
