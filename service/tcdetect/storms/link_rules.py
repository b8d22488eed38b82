"""The settings of the linker. Help shows them, so this imports nothing heavy."""

from dataclasses import asdict, dataclass, replace

from tcdetect.errors import InputError

DAY_HOURS = 24


@dataclass(frozen=True)
class LinkRules:
    """docs/reference/tracks.md gives the reason for each default."""

    max_speed_kmh: float = 90
    max_gap_hours: float | None = None  # by default 24, or two steps of daily fields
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

    @property
    def gap_hours(self) -> float:
        return DAY_HOURS if self.max_gap_hours is None else self.max_gap_hours

    def for_step(self, hours: float) -> "LinkRules":
        """With every default filled in, for fields this far apart. A track then outlives one missed day."""
        is_daily = self.max_gap_hours is None and DAY_HOURS / 2 < round(hours, 0) <= DAY_HOURS
        gap = 2 * round(hours) if is_daily else self.gap_hours
        return replace(self, max_gap_hours=gap, min_cyclone_hours=self.cyclone_hours)
