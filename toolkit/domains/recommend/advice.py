"""The recommendation in words, and what to try where there is none."""

import json
from collections import defaultdict

import polars as pl

from toolkit.domains.answers import Answers
from toolkit.domains.names import commonest, listed
from toolkit.domains.recommend.ranking import Recommendation

MAX_NAMES_SHOWN = 6


def explanation(answers: Answers, recommendation: Recommendation) -> list[str]:
    """Why each strategy was taken or left. The many groupings by folder are in the verdicts."""
    lines = [
        f"{'Took' if name in recommendation.precedence else 'Left'} {name}: "
        f"{recommendation.reasons[name]}."
        for name in recommendation.candidates
        if not name.startswith("folder:")
    ]
    if not recommendation.precedence:
        return ["There is no signal to recommend.", *lines, *advice(answers, recommendation)]
    if merges := [" into ".join(pair) for pair in recommendation.rename.items()]:
        lines.append(f"Merged {listed(merges)}, which another strategy gives the same tables.")
    return lines


def advice(answers: Answers, recommendation: Recommendation) -> list[str]:
    """The best rejected grouping and how to take it, then how to give the project a signal."""
    lines = []
    if best := recommendation.best_rejected:
        sizes = best.claims["key"].unique_counts().sort(descending=True)
        sized = (f"{name} ({size:,})" for name, size in zip(best.domains, sizes, strict=True))
        groups = listed(sized, MAX_NAMES_SHOWN)
        lines += [
            f"The nearest is {best.name}: {groups}.",
            f"To use it anyway: choose().take({best.name!r}).",
        ]
    lines.append(
        "To add a signal, set `+meta: {domain: finance}` on a folder in dbt_project.yml, tag "
        "models `domain:finance`, or put them in dbt groups."
    )
    models = answers.nodes.filter("model", "own")
    tags = commonest(models["tags"].explode(empty_as_null=False))
    layers = commonest(answers.folders.filter("layer").join(models, "node", how="semi")["folder"])
    hints = {
        "If a meta key ({}) names the subject, pass it as meta_key=.": _repeated_keys(models),
        "If some tags ({}) are subjects, list them in known_domains=.": tags,
        "If a layer ({}) is really a subject, list it in not_layers=.": layers,
    }
    return lines + [
        hint.format(listed(names, MAX_NAMES_SHOWN)) for hint, names in hints.items() if names
    ]


def _repeated_keys(models: pl.DataFrame) -> list[str]:
    """The `meta` keys that have several values, each on two models or more on average."""
    values: defaultdict[str, list[str]] = defaultdict(list)
    for text in models["meta"]:
        for key, value in json.loads(text).items():
            if isinstance(value, str):
                values[key].append(value)
    return [key for key, seen in values.items() if 2 <= len(set(seen)) <= len(seen) / 2]
