"""Publishing from a notebook: a rehearsal in the sandbox, or a real run if all says so."""

import os
import tempfile
from pathlib import Path
from typing import Protocol

from toolkit.datahub import Hub, PastRuns, Plan, Receipt, connect
from toolkit.datahub.sandbox import sandbox
from toolkit.dbt import Project
from toolkit.display import Notice
from toolkit.errors import ToolkitError, check_known
from toolkit.workspace.choices import DOMAINS_FILE, FRESHNESS_FILE, PROPAGATION_FILE, Choice


class Inputs(Protocol):
    """What publishing needs of a workspace."""

    @property
    def project(self) -> Project | None: ...
    @property
    def choices(self) -> Path: ...
    @property
    def receipts(self) -> Path: ...
    def load_choices(self, *, defaults: bool = False) -> list[Choice]: ...


class Publisher:
    """Plans the saved choices against the server in TOOLKIT_DATAHUB_URL, or else a sandbox."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._server = _named_server()
        self.is_rehearsal = not self._server
        self.hub: Hub = connect() if self._server else sandbox(inputs.project)
        # A sandbox ends with its kernel, so its receipts would be of no use afterwards.
        self._scratch = tempfile.TemporaryDirectory()
        self._receipts = inputs.receipts if self._server else Path(self._scratch.name)
        self._results: list[Choice] = []
        self._files_read: dict[str, bytes] | None = None
        self._latest_plan: Plan | None = None

    def results(self) -> list[Choice]:
        """The saved choices, applied to the inputs again if a file has changed.

        In the sandbox, an analysis with no saved choice takes its default. So does a real server's
        plan if no choice is saved at all, but that plan is never written.
        """
        if (files := self._choice_files()) != self._files_read:
            self._results = self._inputs.load_choices(defaults=self.is_rehearsal or not files)
            self._files_read = files
        return self._results

    def plan(self, allow_removals: bool = False) -> Plan:
        """What publishing would change, under the safeguards of `toolkit apply`. It writes nothing.

        Args:
            allow_removals: Keep the removals in the plan, however many they are.
        """
        project = self._inputs.project
        plan = self.hub.plan(*self.results()).require_checks(project)
        plan = plan.require_tables(project) if project else plan
        self._latest_plan = plan if allow_removals else plan.limit_removals()
        return self._latest_plan

    def publish(self, plan: Plan, allowed: bool) -> Receipt | Notice:
        """Apply the plan if, at this moment, everything says that it may be.

        Args:
            plan: The latest result of `plan`.
            allowed: The notebook's PUBLISH. A rehearsal does not need it.

        Returns:
            The receipt, or a notice of why nothing was written.
        """
        if reason := self._reason_not_to_write(plan, allowed):
            return Notice(f"Nothing was written: {reason}")
        return plan.apply(self._receipts)

    def runs(self) -> PastRuns:
        """The past runs on this server, newest first, whichever kernel or command made them."""
        return self.hub.receipts(self._receipts)

    def undo(self, run: str | None) -> Receipt | Notice:
        """Take back a run, named as in `runs`. With None, do nothing."""
        if run is None:
            return Notice("Nothing was undone.")
        paths = dict(self.runs().frame.select("run", "path").iter_rows())
        check_known([run], paths, f"{self.hub.name} has no run")
        self._latest_plan = None
        return Receipt.load(paths[run], self.hub).undo()

    def __repr__(self) -> str:
        if self.is_rehearsal:
            return f"A rehearsal in {self.hub.name}, since TOOLKIT_DATAHUB_URL is not set."
        return f"The server is {self.hub.name}."

    def _reason_not_to_write(self, plan: Plan, allowed: bool) -> str | None:
        if _named_server() != self._server:
            raise ToolkitError(
                "TOOLKIT_DATAHUB_URL has changed since this notebook connected, so nothing was "
                "written. Run it again from the top."
            )
        if plan is not self._latest_plan or self._choice_files() != self._files_read:
            raise ToolkitError(
                "The plan is out of date, so nothing was written. Run the cell that makes it again."
            )
        if self.is_rehearsal:
            return None
        if not self._files_read:
            return "no choice is saved yet. Save one in another notebook."
        if allowed is not True:
            return "PUBLISH is not True."
        if os.environ.get("TOOLKIT_READ_ONLY") == "1":
            return "`toolkit run` writes to a real server only with --publish."
        return None

    def _choice_files(self) -> dict[str, bytes]:
        paths = [self._inputs.choices / n for n in (DOMAINS_FILE, PROPAGATION_FILE, FRESHNESS_FILE)]
        return {path.name: path.read_bytes() for path in paths if path.is_file()}


def _named_server() -> str | None:
    return os.environ.get("TOOLKIT_DATAHUB_URL") or None
