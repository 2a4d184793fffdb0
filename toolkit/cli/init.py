"""`toolkit init`: write the notebooks, and the settings that point them at a project."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from toolkit.cli import options
from toolkit.errors import ToolkitError
from toolkit.files import as_path, open_binary, write_file

if TYPE_CHECKING:
    from toolkit.workspace import Workspace

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the notebooks and the samples inside the package; a checkout, beside it.
_STARTER = _PACKAGE / "starter" if (_PACKAGE / "starter").is_dir() else _PACKAGE.parent
_NOTEBOOKS = "notebooks/*.ipynb"


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@options.dbt
@options.recipe
@options.warehouse
@click.option("--use-profile", is_flag=True, help="Reach the warehouse through dbt's profiles.yml.")
@click.option("--target", metavar="NAME", help="The profile's target. [default: its own]")
@click.option("--profiles-dir", metavar="FOLDER", help="The folder with profiles.yml.")
def init(
    folder: Path,
    dbt: tuple[str, ...],
    recipe: str | None,
    warehouse: str | None,
    use_profile: bool,
    target: str | None,
    profiles_dir: str | None,
) -> None:
    """Write the notebooks and toolkit.yml into FOLDER. Files that are there already stay.

    With no option, they run on the samples, which are written too. An option given for a folder
    that has a toolkit.yml changes that setting and keeps the rest.
    """
    from toolkit.workspace import DbtProfile

    if use_profile and warehouse:
        raise click.UsageError("Give --warehouse or --use-profile, not both.")
    if (target or profiles_dir) and not use_profile:
        raise click.UsageError("--target and --profiles-dir go with --use-profile.")
    given: dict[str, Any] = {}
    if dbt:
        paths = [_as_setting(path, folder) for path in dbt]
        given["dbt"] = paths if len(paths) > 1 else paths[0]
    if recipe:
        given["recipe"] = _as_setting(recipe, folder)
    if warehouse:
        given["warehouse"] = _as_setting(warehouse, folder)
    if use_profile:
        profiles = profiles_dir and _as_setting(profiles_dir, folder)
        given["warehouse"] = DbtProfile("dbt profile", target, profiles)

    if given:
        _write_settings(folder.absolute(), given)
        for notebook in sorted(_STARTER.glob(_NOTEBOOKS)):
            _write_new(folder, notebook, _without_outputs(notebook))
    else:
        _write_samples(folder)
    click.echo(f"The notebooks and {'toolkit.yml' if given else 'samples'} are in {folder}.")
    click.echo("There, run `jupyter lab notebooks`, or `toolkit run` for HTML reports.")


def _write_samples(folder: Path) -> None:
    for pattern in (_NOTEBOOKS, "toolkit.yml", "data/samples/**/*"):
        for source in sorted(_STARTER.glob(pattern)):
            if source.is_file() and source.suffix != ".pyc":
                _write_new(folder, source, source.read_bytes())


def _as_setting(location: str, folder: Path) -> str:
    """A relative path is rewritten to start from `folder`, so that both can move together."""
    if "://" in location or location.startswith(("${", "~")) or Path(location).is_absolute():
        return location
    return Path(os.path.relpath(Path(location).resolve(), folder.resolve())).as_posix()


def _write_settings(folder: Path, given: dict[str, Any]) -> None:
    from toolkit.workspace import SETTINGS_FILE, Settings, Workspace, without_secrets

    variables: list[str] = []
    if isinstance(given.get("warehouse"), str):
        given["warehouse"], variables = without_secrets(given["warehouse"])
    path = folder / SETTINGS_FILE
    # Whatever the file still says of the samples has no place beside someone's own inputs.
    samples = Settings.load(_STARTER / SETTINGS_FILE)
    settings = Settings.load(path).without(samples) if path.is_file() else Settings.empty(folder)
    settings = settings.edited(**given)

    # A slip in a path is better found now than in the first notebook.
    if "${" not in f"{settings.dbt} {settings.recipe}":
        click.echo(Workspace(settings).project or "There is no dbt project, only a warehouse.")
    _check_warehouse(Workspace(settings))
    if _is_as_shipped(path, _STARTER / SETTINGS_FILE):
        # Saving would keep its comments, which speak of the samples.
        path.unlink()
    settings.save()
    for variable in variables:
        click.echo(f"{SETTINGS_FILE} holds no secret: set {variable} before you use the warehouse.")


def _check_warehouse(workspace: "Workspace") -> None:
    """Check what can be checked without a login."""
    named = workspace.settings.warehouse
    if not isinstance(named, str):
        if named and not workspace.project:
            raise ToolkitError("--use-profile needs the dbt project. Give --dbt too.")
    elif "://" not in named and "${" not in named and not as_path(workspace.warehouse).is_dir():
        open_binary(workspace.warehouse, "warehouse").close()


def _without_outputs(notebook: Path) -> bytes:
    """The shipped outputs are the samples', which have no place in someone's own project."""
    content = json.loads(notebook.read_bytes())
    for cell in content["cells"]:
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
    return (json.dumps(content, indent=1, ensure_ascii=False) + "\n").encode()


def _is_as_shipped(path: Path, source: Path) -> bool:
    """Whether a file is an unedited copy of one of ours, and not that file itself."""
    return path.is_file() and not path.samefile(source) and path.read_bytes() == source.read_bytes()


def _write_new(folder: Path, source: Path, content: bytes) -> None:
    target = folder / source.relative_to(_STARTER)
    if not target.exists() or _is_as_shipped(target, source):
        write_file(target, content)
    elif target.read_bytes() != content:
        click.echo(f"Kept your {target}")
