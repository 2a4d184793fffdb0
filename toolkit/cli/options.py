"""Options that several commands share. Each overrides the setting of that name in toolkit.yml."""

from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from toolkit.workspace import Workspace

dbt = click.option(
    "--dbt",
    multiple=True,
    metavar="PATH",
    help="A dbt target folder, manifest or s3:// URL. Repeat it for several projects.",
)
recipe = click.option(
    "--recipe", metavar="FILE", help="The DataHub recipe to take paths and URN options from."
)
choices = click.option(
    "--choices", metavar="FOLDER", help="Where the notebooks saved their choices."
)
warehouse = click.option(
    "--warehouse",
    metavar="PATH_OR_URL",
    help="The database to measure freshness in. TOOLKIT_WAREHOUSE can name it too.",
)
now = click.option("--now", metavar="TIME", help="Measure freshness as at this ISO 8601 time.")
server = click.option(
    "--server",
    metavar="URL",
    envvar="TOOLKIT_DATAHUB_URL",
    show_envvar=True,
    help="DataHub's metadata service. The token comes from TOOLKIT_DATAHUB_TOKEN.",
)


def workspace(**flags: Any) -> "Workspace":
    """The workspace of the nearest toolkit.yml, overridden by the flags that were given."""
    from toolkit.workspace import open_workspace

    given = {name: value for name, value in flags.items() if value not in (None, ())}
    if "recipe" in given:
        # A recipe names its own manifest, unless --dbt names one too.
        given.setdefault("dbt", None)
    return open_workspace(**given)
