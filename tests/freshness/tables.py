"""Small tables with known answers."""

from datetime import UTC, datetime, timedelta

import polars as pl

NOW = datetime(2026, 3, 10, 9, 30)  # a Tuesday
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
T = pl.col("t")


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def every(interval, days=60, at=0, end=NOW):
    """A column `t` that ticks from `at` o'clock, `days` before `end`."""
    start = datetime.combine(end.date() - days * DAY, datetime.min.time()) + at * HOUR
    return pl.datetime_range(start, end, interval, eager=True).to_frame("t")


def weekdays(frame):
    return frame.filter(T.dt.weekday() < 6)


def office(days=90, end=NOW):
    return weekdays(every("20m", days, end=end)).filter(T.dt.hour().is_between(9, 16))


def noise(most, seed=0):
    """A repeatable whole number below `most` for each row."""
    return ((pl.int_range(pl.len()) * 7919 + seed) ** 2 % 1_000_003 % most).cast(pl.Int64)


def spellings():
    """One office-hours feed in every encoding, with the newest time that each must give."""
    rows = office(150).with_columns(T + pl.duration(seconds=7))
    newest, today = utc(2026, 3, 10, 9, 20, 7), utc(2026, 3, 10)
    zoned = T.dt.replace_time_zone("UTC")
    abroad = zoned.dt.convert_time_zone("America/New_York")

    def dirty(text):
        return pl.when(noise(50) == 7).then(pl.lit("2026-13-45 soon")).otherwise(text)

    columns = {
        "naive": (T, newest),
        "zoned": (zoned, newest),
        "a_date": (T.dt.date(), today),
        "iso": (dirty(T.dt.strftime("%Y-%m-%dT%H:%M:%S")), newest),
        "iso_z": (T.dt.strftime("%Y-%m-%dT%H:%M:%S.000Z"), newest),
        "iso_offset": (abroad.dt.strftime("%Y-%m-%d %H:%M:%S%:z"), newest),
        "iso_short_offset": (abroad.dt.strftime("%Y-%m-%d %H:%M:%S%z").str.head(-2), newest),
        "iso_spaced_offset": (abroad.dt.strftime("%Y-%m-%d %H:%M:%S %z"), newest),
        "iso_comma": (T.dt.strftime("%Y-%m-%d %H:%M:%S,123"), newest),
        "iso_pm": (T.dt.strftime("%Y-%m-%d %I:%M:%S %p"), newest),
        "british_fraction": (T.dt.strftime("%d/%m/%Y %H:%M:%S.000"), newest),
        "british": (dirty(T.dt.strftime("%d/%m/%Y %H:%M:%S")), newest),
        "american": (T.dt.strftime("%-m/%-d/%Y %-I:%M:%S %p"), newest),
        "month_name": (T.dt.strftime("%d %b %Y"), today),
        "epoch_s": (T.dt.epoch("s"), newest),
        "epoch_ms": (T.dt.epoch("ms"), newest),
        "epoch_ns": (T.dt.epoch("ns"), newest),
        "epoch_float": (T.dt.epoch("s").cast(pl.Float64), newest),
        "epoch_text": (T.dt.epoch("ms").cast(pl.String), newest),
        "date_key": (T.dt.strftime("%Y%m%d").cast(pl.Int64), today),
    }
    frame = rows.select(**{name: value for name, (value, _) in columns.items()})
    return frame, {name: expected for name, (_, expected) in columns.items()}


def orders():
    """Too large to read whole: `Created "At"` among decoys, with one row dated 9999."""
    rows = every("7m", 60).select(
        id=1_700_000_000 + pl.int_range(pl.len()),
        born=(T - pl.duration(days=7000 + noise(20_000))).dt.date(),
        due=(T + 30 * DAY).dt.date(),
        migrated_at=datetime(2026, 1, 1),
        deleted_at=pl.when(noise(30) == 0).then(T),
        region=noise(2),
        t=pl.when(pl.int_range(pl.len()) == 5).then(datetime(9999, 12, 31)).otherwise(T),
    )
    return rows.rename({"t": 'Created "At" %s'})


def load(frame, url, table):
    """Put a frame in a SQLAlchemy database, with its zoned columns zoned."""
    import sqlalchemy as sa

    zoned = sa.TIMESTAMP(timezone=True)
    kinds = {
        pl.Date: sa.Date(),
        pl.Int64: sa.BigInteger(),
        pl.Float64: sa.Double(),
        pl.String: sa.Text(),
    }
    names = [f"c{number}" for number in range(frame.width)]
    columns = [
        sa.Column(
            name,
            kinds.get(kind, zoned if getattr(kind, "time_zone", None) else sa.DateTime()),
            key=key,
        )
        for key, (name, kind) in zip(names, frame.schema.items(), strict=True)
    ]
    engine = engine_for(url)
    with engine.begin() as connection:
        if engine.name == "mysql":
            connection.exec_driver_sql("SET time_zone = '+00:00'")
        target = sa.Table(table, sa.MetaData(), *columns)
        target.create(connection)
        connection.execute(
            target.insert(), [dict(zip(names, row, strict=True)) for row in frame.rows()]
        )
    return url


def engine_for(url, **options):
    import sqlalchemy as sa

    url = url.replace("postgresql:", "postgresql+psycopg:").replace("mysql:", "mysql+pymysql:")
    return sa.create_engine(url, poolclass=sa.NullPool, **options)
