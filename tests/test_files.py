import os
import subprocess
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolkit import ToolkitError
from toolkit.choice_files import read_choice, save_choice
from toolkit.files import read_text, read_yaml, write_file

ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60)
)


@dataclass
class Names:
    names: list[str]


@given(st.lists(st.text() | st.sampled_from(["no", "null", "1e3", "=A1", "<script>", "a: b"])))
def test_any_text_survives_a_saved_choice(names):
    save_choice("choice.yml", "names", 1, Names(names))
    assert read_choice("choice.yml", "names", {1: Names}).names == names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("names: []", "not a saved names file"),
        ("{format: toolkit/names, version: 2, names: []}", "format version 2.*Upgrade"),
        ("{format: toolkit/names, version: 1, names: 3}", r"\$\.names"),
        ("names: []\nnames: [a]", "line 2: the key 'names' appears twice"),
        ("\n \n", "is empty"),
        ("a: &a [*a]", "past the limit"),
    ],
)
def test_a_bad_choice_is_explained(text, message):
    Path("choice.yml").write_text(text)
    with pytest.raises(ToolkitError, match=f"choice.yml.*{message}"):
        read_choice("choice.yml", "names", {1: Names})


def test_saving_keeps_comments_and_leaves_an_equal_file_untouched():
    typed = "# Ours\nformat: toolkit/names\nversion: 1\nowner: ann  # For now\nnames:\n- a  # Jo\n"
    path = Path("choice.yml")
    path.write_text(typed)
    inode = path.stat().st_ino
    save_choice(path, "names", 1, {"names": ["a"], "owner": "ann"})
    assert (path.read_text(), path.stat().st_ino) == (typed, inode)
    save_choice(path, "names", 1, {"names": ["a", "no"], "owner": "ann"})
    assert path.read_text() == typed + "- 'no'\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{format: toolkit/names, version: 1, projects: [bank]}", "choice for bank, not for shop"),
        ("{format: toolkit/names, version: 2}", "Upgrade"),
        ("{format: toolkit/domains, version: 1}", "not a saved names file"),
        ("format: toolkit/names\nnames: [half typed", "as YAML"),
    ],
)
def test_saving_never_replaces_what_is_not_this_choice(text, message):
    Path("choice.yml").write_text(text)
    with pytest.raises(ToolkitError, match=message):
        save_choice("choice.yml", "names", 1, {"projects": ["shop"]})
    assert Path("choice.yml").read_text() == text


@given(st.text(st.characters(categories=["L", "N"]), min_size=1, max_size=4))
def test_valid_utf_8_is_never_read_as_anything_else(word):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        Path("a.csv").write_bytes(f"domain,label\nhousing,{word}\n".encode(encoding))
        assert read_text("a.csv", "file") == f"domain,label\nhousing,{word}\n"


def test_ordinary_aliases_and_merges_work():
    Path("a.yml").write_text("base: &base {x: 1, y: 2}\nmine: {<<: *base, y: 3}")
    assert read_yaml("a.yml", "file")["mine"] == {"x": 1, "y": 3}


def test_a_failed_write_leaves_the_old_file(monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    write_file("kept.txt", "old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(ToolkitError, match="No space left"):
        write_file("kept.txt", "new")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("kept.txt", "old")]


def sparse(name):
    with Path(name).open("wb") as stream:
        stream.truncate(20 * 2**30)


def gzip_bomb(name):
    packer = zlib.compressobj(wbits=31)
    Path(name).write_bytes((packer.compress(b" " * 2**24) + packer.flush()) * 1280)


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("recipe.yml", sparse),
        ("recipe.yml", lambda name: Path(name).write_text(ALIAS_BOMB)),
        ("recipe.yml", lambda name: Path(name).write_text("- " * 100 + "x\n" + "#" * 5_000_000)),
        ("manifest.json", sparse),
        ("manifest.json.gz", gzip_bomb),
    ],
    ids=["20 GB recipe", "alias bomb", "deep recipe", "20 GB manifest", "20 GB when unpacked"],
)
def test_input_past_a_limit_is_refused_under_a_memory_and_time_cap(name, write):
    write(name)
    script = f"""
import resource, toolkit as tk
load = tk.load_dbt
used = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (used + 200 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
try:
    load({"recipe=" if name == "recipe.yml" else ""}{name!r})
except tk.ToolkitError as error:
    print(error)
"""
    capped = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "the limit of" in capped.stdout, capped.stderr
