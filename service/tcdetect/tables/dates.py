"""Times in a table, however they are spelled, in UTC. An ambiguous spelling is refused."""

import re
from calendar import month_name
from contextlib import suppress
from datetime import datetime, timedelta

import cftime
import numpy as np
import pandas as pd

from tcdetect.calendars import EPOCH, REAL_CALENDAR
from tcdetect.errors import InputError
from tcdetect.tables.sheet import Sheet, each, number_in
from tcdetect.tables.ticks import REAL_CALENDARS, plain_calendar
from tcdetect.tables.units import ZONE, zone_hours

_PARTS = ("year", "month", "day", "hour", "minute")
HEADINGS = {
    "time": (
        *("iso_time", "time", "datetime", "date_time", "valid_time", "timestamp"),
        *("utc_time", "utc", "hhmm"),
    ),
    "date": ("date",),
    **{part: (part,) for part in _PARTS},
    "hour": ("hour", "hr", "hh"),
    "local_time": ("local_time", "local_hour"),
    "zone": ("time_zone", "timezone", "tz", "utc_offset"),
    "calendar": ("calendar",),
}

_EXPECTED = "a date and time such as 2017-09-05 06:00"
_EXPECTED_ZONE = "UTC, an offset such as UTC+9, or a zone with one meaning, such as JST"
_ISO = r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d(?::\d\d)?"
_MONTHS = {
    name[:length].lower(): month for month, name in enumerate(month_name) if name for length in (3, 4, 9)
}
_MONTH = rf"(?:{'|'.join(sorted(_MONTHS, key=len, reverse=True))})"
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(\d{4}|\d\d)(?![\d:])"
_SHORT_ORDERS = ("dmy", "mdy", "ymd")
# Each spelling of a date, and the orders in which its numbers may stand.
_DATES = [
    (re.compile(rf"(?<![\d:+]){pattern}"), orders)
    for pattern, orders in (
        (rf"(\d{{4}})[-/.年] ?(\d\d?|{_MONTH})[-/.月] ?(\d\d?)(?!\d)日?", ("ymd",)),
        (rf"{_DAY}[-/. ]*({_MONTH})[-/., ]*{_YEAR}", ("dmy",)),
        (rf"({_MONTH})[-/. ]*{_DAY}[-/., ]+{_YEAR}", ("mdy",)),
        (rf"^(\d{{4}}) (\d\d?|{_MONTH}) (\d\d?)(?![\d:])", ("ymd",)),
        (r"(\d\d?)\. ?(\d\d?)\. ?(\d{4})", ("dmy",)),
        (r"(\d\d?)[-/](\d\d?)[-/](\d{4})", ("dmy", "mdy")),
        (rf"(\d\d?)\.(\d\d?)\.{_YEAR}", ("dmy", "ymd")),
        (rf"(\d\d?)[-/](\d\d?)[-/]{_YEAR}", _SHORT_ORDERS),
        (r"^(\d\d)(\d\d)(\d\d)(?!\d)", _SHORT_ORDERS),
        (r"^((?:18|19|20|21)\d\d)(\d\d)(\d\d)(?!\d$)", ("ymd",)),
        (r"^(\d\d)(\d\d)((?:19|20)\d\d)(?!\d)", ("dmy", "mdy")),
        (r"^(\d\d)(\d\d)(\d\d)(?=\d\d(?: ?[a-z]*)$)", ("ymdh",)),
    )
]
_ORDERS = (*_SHORT_ORDERS, "ymdh")
_WEEKDAY = r"\b(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?\b|\bat\b"
_CLOCK = re.compile(
    r"(?:(?P<hour>\d\d?)(?:(?:[:h]|(?<=\d\d)\.)?(?P<minute>\d\d)(?::?(?P<second>\d\d(?:[.,]\d+)?))?)?"
    r"(?:\.0*|h)? ?(?:(?P<half>[ap])\.?m\b\.?)?)? ?\(?(?P<zone>.*?)\)?"
)
_CLOCK_ALONE = r"\d\d?:\d\d[^/]{0,16}|\d{1,4}(\.\d*)? ?[a-z]{0,4}"
_FORMAT_WORDS = r"\b([ymdhst]+|iso ?(8601)?|24 ?h|date|time|text|(year|month|day|hour|minute)s?|hrs?|min)\b"
_STATED_CALENDAR = (
    r"(?:(?<=calendar)|(?=\S+(?: day)? calendar))\W*"
    r"(36[056][-_ ]day|no[-_]?leap|all[-_]leap|julian|standard|(?:proleptic_)?gregorian)"
)
_SPREADSHEET_SERIAL = r"\d{5}([.,]\d+)?(?= |$)"
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)


