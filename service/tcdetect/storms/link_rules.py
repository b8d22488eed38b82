"""The settings of the linker. Help shows them, so this imports nothing heavy."""

from dataclasses import asdict, dataclass

from tcdetect.errors import InputError


@dataclass(frozen=True)
class LinkRules:
    """docs/reference/tracks.md gives the reason for each default."""

    max_speed_kmh: float = 90
    max_gap_hours: float = 24
    min_life_hours: float = 18
    min_cyclone_hours: float | None = None  # by default as long as `min_life_hours`
    max_lead_hours: float = 240
    max_decay_hours: float = 48
    keep_precursors: bool = False

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if value is not None and not 0 <= value <= 1e6:
                raise InputError(f"{name} is {value}; expected a number from 0 to 1,000,000.")

    @property
    def cyclone_hours(self) -> float:
        return self.min_life_hours if self.min_cyclone_hours is None else self.min_cyclone_hours
