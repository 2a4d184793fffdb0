from pathlib import PurePosixPath

import pytest

from toolkit.writeback.placement import Example, Habits


@pytest.mark.parametrize(
    ("habit", "expected"),
    [
        ({}, "marts/sales/schema.yml"),
        ({"marts/sales/a": "marts/sales/a.yml"}, "marts/sales/new.yml"),
        ({"marts/hr/a": "marts/hr/docs/_a.yaml"}, "marts/sales/docs/_new.yaml"),
        ({"marts/hr/a": "marts/hr/_hr__models.yml"}, "marts/sales/_sales__models.yml"),
        ({"marts/hr/hr": "marts/hr/hr.yml"}, "marts/sales/sales.yml"),
        ({"marts/hr/a": "marts/hr/schema.yml"}, "marts/sales/schema.yml"),
        ({"staging/crm/a": "staging/_staging.yml"}, "marts/_marts.yml"),
        ({"staging/a": "models.yml"}, "models.yml"),
        ({"staging/a": "docs/a.yml"}, "docs/new.yml"),
        ({"staging/a": "staging/a.yml", "marts/b": "marts/all.yml"}, "marts/sales/all.yml"),
        (
            {f"marts/sales/{name}": "marts/sales/all.yml" for name in "ab"}
            | {"marts/sales/c": "marts/sales/c.yml"},
            "marts/sales/all.yml",
        ),
    ],
)
def test_an_undeclared_model_goes_where_its_neighbours_are(habit, expected):
    top = PurePosixPath("models")
    examples = [
        Example(model.rpartition("/")[2], top / f"{model}.sql", top / file)
        for model, file in habit.items()
    ]
    assert Habits(examples).place("new", top / "marts/sales/new.sql")[0] == top / expected
