import pytest

import toolkit as tk


@pytest.fixture
def cat():
    """A sandbox that holds the tables a, b and c."""
    from tests.datahub.catalogue import Catalogue

    with tk.sandbox() as hub:
        yield Catalogue(hub)
