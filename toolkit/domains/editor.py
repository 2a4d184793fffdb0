"""The editor of a domain choice, above a map of the project coloured by domain."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from ipywidgets import Accordion, Checkbox, Combobox, Dropdown, Text, Widget

from toolkit.display import Editor, MapLayout, dbt_tables, lay_out_map, plot_lineage_map, row, theme
from toolkit.domains.choice import DomainChoice
from toolkit.domains.names import LAYERS
from toolkit.errors import ToolkitError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLACES = ("First", "2nd", "3rd", "4th", "5th", "6th", "7th", "8th", "9th", "10th")
_SWITCHES = {
    "screen": "Skip layers",
    "vote": "Majority vote",
    "subdomains": "Subdomains",
    "containers": "Also containers",
}
_WORD_LISTS = {
    "known_domains": "Tags that are domains",
    "layers": "Also layers",
    "not_layers": "Not layers",
}
_NOTHING = "(none)"
_OTHER_DOMAINS, _NO_DOMAIN = "other domains", "no domain"


class DomainEditor(Editor[DomainChoice]):
    """Orders the strategies, moves tables and folders, and renames or merges domains."""

    def __init__(self, choice: DomainChoice, recommended: tuple[str, ...]) -> None:
        super().__init__(choice)
        self._recommended = recommended

    def plot(self) -> "Axes":
        """The lineage of the whole project, with each table in its domain's colour."""
        tables = self.choice.tables
        sizes = tables.drop_nulls("domain").group_by("domain").len()
        by_size = sizes.sort("len", "domain", descending=[True, False])["domain"]
        colours = dict(
            zip(sorted(by_size[: len(theme.CATEGORIES)]), theme.CATEGORIES, strict=False)
        )
        parts = {
            table: {domain if domain in colours else _OTHER_DOMAINS if domain else _NO_DOMAIN: 1}
            for table, domain in tables.select("unique_id", "domain").iter_rows()
        }
        colours |= {_OTHER_DOMAINS: theme.GREY, _NO_DOMAIN: "white"}
        finding = self.choice.finding().removesuffix(".")
        return plot_lineage_map(None, finding, self._layout, parts, colours)

    @cached_property
    def _layout(self) -> MapLayout:
        return lay_out_map(dbt_tables(self.choice.tables))

    def _lay_out(self) -> list[Widget]:
        places = [
            self._control(Dropdown(description=place, layout={"width": "auto"}), self._reordered)
            for place in _PLACES
        ]
        switches = [
            self._control(_checkbox(label), partial(_with_argument, argument))
            for argument, label in _SWITCHES.items()
        ]
        as_tags = self._control(
            _checkbox("Publish as tags"),
            lambda choice, ticked: choice.with_changes(publish_as="tags" if ticked else "domains"),
        )
        names = [*self.choice.selectors["selector"], *self.choice.tables["name"].unique().sort()]
        tables = self._control(_typed("Table or folder", "a name, or path:models/...", names))
        target = self._control(_typed("goes to", "a domain; empty for none"))
        domain = self._control(Dropdown(description="Domain"))
        new_name = self._control(_typed("becomes", "a new name, or another domain"))
        rule = self._control(Dropdown(description="Your rule"))
        meta_key = self._control(_text("Key in meta"), partial(_with_argument, "meta_key"))
        word_lists = [
            self._control(_text(label, "words, with commas"), partial(_with_words, option))
            for option, label in _WORD_LISTS.items()
        ]

        def moved(choice: DomainChoice) -> DomainChoice:
            return choice.move(_required(tables), target.value.strip() or None)

        def renamed(choice: DomainChoice) -> DomainChoice:
            return choice.rename(_required(domain), _required(new_name))

        return [
            row(
                *places,
                self._button("Recommended", lambda choice: choice.with_changes(precedence=None)),
                self._button("Take the best rejected", lambda choice: choice.take()),
            ),
            row(*switches, as_tags),
            row(tables, target, self._button("Move", moved, empties=[tables, target])),
            row(domain, new_name, self._button("Rename", renamed, empties=[new_name])),
            row(rule, self._button("Remove the rule", lambda c: _without(c, *_required(rule)))),
            Accordion([row(meta_key, *word_lists)], titles=["How the project is read"]),
        ]

    def _set_controls(self) -> None:
        controls, arguments = self._controls, self.choice.arguments
        groupings = self.choice.groupings
        precedence = self.choice.precedence
        offered = dict.fromkeys([_NOTHING, *precedence, *groupings["strategy"]])
        for number, place in enumerate(_PLACES):
            controls[place].options = list(offered)
            controls[place].value = precedence[number] if number < len(precedence) else _NOTHING
            # One empty menu is enough to add a strategy with.
            controls[place].layout.display = None if number <= len(precedence) else "none"
        for argument, label in _SWITCHES.items():
            controls[label].value = bool(arguments[argument])
        controls["Publish as tags"].value = arguments["publish_as"] == "tags"
        options = self.choice.options
        controls["Key in meta"].value = options["meta_key"]
        options["layers"] = [word for word in options["layers"] if word not in LAYERS]
        for option, label in _WORD_LISTS.items():
            controls[label].value = ", ".join(options[option])
        # A saved choice keeps its strategies when the advice changes, so the button shows it.
        advice = controls["Recommended"]
        advice.description = f"Use the recommended: {' > '.join(self._recommended) or 'none'}"
        advice.layout.display = "none" if precedence == self._recommended else None
        can_take = self.choice.best_rejected and self.choice.frame.is_empty()
        controls["Take the best rejected"].layout.display = None if can_take else "none"
        domains = self.choice.frame["domain"].unique().sort().to_list()
        controls["Domain"].options = controls["goes to"].options = domains
        controls["becomes"].options = domains
        controls["Your rule"].options = [
            (f"{old} → {new or _NO_DOMAIN}", (argument, old))
            for argument in ("overrides", "rename")
            for old, new in arguments[argument].items()
        ]

    def _reordered(self, choice: DomainChoice, _picked: str) -> DomainChoice:
        picked = dict.fromkeys(self._controls[place].value for place in _PLACES)
        return choice.with_changes(precedence=[name for name in picked if name != _NOTHING])


def _checkbox(label: str) -> Checkbox:
    return Checkbox(description=label, indent=False, layout={"width": "auto"})


def _text(label: str, hint: str = "") -> Text:
    return Text(description=label, placeholder=hint, continuous_update=False)


def _typed(label: str, hint: str, options: list[str] | None = None) -> Combobox:
    return Combobox(
        description=label, placeholder=hint, options=options or [], layout={"width": "26em"}
    )


def _required(control: Any) -> Any:
    if not control.value:
        raise ToolkitError(f"Fill in “{control.description}” first.")
    return control.value


def _with_argument(argument: str, choice: DomainChoice, value: Any) -> DomainChoice:
    return choice.with_changes(**{argument: value})


def _with_words(option: str, choice: DomainChoice, typed: str) -> DomainChoice:
    words = [word.strip() for word in typed.split(",") if word.strip()]
    if option == "layers":
        # The box holds only the words that are added to the built-in ones.
        words = [*(word for word in choice.options["layers"] if word in LAYERS), *words]
    return _with_argument(option, choice, words)


def _without(choice: DomainChoice, argument: str, key: str) -> DomainChoice:
    """The choice without one of its overrides or renames."""
    kept = {old: new for old, new in choice.arguments[argument].items() if old != key}
    return _with_argument(argument, choice, kept)
