"""What a feed's long gaps mean, if not outages: a new rhythm, or the lulls between bursts."""

import numpy as np
import numpy.typing as npt

from toolkit.freshness.timing.history import History, Mask
from toolkit.freshness.timing.schedule import Schedule
from toolkit.freshness.timing.seasons import Break, is_in_break
from toolkit.warehouse import DAY, WEEK

# Outages are the lulls of a bursty feed if there are this many, taking this share of the time.
FEWEST_LULLS, LULL_SHARE = 3, 0.25
# Two gaps are alike if they differ by less than this share.
ALIKE = 0.15
# A feed has slowed after this many alarms like clockwork, or this many of any kind in two weeks.
EVEN_ALARMS, ANY_ALARMS = 3, 5
# A feed has sped up when its usual pause is gone for two weeks, and for this many such pauses.
PAUSES_GONE = 10


def slowed_at(history: History, schedule: Schedule) -> float | None:
    """When the alarms began that have kept coming ever since, if they have."""
    alarms = schedule.alarms(history)
    if len(alarms) < EVEN_ALARMS:
        return None
    starts, ends = history.gap_starts[alarms], history.gap_ends[alarms]
    calm_since = history.last[-1] - ends[-1]
    has_recovered = calm_since > np.diff(starts[-EVEN_ALARMS:]).max()
    is_clockwork = _repeats(history, alarms[-EVEN_ALARMS:]).all()
    is_frequent = (ends > history.last[-1] - 2 * WEEK).sum() >= ANY_ALARMS
    if has_recovered or not (is_clockwork or is_frequent):
        return None
    # The run of alarms goes back to the last calm week.
    after_calm = np.flatnonzero(starts[1:] - ends[:-1] > WEEK) + 1
    return float(starts[after_calm.max(initial=0)])


def sped_up_at(history: History) -> float | None:
    """When the feed last took its usual pause, if that was long ago."""
    last_pause = history.gap_ends[history.gaps >= history.usual_pause / 2][-1]
    is_gone = history.last[-1] - last_pause > max(2 * WEEK, PAUSES_GONE * history.usual_pause)
    return float(last_pause) if is_gone else None


def has_lulls(history: History, breaks: tuple[Break, ...]) -> bool:
    """Whether long silences are the feed's habit. Those like clockwork are another rhythm."""
    is_break = is_in_break((history.gap_starts + history.gaps / 2) // DAY, breaks)
    outages = np.flatnonzero(history.outages(history.gaps) & ~is_break)
    repeats = _repeats(history, outages)
    lulls = np.setdiff1d(outages, [outages[1:][repeats], outages[:-1][repeats]])
    return bool(
        len(lulls) >= FEWEST_LULLS and history.gaps[lulls].sum() > LULL_SHARE * history.span
    )


def _repeats(history: History, gaps: npt.NDArray[np.intp]) -> Mask:
    """For each of these gaps but the first, whether it repeats the one before like clockwork.

    That is, it is as long, and comes straight after it, a day after it or a week after it.
    """
    lengths, steps = history.gaps[gaps], np.diff(history.gap_starts[gaps])
    is_as_long = np.isclose(lengths[1:], lengths[:-1], rtol=ALIKE)
    is_in_step = [np.isclose(steps, step, rtol=ALIKE) for step in (lengths[:-1], DAY, WEEK)]
    return np.asarray(is_as_long & np.any(is_in_step, axis=0))
