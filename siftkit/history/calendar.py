"""Days, weeks and months in the user's time zone, and the periods that people name."""

import os
import re
import time
import zoneinfo
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cache

from msgspec import Struct

from siftkit.errors import SettingError

UNKNOWN = "unknown"
LOCAL = "local"
_SAMPLED_SECONDS = range(1_700_000_000, 2_100_000_000, 7 * 86_400)


class Zone(Struct, frozen=True):
    """Turns times into the days, weeks and months of a time zone."""

    name: str = "UTC"
    rules: tuple[str, int] = ("", 0)  # tells one local zone from another, for the cache

    def day(self, seconds: float) -> str:
        return self.at(seconds).date().isoformat() if seconds else UNKNOWN

    def week(self, seconds: float) -> str:
        """Name a week by the date of its Monday."""
        return _monday(self.at(seconds)).date().isoformat() if seconds else UNKNOWN

    def month(self, seconds: float) -> str:
        return self.day(seconds)[: len("2026-12")]

    def minute(self, seconds: float) -> str:
        return f"{self.at(seconds):%Y-%m-%d %H:%M}" if seconds else UNKNOWN

    def at(self, seconds: float) -> datetime:
        return datetime.fromtimestamp(seconds, _tzinfo(self.name))

    def seconds(self, moment: datetime) -> float:
        """Convert a moment to epoch seconds. One that names no zone is taken to be in this one."""
        return moment.replace(tzinfo=moment.tzinfo or _tzinfo(self.name)).timestamp()


def _monday(moment: datetime) -> datetime:
    """Return the midnight that began this moment's week, without a zone."""
    return datetime(moment.year, moment.month, moment.day) - timedelta(moment.weekday())


def zone_named(name: str) -> Zone:
    if name.lower() == LOCAL:
        offsets = tuple(time.localtime(each).tm_gmtoff for each in _SAMPLED_SECONDS)
        return Zone(LOCAL, (os.environ.get("TZ", ""), hash(offsets)))
    _tzinfo(name)
    return Zone(name)


@cache
def _tzinfo(name: str) -> tzinfo | None:
    if name == LOCAL:
        return None
    if name.upper() == "UTC":
        return UTC
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        known = {each.lower(): each for each in zoneinfo.available_timezones()}
    if name.lower() not in known:
        raise SettingError(
            f"--timezone must be local, UTC or a name such as Europe/Paris, not {name!r}"
        )
    return zoneinfo.ZoneInfo(known[name.lower()])


def period(option: str, text: str, zone: Zone) -> tuple[float, float]:
    """Return the start and the end of the period named. For a moment they are equal."""
    try:
        start, end = _period(text.strip(), zone)
        return zone.seconds(start), zone.seconds(end)
    except (ValueError, OverflowError, OSError):
        raise SettingError(
            f"{option} must be a date such as 2026-01-31, a month such as 2026-01, today,"
            " yesterday, last-week, last-month, an age such as 7d, 2w or 12h, or an ISO time,"
            f" not {text!r}"
        ) from None


def _period(text: str, zone: Zone) -> tuple[datetime, datetime]:
    now = time.time()
    age = {"today": "0d", "yesterday": "1d"}.get(text.lower(), text.lower())
    if re.fullmatch("last[- ]week", age):
        end = _monday(zone.at(now))
        return end - timedelta(7), end
    if re.fullmatch("last[- ]month", age):
        end = datetime(zone.at(now).year, zone.at(now).month, 1)
        return (end - timedelta(1)).replace(day=1), end
    if hours := re.fullmatch(r"(\d+) ?h", age):
        moment = datetime.fromtimestamp(now // 60 * 60 - 3600 * int(hours[1]), UTC)
        return moment, moment
    if month := re.fullmatch(r"(\d{4})-(\d\d?)", text):
        start = datetime(int(month[1]), int(month[2]), 1)
        return start, (start + timedelta(31)).replace(day=1)
    if days := re.fullmatch(r"(\d+) ?([dw])", age):
        day = zone.at(now).date() - timedelta(int(days[1]) * (7 if days[2] == "w" else 1))
    elif len(text) <= len("2026-01-31"):
        day = date.fromisoformat(text)
    else:
        return datetime.fromisoformat(text), datetime.fromisoformat(text)
    start = datetime(day.year, day.month, day.day)
    return start, start + timedelta(1)