def read_calendar(sheet: Sheet, usual: str) -> str:
    """The calendar that a column or the title states, or else `usual`."""
    stated = set(sheet.text("calendar").unique()) - {""} or set(re.findall(_STATED_CALENDAR, sheet.title))
    try:
        (calendar,) = {plain_calendar(re.sub("[- ]", "_", name)) for name in stated or {usual}}
    except ValueError as error:
        raise InputError(
            f"{sheet.name} is said to be in the calendar {' and '.join(sorted(stated or {usual}))}; expected "
            "one of standard, julian, noleap, all_leap and 360_day. Correct it."
        ) from error
    if calendar != REAL_CALENDAR:
        sheet.reading.append(f"dates in the {calendar} calendar" + " (assumed)" * (not stated))
    return calendar


def read_times(sheet: Sheet, calendar: str = REAL_CALENDAR) -> pd.Series:
    """As ticks of this calendar. NaT in the faulty rows of a patient sheet."""
    text, headings = spelled_times(sheet, calendar)
    stated = " ".join(sheet.units.get(heading, "") for heading in headings)
    lower = text.str.lower()
    is_iso = lower.str.fullmatch(_ISO) & (calendar == REAL_CALENDAR)
    times = pd.to_datetime(text.where(is_iso), format="ISO8601", errors="coerce").astype("M8[us]")
    zones = sheet.text("zone").str.lower()
    zones = zones.mask(zones.str.fullmatch(r"\d\d?"), "+" + zones)
    if not is_iso.all():
        order = "ymd" if "year" in headings else _stated_order(stated)
        times[~is_iso], own_zones = _read_spellings(sheet, text[~is_iso], order, calendar)
        zones.update(own_zones[own_zones != ""])
    sheet.refuse(times.isna(), text, _EXPECTED + f" in the {calendar} calendar" * (calendar != REAL_CALENDAR))

    zone = _stated_zone(sheet, headings)
    zones = zones.mask(zones == "", zone)
    hours = each(zones, zone_hours).astype(float)
    sheet.refuse(hours.isna(), zones.str.upper().rename("the time zone"), _EXPECTED_ZONE)
    sheet.reading += [f"times in {zone.upper() or 'UTC (assumed)'}" for zone in zones.unique()[:3]]
    return times - pd.to_timedelta(hours.fillna(0), unit="h").astype("m8[us]")


