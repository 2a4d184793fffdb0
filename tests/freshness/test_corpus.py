"""Public tables, against their labels."""

import csv

import toolkit as tk


def test_every_table_gets_its_labelled_column(corpus):
    with (corpus / "tables/labels.tsv").open(encoding="utf-8") as stream:
        labels = list(csv.DictReader(stream, delimiter="\t"))
    wrong = {}
    for label in labels:
        zone = label["tz"].replace("unknown", "UTC")
        found = tk.detect_freshness(
            corpus / "tables" / label["file"], now=label["now"], timezone=zone
        )
        late = found.status in ("warn", "stale")
        if late or (found.column or "none") not in label["freshness_columns"].split("|"):
            wrong[label["file"]] = (found.column, found.status)
    assert labels and not wrong
