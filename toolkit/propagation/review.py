"""What a person works from: the proposals to decide on, and the counts for each table."""

import numpy as np
import polars as pl

from toolkit.lineage import COLUMN
from toolkit.propagation.safety import LIMIT_REASONS, NO_DOUBT, REASONS, Reason
from toolkit.propagation.simulation import Simulation

_BEYOND_THE_LIMITS = "safe, but beyond the limits"


def review_frame(simulation: Simulation) -> pl.DataFrame:
    """See `Reach.review`."""
    network, inheritance = simulation.network, simulation.inheritance
    nodes = np.flatnonzero(simulation.for_review)
    origin, doubt = inheritance.proposals.origin[nodes], inheritance.proposals.doubt[nodes]
    reasons = REASONS["reason"].clone().scatter(NO_DOUBT.value, _BEYOND_THE_LIMITS)
    proposals = network.columns_of(nodes).with_columns(
        description=network.nodes["description"].gather(origin),
        reason=reasons.gather(doubt),
        **network.columns_of(origin, "origin_").to_dict(),
        sql=network.nodes["sql"].gather(nodes),
        name=network.names.labels(nodes),
        node=nodes,
        text=network.text[origin],
        doubt=doubt,
        final=~np.isin(network["table_id"][nodes], network.table_edges["parent"].to_numpy()),
    )
    group = ("text", "doubt")
    # People read the final tables. After that, the likelier a text is to be true and the more
    # columns one decision settles, the more a minute on it is worth.
    order = {
        "group_is_final": True,
        "doubt": False,
        "group_size": True,
        "text": False,
        "final": True,
        "node": False,
    }
    return (
        proposals.with_columns(
            group_size=pl.len().over(group), group_is_final=pl.col("final").any().over(group)
        )
        .sort(list(order), descending=list(order.values()))
        .select(
            *COLUMN,
            "description",
            "reason",
            "origin_dataset",
            "origin_column",
            "sql",
            "name",
            (pl.struct(group).rle_id() + 1).alias("group"),
            "group_size",
            "final",
        )
    )


def table_frame(simulation: Simulation) -> pl.DataFrame:
    """See `Reach.tables`."""
    network, outcome = simulation.network, pl.col("outcome")
    columns = pl.DataFrame(
        {
            "table_id": network["table_id"],
            "outcome": simulation.outcomes,
            "for_review": simulation.for_review,
        }
    ).filter(network.is_column_home)
    is_limited = outcome.is_in([reason.value for reason in LIMIT_REASONS])
    counts = columns.group_by("table_id").agg(
        columns=pl.len(),
        described=(outcome == Reason.DESCRIBED.value).sum(),
        filled=(outcome == Reason.FILLED.value).sum(),
        for_review=pl.col("for_review").sum(),
        unreached=(outcome > Reason.DESCRIBED.value).sum(),
        beyond_limit=is_limited.sum(),
        limit=outcome.filter(is_limited).min(),
    )
    numbers = pl.exclude("dataset", "name", "table_id", "limit")
    empty = pl.col("columns") - pl.col("described") - pl.col("filled")
    own_nodes = np.flatnonzero(~network.is_column & (network["dataset_id"] == network["table_id"]))
    return (
        network.nodes.select("dataset", "table_id")[own_nodes]
        .with_columns(network.names.labels(own_nodes))
        .join(counts, on="table_id", how="left", maintain_order="left")
        .with_columns(numbers.fill_null(0).cast(pl.Int64))
        .select(
            "dataset",
            "name",
            "columns",
            "described",
            "filled",
            "for_review",
            no_proposal=empty - pl.col("for_review"),
            withheld=empty - pl.col("unreached"),
            unreached="unreached",
            beyond_limit="beyond_limit",
            limit=pl.lit(REASONS["reason"]).gather("limit"),
        )
    )