def spelled_times(sheet: Sheet, calendar: str = REAL_CALENDAR) -> tuple[pd.Series, list[str]]:
    """One text for each row, from a column, a date and a time, or a date's parts; and the headings used."""
    if not (sheet.present("time") or sheet.present("date")):
        sheet.require(["year", "month", "day"] if sheet.present("year") else ["time"])
    time, date, used = sheet.text("time"), sheet.text("date"), sheet.present("time")
    has_date = time.str.contains(r"\d[-/.]\w+[-/.]\d|\d{5}")
    has_date[~has_date] = (time[~has_date] != "") & ~time[~has_date].str.lower().str.fullmatch(_CLOCK_ALONE)
    if has_date.all() and (not sheet.present("hour") or time.str.contains(r":|\d{10}|[T ]\d\d$").all()):
        return time, used
    used += sheet.present("date")
    if not sheet.present("date") and sheet.present("day") and not has_date.all():
        # Models count their years from 1, and agencies drop the century.
        year = _whole(sheet, "year")
        year = year.mask(year.str.len() > (2 if calendar in REAL_CALENDARS else 0), year.str.zfill(4))
        date = year + "-" + _whole(sheet, "month") + "-" + _whole(sheet, "day")
        used += _PARTS[:3]
    date, clock = date.mask(has_date, time), time.mask(has_date, "")
    if sheet.present("hour") and (clock == "").all():
        clock = _whole(sheet, "hour") + (":" + _whole(sheet, "minute") if sheet.present("minute") else "")
        used += sheet.present("hour")
    if (clock == "").all() and not date.str.contains(r":|\d{10}").any():
        if sheet.present("local_time"):
            raise InputError(f"{sheet.name} has only local times. Head them with their zone: `time (UTC+9)`.")
        sheet.reading += ["no column of hours"] * ("year" in used)
    # A spreadsheet drops the leading zeros of 0600, and gives a bare date a midnight.
    digits = clock.str.fullmatch(r"\d+(\.0+)?")
    whole = clock.str.replace(r"\.0+$", "", regex=True)
    clock = clock.mask(digits, whole.str.zfill(4 if (whole[digits].str.len() > 2).any() else 2))
    date = date.mask(clock != "", date.str.replace(r"[T ]0?0:00(:00)?$", "", regex=True))
    clock = clock.mask(date.str.contains(r":|\d{10}"), "")
    return (date + " " + clock).str.strip().rename("time"), used


def _whole(sheet: Sheet, column: str) -> pd.Series:
    return each(sheet.text(column), lambda cell: cell and re.sub(r"[.,]0*$", "", cell).zfill(2)).astype(str)


def _stated_order(stated: str) -> str | None:
    """From a heading such as "Date (dd/mm/yy)"."""
    if not (spelled := re.search(r"(yy+|mm+|dd)\W?(yy+|mm+|dd)\W?(yy+|mm+|dd)(hh\b)?", stated)):
        return None
    order = "".join(part[0] for part in spelled.groups() if part)
    return "ymd" if spelled[0].startswith("yyyy") else order


def _stated_zone(sheet: Sheet, headings: list[str]) -> str:
    zones = set()
    for heading in headings:
        unit = sheet.units.get(heading, "")
        zone = re.sub(_FORMAT_WORDS, "", unit).strip(" ,;:/.").lstrip("_")
        zone = re.sub(r"^[-/:., ]*(?!\d)|[-/:., ]+$", "", zone)
        if zone_hours(zone) is None:
            raise InputError(
                f"{sheet.name} gives {heading} in {unit!r}; expected {_EXPECTED_ZONE}. Correct the heading."
            )
        zones.add(zone)
    in_title = re.search(rf"\btimes?(?: zone| are| is| in|:)* +((?:{ZONE}))(?![\w+-])", sheet.title)
    zones = zones - {""} or {in_title[1] if in_title else ""}
    if len({zone_hours(zone) for zone in zones}) > 1:
        raise InputError(f"{sheet.name} has times in {' and '.join(sorted(zones))}. Keep one such column.")
    return zones.pop()


def _read_spellings(
    sheet: Sheet, text: pd.Series, order: str | None, calendar: str
) -> tuple[pd.Series, pd.Series]:
    """Local times and their zones, with day, month and year in the one order that suits the column."""
    readings = each(text, lambda cell: _readings(cell, calendar))
    local = pd.DataFrame(
        {o: pd.Series([r[o][0] if o in r else None for r in readings], text.index, "M8[us]") for o in _ORDERS}
    )
    orders = [order] if order in _ORDERS else _likeliest_orders(sheet, text, local)
    # A date that can be read one way only, as with a month's name, is in no need of the column's order.
    certain = local.bfill(axis=1).iloc[:, 0].where(each(text, _has_one_order))
    times = local[orders[0]].fillna(certain)
    differs = local[orders].nunique(axis=1) > 1
    if differs.any():
        unsure = "if the day is first" if {"dmy", "mdy"} <= set(orders) else "which number is the year"
        raise sheet.error(_faults(text[differs], f"{_EXPECTED}, as no date here shows {unsure}"))
    other_order = times.isna() & local.notna().any(axis=1)
    if other_order.sum() > 1 or (other_order.any() and len(orders) > 1):
        raise sheet.error(_faults(text[other_order], "the same order of day and month in every row"))
    zones = [(r.get(orders[0]) or next(iter(r.values()), (None, "")))[1] for r in readings]
    return times, pd.Series(zones, text.index, str)


