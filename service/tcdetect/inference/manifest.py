"""What a bundle says about itself."""

from typing import Annotated, Any, Final, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from tcdetect.lattice import OLR_OFFSET, OLR_SCALE, PIXEL_DEGREES, STRIDE, WINDOW
from tcdetect.outputs import CORE_OUTPUTS, OUTPUTS, Channels

# Format 1 does not list its outputs.
FORMAT_VERSION: Final = 2

Probability = Annotated[float, Field(ge=0, le=1)]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class LatticeRecord(_Part):
    pixel_degrees: float = PIXEL_DEGREES
    window_pixels: int = WINDOW
    stride_pixels: int = STRIDE


class Scaling(_Part):
    """The graph's input is (offset - OLR) / scale."""

    offset: float = OLR_OFFSET
    scale: float = OLR_SCALE


class Thresholds(_Part):
    recall: Probability | None  # None where the two thresholds were set for different ones
    probability: Probability
    cyclone_probability: Probability


class InputLimits(_Part):
    """The coarsest input on which the bundle kept its skill."""

    max_spacing_degrees: float = Field(gt=0)
    max_averaging_hours: float = Field(ge=0)


class OlrStatistics(_Part):
    """Of the training fields on the model's grid, in W m-2."""

    mean: float
    std: float = Field(gt=0)


class MemberRecord(_Part):
    hard_negative_ratio: Probability
    weight: Probability


class Manifest(_Part):
    format_version: Literal[1, 2] = FORMAT_VERSION
    name: str
    sha256: dict[str, str]
    window_exact: bool
    outputs: tuple[str, ...] = CORE_OUTPUTS
    grid: LatticeRecord = LatticeRecord()
    scaling: Scaling = Scaling()
    members: list[MemberRecord]
    views: list[str]
    thresholds: Thresholds
    limits: InputLimits
    training_olr: OlrStatistics
    validation: dict[str, Any]
    recipe: dict[str, Any]

    @field_validator("outputs")
    @classmethod
    def _check_outputs(cls, outputs: tuple[str, ...]) -> tuple[str, ...]:
        if not set(CORE_OUTPUTS) <= set(outputs) <= set(OUTPUTS) or len(set(outputs)) < len(outputs):
            raise ValueError(f"expected {', '.join(CORE_OUTPUTS)}, and only outputs that this tcdetect knows")
        return outputs

    @property
    def channels(self) -> Channels:
        return Channels(self.outputs)
