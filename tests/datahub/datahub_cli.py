"""DataHub's command line, without the version check that it has no switch for."""

import os
import subprocess
import sys

PROGRAM = """
from datahub.upgrade import upgrade
upgrade.retrieve_version_stats = lambda *args, **options: None
from datahub.entrypoints import main
main()
"""


def datahub(hub, *arguments, cwd=None):
    login = {
        f"{prefix}_{name}": value
        for prefix in ("DATAHUB_GMS", "TOOLKIT_DATAHUB")
        for name, value in (("URL", hub.url), ("TOKEN", hub.token))
    }
    command = [sys.executable, "-c", PROGRAM, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | login, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout
