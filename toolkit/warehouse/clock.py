"""The present, and the time zone in which a table's times are read."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import TypeAlias
from zoneinfo import ZoneInfo, available_timezones

from toolkit.errors import ToolkitError, suggest

Moment: TypeAlias = datetime | date | str

# The analysis counts in seconds on the wall clock of the user's time zone, from this moment.
EPOCH = datetime(1970, 1, 1)
HOUR, DAY = 3600, 86_400
WEEK, MONTH, YEAR = 7 * DAY, 30 * DAY, 365 * DAY


@dataclass(frozen=True)
class Clock:
    """The present, and the zone in which times without one are read."""

    now: datetime
    zone: ZoneInfo

    @classmethod
    def parse(cls, now: Moment | None, timezone: str | tzinfo) -> "Clock":
        try:
            zone = ZoneInfo(str(timezone))
        except (KeyError, ValueError, OSError):
            hint = suggest(str(timezone), available_timezones())
            raise ToolkitError(f"There is no time zone {timezone!r}. {hint}") from None
        clock = cls(datetime.now(UTC), zone)
        return clock if now is None else cls(clock.read(now, "now"), zone)

    def read(self, value: object, what: str) -> datetime:
        """A datetime, date or ISO text in UTC. One without a zone is read in ours."""
        with suppress(ValueError):
            # Going through text also takes in the datetimes of pandas and numpy.
            moment = datetime.fromisoformat(str(value).strip())
            if 1900 < moment.year < 9000:
                return moment.replace(tzinfo=moment.tzinfo or self.zone).astimezone(UTC)
        raise ToolkitError(
            f"Cannot read {what}={value!r} as a time. "
            "Pass a datetime, or text such as '2026-03-10T09:30:00Z'."
        )

    def wall(self, moment: datetime) -> float:
        """The seconds from EPOCH to what the zone's clocks show at `moment`."""
        return (moment.astimezone(self.zone).replace(tzinfo=None) - EPOCH).total_seconds()

    def moment(self, wall: float) -> datetime:
        """The reverse of `wall`, in UTC."""
        return (EPOCH + timedelta(seconds=wall)).replace(tzinfo=self.zone).astimezone(UTC)