def _faults(text: pd.Series, expected: str) -> dict[int, str]:
    return {line: f"time is {cell!r}; expected {expected}" for line, cell in text.items()}


def _likeliest_orders(sheet: Sheet, text: pd.Series, local: pd.DataFrame) -> list[str]:
    """Those in which the most dates exist."""
    open_ = local[~each(text, _has_one_order)]
    counts = open_.count()
    orders = list(counts.index[counts == counts.max()])
    if {"dmy", "ymd"} <= set(orders) and len(open_):
        # From row to row the day changes far more often than the year, which tells 17/09/05 from 05/09/17.
        changes = {order: open_[order].dropna().dt.year.diff().abs().gt(0).sum() for order in ("dmy", "ymd")}
        if 2 * changes["dmy"] < changes["ymd"]:
            orders.remove("ymd")
        elif 2 * changes["ymd"] < changes["dmy"]:
            orders = ["ymd"]
    if counts.max() and len(orders) == 1:
        sheet.reading.append(f"dates in the order {'-'.join(orders[0].upper())}")
    return orders


def _has_one_order(text: str) -> bool:
    return not re.search(
        r"(?<![\d:])(?<!\d{4}[-/.])(\d\d?([-/]\d\d?[-/]|\.\d\d?\.\d\d\b)|^\d{6}(\d\d)?\b)", text
    )


def _readings(text: str, calendar: str) -> dict[str, tuple[np.datetime64, str]]:
    """The local time and the zone, for each order of day, month and year in which the date exists."""
    text = re.sub(_WEEKDAY, "", text[:100].lower().replace("−", "-")).strip(" ,'")
    if serial := re.match(_SPREADSHEET_SERIAL, text):
        start = _SPREADSHEET_EPOCH + timedelta(minutes=round(number_in(serial[0]) * 1440))
        text = f"{start:%Y-%m-%d}{text[serial.end() :] or f' {start:%H:%M}'}"
    text = re.sub(r"^(\d{8,14})\.0+\b", r"\1", text)
    readings: dict[str, tuple[np.datetime64, str]] = {}
    for pattern, orders in _DATES:
        if not (date := pattern.search(text)):
            continue
        rest = f"{text[: date.start()]} {text[date.end() :]}".strip(" ,_")
        clock = _CLOCK.fullmatch(re.sub(r"^[t/-](?=\d)", "", rest))
        for order in orders:
            with suppress(ValueError):
                if clock:
                    day = _date(dict(zip(order, date.groups(), strict=False)), calendar)
                    readings.setdefault(order, (day + np.timedelta64(_time_of_day(clock)), clock["zone"]))
        if not re.match(r"\d{6}", text):
            break
    return readings


def _date(parts: dict[str, str], calendar: str) -> np.datetime64:
    year = int(parts["y"])
    if len(parts["y"]) <= 2:
        # Best tracks describe the past, so a two-digit year is in the last hundred.
        latest = datetime.now().year
        year = latest - (latest - year) % 100
    month, day = _MONTHS.get(parts["m"]) or int(parts["m"]), int(parts["d"])
    if calendar == REAL_CALENDAR:
        return np.datetime64(datetime(year, month, day))
    date = cftime.datetime(year, month, day, calendar=calendar)
    return np.datetime64(int(cftime.date2num(date, EPOCH, calendar)), "s")


def _time_of_day(clock: re.Match[str]) -> timedelta:
    hour, minute, second = (number_in(clock[part] or "0") for part in ("hour", "minute", "second"))
    is_zone = re.fullmatch(r"[a-z/_ ]*([+-].*)?", clock["zone"])
    if hour + minute / 60 > (13 if clock["half"] else 24) or max(minute, second) >= 60 or not is_zone:
        raise ValueError(clock[0])
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    return timedelta(hours=hour, minutes=minute, seconds=round(second))
