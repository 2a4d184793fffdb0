import matplotlib.pyplot as plt
import pytest

from tests.domains.projects import compared, model
from tests.plots import assert_legible


def many(domains):
    names = [f"$a_long_name_for_the_subject_number_{n}$" for n in range(domains)]
    return compared(
        *(
            model(f"{names[n % domains]}/m{n}", *[f"m{n // 2}"][:n], group=names[n % 7 % domains])
            for n in range(domains * 3)
        )
    )


@pytest.mark.parametrize("domains", [0, 1, 5, 150])
def test_every_plot_is_legible(domains):
    comparison = many(domains)
    choice = comparison.choose("fqn")
    drift = choice.drift(comparison.choose("group"))
    for plot in (
        comparison.plot,
        comparison.plot_agreement,
        comparison.plot_split,
        choice.plot,
        choice.plot_flow,
        drift.plot,
    ):
        assert_legible(plot())


def test_plots_show_the_numbers_on_the_callers_axes():
    comparison = compared(
        model("hr/a", group="law"), model("hr/b", "a", group="hr"), model("law/c", "b")
    )
    _, (sizes, flow, split) = plt.subplots(3)
    assert comparison.choose("fqn").plot(sizes) is sizes
    assert {bar.get_center()[1]: bar.get_width() for bar in sizes.patches} == {0: 2, 1: 1}
    assert comparison.choose("fqn").plot_flow(flow).get_title().startswith("50% of 2 lineage edges")
    comparison.plot_split("group", "fqn", ax=split)
    assert [label.get_text() for label in split.get_yticklabels()] == ["law → hr"]
