"""The settings of the linker. Help shows them, so this imports nothing heavy."""

from dataclasses import asdict, dataclass

from tcdetect.errors import InputError


@dataclass(frozen=True)
class LinkRules:
    """docs/reference/tracks.md gives the reason for each default."""

    max_speed_kmh: float = 90
    max_gap_hours: float = 24
    min_life_hours: float = 18
    min_cyclone_hours: float = 0
    max_lead_hours: float = 240
    max_decay_hours: float = 48
    keep_precursors: bool = False

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not 0 <= value <= 1e6:
                raise InputError(f"{name} is {value}; expected a number from 0 to 1,000,000.")
