"""What makers call OLR and window-channel temperature, and what they call the fields that look like them.

Every key is a regular expression, matched in lower case.
"""

from enum import Enum, auto
from typing import NamedTuple

from tcdetect.fields.values import Quantity


class Habit(Enum):
    """The period that a maker's values cover when the file does not say."""

    INSTANT = auto()
    MEAN_OVER_STEP = auto()
    MEAN_UNTIL_TIME = auto()
    ECMWF = auto()
    NCEP = auto()
    SINCE_START = auto()


class Known(NamedTuple):
    quantity: Quantity
    habit: Habit = Habit.INSTANT
    # Among several fields the lowest rank is taken, and a tie is left to the user.
    rank: int = 0
    # The name alone does not prove a window channel, so the values must also show warm ground or sea.
    doubtful: bool = False


_FLUX, _ENERGY, _TEMPERATURE = Quantity.FLUX, Quantity.ENERGY, Quantity.TEMPERATURE

NAMES = {
    # CMIP, WRF and NOAA, CAM and E3SM, MPAS, MERRA-2 and GEOS, SCREAM, the Unified Model
    r"rlut|olr|flut|olrtoa|lwtup|lw_flux_up_at_model_top|m01s02i205|toa_outgoing_longwave_flux": Known(_FLUX),
    r"flnt|lwupt|flntoa": Known(_FLUX, rank=1),
    # NICAM's snapshots and averages
    r"ss_lwu_toa": Known(_FLUX),
    r"sa_lwu_toa": Known(_FLUX, Habit.MEAN_OVER_STEP, rank=1),
    # ICON and COSMO
    r"thb_t|thbt_rad": Known(_FLUX),
    r"athb_t": Known(_FLUX, Habit.SINCE_START, rank=1),
    # ERA5 and the IFS
    r"mtnlwrf|avg_tnlwrf|(time_)?mean_top_net_long_?wave_radiation_flux": Known(_FLUX, Habit.ECMWF),
    r"ttr(_gds\w+)?|top_net_(thermal|long_?wave)_radiation|var179": Known(_ENERGY, Habit.ECMWF, rank=1),
    # GFS and GEFS, as ecCodes, wgrib2, NOMADS and the model itself name them
    r"s?ulwrf|avg_ulwrf|tnlwrf|nlwrf|nlwrt": Known(_FLUX),
    r"ulwrf_topofatmosphere|ulwrf_avetoa": Known(_FLUX, Habit.NCEP),
    # SHiELD and ACE, unless NCEP_SIGNS show that it is from NOMADS
    r"ulwrftoa": Known(_FLUX, Habit.MEAN_UNTIL_TIME),
    # Merged IR, HURSAT, GridSat, SEVIRI, AHI
    r"tb|irwin|irwin_cdr|ir_?108|tbb_13|cmi_c13": Known(_TEMPERATURE),
    r"irwin_[23]|irspl|ir_?120|tbb_1[45]|cmi_c14": Known(_TEMPERATURE, rank=1),
    r"ch4|tbb|bt|brightness_temperature": Known(_TEMPERATURE, doubtful=True),
}

# Attributes that tell NCEP's means, once GrADS or CDO has dropped their periods, from namesakes.
NCEP_SIGNS = {"long_name": r"^\*\* top of atmos", "param": r"^(4|193)\.5\.0$"}

STANDARD_NAMES = {
    r"toa_outgoing_longwave_flux|toa_net_(up|down)ward_longwave_flux": Known(_FLUX),
    r"(toa_)?brightness_temperature": Known(_TEMPERATURE, doubtful=True),
    # Only so that a refusal can say why.
    r"toa_outgoing_radiance_per_unit_wave(number|length)": Known(_TEMPERATURE, rank=3),
}

_TOP = r"\btoa\b|\btop\b"
_LONGWAVE = r"long.?wave|\blw\b|thermal"
DESCRIPTIONS = {
    rf"\bolr\b|outgoing ({_LONGWAVE})|^(?=.*({_TOP}))(?=.*({_LONGWAVE}))": Known(_FLUX, rank=2),
    r"brightness temp": Known(_TEMPERATURE, rank=2, doubtful=True),
}

# A name says that it is OLR if its words, apart, match the first and hold nothing but the second.
PLAIN_NAME = r"\bolr\b|^(?=.*(toa|top|outgoing))(?=.*(long ?wave|lw|thermal|infrared))"
PLAIN_WORDS = (
    r"olr|toa|top|outgoing|out|long|wave|longwave|lw|lwu|lwup|lwf|ulwrf|toalw|lwtoa|lwuptoa|thermal|infrared"
    r"|up|upward|upwelling|net|flux|flx|radiation|radiative|rad|radp|all|sky|allsky|total"
    r"|at|of|the|atmosphere|atmos|atm|model|nominal|mean|avg|average|instant|instantaneous|hourly|daily|monthly"
)

# Matched against a variable's name and description, with spaces for underscores.
LOOKALIKES = {
    r"clear.?sky|\bclr\b|cloud.?free|^(rlutcs|ttrc|fl[un]tc|lwuptc|lwtupclr|csulf|(m|avg )tnlwrfcs)\b"
    r"|^s[as] lwu toa c\b": "a clear-sky field",
    r"water.?vapou?r|\bwv|^irwvp": "a water-vapour channel",
    r"short.?wave(?! infra)|solar (rad|flux)|^(rs[ud]t|tsr|fs[nu]t)\b": "a shortwave flux",
    r"microwave|\dghz|\bghz": "a microwave channel",
    r"(air|skin|2 ?m|metre|cloud.top) temperature|^(t2m?|tas|ts|sst|skt)\b": "not a radiance",
    r"anomal|deviation|uncertainty|standard error|forcing|radiative effect": "a derived quantity",
    r"downwelling": "a downward flux",
}
SURFACE = r"surface|\bsfc\b|sfc\b|\bground|bottom|^(rl[ud]s|strd?|flns|lwupb)\b"
TOP_LEVEL = rf"{_TOP}|nominaltop|topofatmosphere"

WINDOW_MICRONS = (10.0, 12.6)
CLEANEST_WINDOW_MICRONS = 11.0
