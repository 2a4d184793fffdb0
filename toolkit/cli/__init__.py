"""The `toolkit` command. Each module imports the heavy parts only when its command runs."""

import traceback

import click

from toolkit.cli.check import check
from toolkit.cli.init import init
from toolkit.cli.publish import apply, plan
from toolkit.cli.receipts import receipts, undo
from toolkit.cli.run import run
from toolkit.cli.write_dbt import write_dbt
from toolkit.errors import ToolkitError

# What shells report for Ctrl-C.
_INTERRUPTED = 130


class _Failure(click.ClickException):
    # Exit code 1 is for findings, such as drift. Click's own usage errors exit with 2 as well.
    exit_code = 2


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except ToolkitError as error:
            raise _Failure(str(error)) from None
        except KeyboardInterrupt as stop:
            # An interrupted write says where its receipt is, and how to go on.
            click.echo(str(stop) or "Interrupted.", err=True)
            raise SystemExit(_INTERRUPTED) from None
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception:
            # Python would exit with 1, which a scheduler reads as a finding.
            raise _Failure(f"The toolkit failed unexpectedly.\n{traceback.format_exc()}") from None


@click.group(cls=_Commands, commands=[init, run, check, plan, apply, receipts, undo, write_dbt])
@click.version_option(package_name="datahub-curation-toolkit")
def main() -> None:
    """Curate a DataHub catalogue: domains, column documentation and freshness."""
