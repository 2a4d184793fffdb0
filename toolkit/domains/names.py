"""When two names are the same, and which names are never a subject."""

# ruff: noqa: SIM905 (a list literal would be formatted one word to a line)

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import combinations
from os.path import commonprefix
from typing import Annotated

import msgspec
import polars as pl

Name = Annotated[str, msgspec.Meta(pattern=r"[^\W_]")]

# Saved choices hold only their changes to these words, so a new word needs a new file version.

# Layers that serve other models. Their subfolders tend to name source systems, not subjects.
_STAGING = """staging stg staged raw base src landing ingest ingestion bronze psa intermediate
    interm prep prepared silver cleaned cleansed snapshot tmp temp wrk wip util helper macro sandbox
    scratch adhoc ad_hoc deprecated""".split()
_ASIDE = """stage source load extract input int clean seed lookup work utility utilities test
    playground experimental archive archived legacy old example demo dev""".split()
SUPPORTING = (*_STAGING, *_ASIDE)
# Folders that may stand beside the subjects as well as above them.
VAGUE = """core common shared general misc other analytics analysis analyses reporting report bi ml
    metric business main reference audit monitoring integration production warehouse data""".split()
# Layers of finished models. Their subfolders tend to name subjects.
MARTS = """mart datamart gold platinum curated refined trusted validated conformed enrich enriched
    processed derived standardized standardised normalized normalised modeled modelled transform
    transformed presentation consume serving serve deliver published final dw dwh edw ods dwd dws
    rdv bdv dim dimension dimensional fact fct agg aggregated obt""".split()
_OTHER = """dm transformation consumption semantic publish output export reverse_etl etl dashboard
    exposure rpt looker tableau powerbi lake lakehouse vault hub link sat satellite pit bridge cube
    aggregate aggregation model table view incremental ephemeral materialized sql python dbt domain
    subject public private internal external prod hourly daily nightly weekly
    monthly""".split()
LAYERS = (*SUPPORTING, *VAGUE, *MARTS, *_OTHER)
# Layers as folders, which a team may still declare to be a domain.
AMBIGUOUS = frozenset((*_ASIDE, *VAGUE, *_OTHER))

# These make a layer of any name that they start or end, as in `stg_stripe`.
_AFFIXES = ("staging", "stg", "src", "int", "intermediate", "bronze", "silver", "tmp")
# These only decorate a subject that they start or end, as in `mart_finance`.
MART_AFFIXES = "mart datamart dm domain dim fact fct dw dwh gold".split()
_FILLER = r"data|information|layer|level|zone|tier|area|model|table|view|dbt|\d+"
# Versions, years, `l1`, `layer_2` and placeholders name nothing, whatever the layers are.
_BLANK = r"^((v|version|l|layer|level|tier|step)?(_?\d+)+|none|null|default|n_a|tbd|todo|unknown)$"
# One of these anywhere in a name keeps it from being proposed as a domain.
SCRATCH = r"(^|_)(sandbox|scratch|ad_?hoc|deprecated|playground|wip|poc|backups?|te?mp)(_|$)"
_UTILITY_PACKAGE = (
    r"^(elementary|re_data|codegen|automate_dv|dbtvault|datavault4dbt|fivetran_(log|platform)"
    r"|dbt_(date|meta_testing|metrics|ml|profiler|snow_mask|snowflake_\w+))$"
    r"|(^|_)(utils?|utilities|helpers?|macros|artifacts|evaluator|expectations|observability"
    r"|logging|(snowflake|bigquery|databricks|dbt)_monitoring)(_|$)"
)


def fold(name: pl.Expr) -> pl.Expr:
    """One spelling for names that differ only in letter case and separators."""
    plain = name.str.normalize("NFKC").str.to_lowercase()
    return plain.str.replace_all(r"[^\p{L}\p{M}\p{N}]+", "_").str.strip_chars("_")


def folded(names: Iterable[str]) -> list[str]:
    """`fold` for a few names outside a frame."""
    return pl.select(fold(pl.lit(pl.Series(list(names), dtype=pl.String)))).to_series().to_list()


