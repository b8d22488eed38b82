"""What `tcdetect plot` can be asked for. The command line reads this, so it imports nothing heavy."""

from dataclasses import dataclass, fields
from enum import StrEnum
from pathlib import Path

from tcdetect.errors import InputError


class PictureKind(StrEnum):
    map = "map"
    animation = "animation"
    tracks = "tracks"
    density = "density"
    genesis = "genesis"
    counts = "counts"


class Layer(StrEnum):
    cyclone_probability = "cyclone_probability"
    probability = "probability"


SCENES = (PictureKind.map, PictureKind.animation)
_CLIMATOLOGIES = tuple(kind for kind in PictureKind if kind not in SCENES)
_ONLY_FOR = {
    "step": (PictureKind.map,),
    "layer": SCENES,
    "every": (PictureKind.animation,),
    "fps": (PictureKind.animation,),
    "cell": (PictureKind.density, PictureKind.genesis),
    **dict.fromkeys(("best_tracks", "best_years", "wind_minutes"), _CLIMATOLOGIES),
}


def check_suffix(out: Path, kind: PictureKind = PictureKind.map) -> None:
    suffixes = (".gif", ".webp") if kind == PictureKind.animation else (".png", ".pdf", ".svg")
    if out.suffix.lower() not in suffixes:
        raise InputError(f"Cannot draw this as {out.name}; give a name that ends in {' or '.join(suffixes)}.")


@dataclass(frozen=True)
class PictureChoices:
    out: Path
    kind: PictureKind = PictureKind.map
    start: str | None = None
    end: str | None = None
    area: tuple[float, float, float, float] | None = None
    member: str | None = None
    step: int = 0
    layer: Layer = Layer.cyclone_probability
    every: int = 1
    fps: float = 4
    cell: float = 5
    best_tracks: Path | None = None
    best_years: tuple[int, int] | None = None
    wind_minutes: int = 1

    def __post_init__(self) -> None:
        for field in fields(self):
            kinds = _ONLY_FOR.get(field.name, tuple(PictureKind))
            if self.kind not in kinds and getattr(self, field.name) != field.default:
                raise InputError(
                    f"⟦{field.name}⟧ does not apply to ⟦kind={self.kind}⟧. Leave it out, "
                    f"or use ⟦kind⟧ {' or '.join(kinds)}."
                )
        check_suffix(self.out, self.kind)
        if self.wind_minutes not in (1, 10):
            raise InputError(f"⟦wind_minutes⟧ is {self.wind_minutes}; expected 1 or 10.")
        if self.best_years and not self.best_tracks:
            raise InputError("⟦best_years⟧ chooses among best tracks. Give them with ⟦best_tracks⟧.")
