import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from toolkit.descriptions import Description, Origin, shown, shown_text


def test_each_origin_hides_those_below_it_and_a_guess_is_never_shown():
    order = ["TYPED", "INGESTED", "UI_ENTRY", "PROPAGATED", "OTHER_ENTRY", "INFERRED"]
    candidates = [Description(name, Origin[name]) for name in order]
    for start, name in enumerate(order[:-1]):
        assert shown(reversed(candidates[start:])).text == name
    assert shown(candidates[-1:]) is None


def test_origin_counts_before_the_twin_and_the_twin_before_the_time():
    typed_on_twin = Description("a", Origin.TYPED, on_primary_twin=False, millis=9)
    assert shown([Description("b", Origin.INGESTED), typed_on_twin]).text == "a"
    assert shown([Description("b", Origin.TYPED), typed_on_twin]).text == "b"
    assert shown(Description(str(n), Origin.PROPAGATED, millis=n) for n in (1, 3, 2)).text == "3"


def test_only_a_typed_blank_hides_other_texts():
    copy = Description("Copied.", Origin.PROPAGATED)
    assert shown([Description("", Origin.TYPED), copy]).text == ""
    assert shown([Description("", Origin.INGESTED), copy]) is copy


@given(st.lists(st.tuples(*[st.sampled_from(["a", "b", None])] * 2), min_size=1))
def test_the_rule_for_frames_agrees(twins):
    rows = [(n, text, side == 0) for n, pair in enumerate(twins) for side, text in enumerate(pair)]
    types = {"column": pl.Int64, "text": pl.String, "primary": pl.Boolean}
    frame = pl.DataFrame(rows, types, orient="row")
    texts = frame.select(shown_text(*map(pl.col, ["text", "primary", "column"]))).to_series()
    for pair, text in zip(twins, texts.gather_every(2), strict=True):
        top = shown(Description(t, Origin.INGESTED, side == 0) for side, t in enumerate(pair) if t)
        assert text == (top and top.text)