def spells(name: pl.Expr, layers: Iterable[str]) -> pl.Expr:
    """Whether a name is one of the layers, as `01_staging`, `DataMarts` and `raw-vault` are."""
    pattern = _pattern(frozenset(layers))
    return fold(name).str.contains(pattern) if pattern else pl.lit(False)


@lru_cache
def _pattern(layers: frozenset[str]) -> str | None:
    if not (words := sorted(filter(None, folded(layers)))):
        return None
    word = f"({'|'.join(words)})s?"
    pattern = rf"^([a-z]\d*_)?(({_FILLER})_?)*{word}(_?({word}|({_FILLER})s?))*$"
    if affixes := "|".join(affix for affix in _AFFIXES if affix in words):
        pattern += rf"|^(\d+_)?({affixes})_|_({affixes})$"
    return pattern


def is_layer(name: pl.Expr, layers: Iterable[str]) -> pl.Expr:
    """Whether a name is a layer, a version, or set aside by a leading underscore."""
    return spells(name, layers) | fold(name).str.contains(_BLANK) | name.str.starts_with("_")


def is_utility(package: pl.Expr) -> pl.Expr:
    """Whether a package's name marks it as tooling, such as Elementary."""
    return fold(package).str.contains(_UTILITY_PACKAGE)


def shared_prefix(names: Iterable[str]) -> str:
    """The leading words that all the names have, such as `w_`; each keeps a word of its own."""
    prefix = commonprefix(list(names))  # noqa: RUF071 (these are not paths)
    return prefix[: prefix.rfind("_") + 1]


def label_for(domain: str) -> str:
    """`electronic_monitoring` reads "Electronic monitoring"; capitals that are there stay."""
    words = re.sub(r"[_\s]+|(?<=[a-z])-(?=[a-z])", " ", domain).strip()
    return words.capitalize() if words.islower() else words


def default_labels(domains: Collection[str]) -> dict[str, str]:
    """A label for each domain, without a prefix like `w_` or `mart_` if all of them have it."""
    prefix = shared_prefix(domains) if len(domains) > 1 else ""
    word = prefix.rstrip("_").lower()
    is_decoration = len(word) == 1 or word.removesuffix("s") in MART_AFFIXES
    if not (is_decoration and all(name[len(prefix) :][:1].isalpha() for name in domains)):
        prefix = ""
    return {name: label_for(name.removeprefix(prefix)) for name in domains}


def stem_of(key: str) -> str:
    """A folded name without its separators or plural."""
    return re.sub("s$", "", re.sub("ies$", "y", key.replace("_", "")))


def root_of(key: str) -> str:
    """The stem, and if that is long, without an ending such as that of `environmental`."""
    stem = stem_of(key)
    return re.sub("(al|ial|ing)$", "", stem) if len(stem) >= 8 else stem


def near_duplicates(names: list[str]) -> list[tuple[str, str]]:
    """Pairs that differ by case, separators, a plural or, if long, by an ending or one letter."""
    sharing = defaultdict(set)
    for name, key in zip(names, folded(names), strict=True):
        stem = stem_of(key)
        sharing[stem].add(name)
        # Such names meet once letters are dropped, so no pair has to be compared.
        for position in range(1, len(stem) if 6 <= len(stem) <= 60 else 0):
            if stem[position].isalpha():
                sharing[stem[:position] + stem[position + 1 :]].add(name)
        sharing[root_of(key)].add(name)
    return sorted({pair for alike in sharing.values() for pair in combinations(sorted(alike), 2)})


def commonest(names: pl.Series) -> list[str]:
    """The distinct names, from the most used down, and then by the alphabet."""
    counted = names.drop_nulls().rename("name").value_counts()
    return counted.sort("count", "name", descending=[True, False])["name"].to_list()


def listed(names: Iterable[str], most: int = 4) -> str:
    """The first few names, for a sentence."""
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
