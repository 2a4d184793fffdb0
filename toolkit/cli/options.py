"""Options that several commands share."""

import click

dbt = click.option(
    "--dbt",
    multiple=True,
    metavar="PATH",
    help="A dbt target folder, manifest or s3:// URL. Repeat it for several projects.",
)
recipe = click.option(
    "--recipe", metavar="FILE", help="The DataHub recipe to take paths and URN options from."
)
server = click.option(
    "--server",
    metavar="URL",
    envvar="TOOLKIT_DATAHUB_URL",
    show_envvar=True,
    help="DataHub's metadata service. The token comes from TOOLKIT_DATAHUB_TOKEN.",
)
