"""The tables that every engine is given, and the times that each column truly holds."""

from datetime import datetime

import polars as pl

from tests.freshness.tables import T, noise, office, orders

ORDERS = orders()
ORDERS_COLUMN = 'Created "At" %s'

# Office hours over 150 days, in which the clocks of New York and London change.
_TIMES = office(150).select(T + pl.duration(seconds=7))
_UTC = T.dt.replace_time_zone("UTC")
_NEW_YORK = _UTC.dt.convert_time_zone("America/New_York")


def _dirty(text, rubbish="2026-13-45 soon"):
    return pl.when(noise(50) == 7).then(pl.lit(rubbish)).otherwise(text)


def _text(layout):
    return T.dt.strftime(layout)


# Each column's values, and the unit to which it cuts the true times.
_COLUMNS = {
    "naive": (T, "1s"),
    "zoned": (_UTC, "1s"),
    "a_date": (T.dt.date(), "1d"),
    "iso": (_dirty(_text("%Y-%m-%dT%H:%M:%S")), "1s"),
    "iso_minutes": (_text("%Y-%m-%d %H:%M"), "1m"),
    "iso_date": (_text("%Y-%m-%d"), "1d"),
    "iso_z": (_text("%Y-%m-%dT%H:%M:%S.000Z"), "1s"),
    "iso_offset": (_NEW_YORK.dt.strftime("%Y-%m-%d %H:%M:%S%:z"), "1s"),
    "iso_short_offset": (_NEW_YORK.dt.strftime("%Y-%m-%d %H:%M:%S%z").str.head(-2), "1s"),
    "iso_spaced_offset": (_NEW_YORK.dt.strftime("%Y-%m-%d %H:%M:%S %z"), "1s"),
    "iso_comma": (_text("%Y-%m-%d %H:%M:%S,123"), "1s"),
    "iso_pm": (_text("%Y-%m-%d %I:%M:%S %p"), "1s"),
    "british_fraction": (_text("%d/%m/%Y %H:%M:%S.000"), "1s"),
    "british": (_dirty(_text("%d/%m/%Y %H:%M:%S"), "31/02/2026 09:00:00"), "1s"),
    "american": (_text("%-m/%-d/%Y %-I:%M:%S %p"), "1s"),
    "month_name": (_text("%d %b %Y"), "1d"),
    "long_month_name": (_text("%B %-d, %Y"), "1d"),
    "oracle": (_text("%d-%b-%y %I.%M.%S.000000 %p").str.to_uppercase(), "1s"),
    "rfc_2822": (
        _UTC.dt.convert_time_zone("America/St_Johns").dt.strftime("%a, %d %b %Y %H:%M:%S %z"),
        "1s",
    ),
    "http": (_text("%a, %d %b %Y %H:%M:%S GMT"), "1s"),
    "ctime": (_text("%a %b %e %H:%M:%S %Y"), "1s"),
    "named_zone": (_NEW_YORK.dt.strftime("%Y-%m-%d %H:%M:%S.000 America/New_York"), "1s"),
    "zone_letters": (_NEW_YORK.dt.strftime("%Y-%m-%d %H:%M:%S %Z"), "1s"),
    "compact": (_text("%Y%m%dT%H%M%SZ"), "1s"),
    "hour_folder": (_text("%Y-%m-%d-%H"), "1h"),
    "iso_week": (_text("%G-W%V"), "1w"),
    "a_month": (_text("%Y-%m"), "1mo"),
    "epoch_s": (T.dt.epoch("s"), "1s"),
    "epoch_ms": (T.dt.epoch("ms"), "1s"),
    "epoch_ns": (T.dt.epoch("ns"), "1s"),
    "epoch_float": (T.dt.epoch("s").cast(pl.Float64), "1s"),
    "epoch_text": (T.dt.epoch("ms").cast(pl.String), "1s"),
    "_dlt_load_id": (T.dt.epoch("s").cast(pl.String) + ".0", "1s"),
    "month_key": (_text("%Y%m").cast(pl.Int64), "1mo"),
    "date_key": (_text("%Y%m%d").cast(pl.Int64), "1d"),
    "hour_key": (_text("%Y%m%d%H"), "1h"),
    "stamp": (_text("%Y%m%d%H%M%S").cast(pl.Int64), "1s"),
}
SPELLINGS = _TIMES.select(**{name: value for name, (value, _) in _COLUMNS.items()})
TABLES = {"spellings": SPELLINGS, "My Orders": ORDERS}


def true_hours(column, since=datetime.min):
    """The first time, the last time and the rows of each hour in a column of SPELLINGS."""
    times = _TIMES.select(T.dt.truncate(_COLUMNS[column][1])).filter(since <= T)
    if column in ("iso", "british"):
        times = _TIMES.filter(noise(50) != 7, since <= T)
    hours = times.group_by(T.dt.truncate("1h")).agg(first=T.min(), last=T.max(), rows=pl.len())
    return hours.sort("t").drop("t").rows()
