"""The precedence explorer."""

from typing import TYPE_CHECKING

from ipywidgets import Checkbox, Dropdown

from toolkit.display import Explorer, View
from toolkit.errors import ToolkitError

if TYPE_CHECKING:
    from toolkit.domains.comparison import Comparison

_NONE = "(none)"


def explore(comparison: "Comparison") -> Explorer:
    """A menu for each place in the precedence, starting from the recommendation."""
    verdicts = comparison.verdicts
    offered = verdicts.filter(verdicts["taken"] | (verdicts["tables"] > 0))["strategy"].to_list()
    start = [*comparison.recommended, *[_NONE] * len(offered)]
    menus = {
        f"place_{place + 1}": Dropdown(
            options=[_NONE, *offered],
            value=start[place],
            description="then" if place else "first",
            layout={"width": "14em"},
        )
        for place in range(len(offered))
    }

    def view(screen: bool, vote: bool, **places: str) -> View:
        precedence = [name for name in dict.fromkeys(places.values()) if name != _NONE]
        if not precedence and comparison.recommended:
            raise ToolkitError("No strategy is chosen. Pick one in a menu above.")
        if tuple(precedence) == comparison.recommended and screen and not vote:
            return View("comparison.choose()", comparison.choose().plot())
        arguments = [*map(repr, precedence), *["screen=True"] * screen, *["vote=True"] * vote]
        choice = comparison.choose(*precedence, screen=screen, vote=vote)
        return View(f"comparison.choose({', '.join(arguments)})", choice.plot())

    return Explorer(
        view,
        **menus,
        screen=Checkbox(True, description="skip layers and other non-domains", indent=False),
        vote=Checkbox(False, description="majority vote", indent=False),
    )
