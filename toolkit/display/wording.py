"""Numbers as they read in a finding."""

from datetime import timedelta


def count(number: int, noun: str, plural: str | None = None) -> str:
    """`1 table`, `1,200 tables`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def share(part: float, whole: float) -> str:
    """A percentage that reads 0% or 100% only when it is exactly that."""
    if not part or not whole:
        return "0%"
    if part == whole:
        return "100%"
    rounded = f"{part / whole:.0%}"
    return {"0%": "<1%", "100%": ">99%"}.get(rounded, rounded)


def duration(span: timedelta) -> str:
    """A span in its two largest units, such as `45 min`, `3 h 30 min` or `4 d 2 h`."""
    if span < timedelta(0):
        return f"-{duration(-span)}"
    if span < timedelta(minutes=1):
        return f"{span.total_seconds():.3g} s"
    hours, minutes = divmod(round(span.total_seconds() / 60), 60)
    parts = [(hours, "h"), (minutes, "min")]
    if hours >= 48:
        days, hours = divmod(round(span.total_seconds() / 3600), 24)
        parts = [(days, "d"), (hours, "h")]
    return " ".join(f"{number:,} {unit}" for number, unit in parts if number)
