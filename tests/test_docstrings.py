"""The examples in the package's docstrings run, from a folder that holds the samples."""

import doctest
import importlib
import shutil
from pathlib import Path

import pytest

import toolkit

ROOT = Path(__file__).parent.parent
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted(ROOT.glob("toolkit/**/*.py"))
    if ">>> " in path.read_text()
]


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_examples(name, samples):
    shutil.copytree(samples, "data/samples")
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    module = importlib.import_module(name)
    outcome = doctest.testmod(module, extraglobs={"tk": toolkit}, optionflags=flags)
    assert outcome.attempted and not outcome.failed
