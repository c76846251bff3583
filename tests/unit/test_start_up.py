import subprocess
import sys

import pytest

from tests.support.own_server import unpack_first_project
from tests.support.policy import MINIMAL
from tests.support.toml import to_toml

LOADED = """
import sys
from editdesk.cli.main import run_command
status = run_command(sys.argv[1:])
print(status, *(name for name in ("anthropic", "prefect") if name in sys.modules))
"""


@pytest.mark.parametrize(
    ("command", "last_line"), [("--help", "0"), ("check blog", "0"), ("plan", "0 anthropic")]
)
def test_a_command_loads_only_the_libraries_that_it_needs(folder, command, last_line):
    (folder / "sites.toml").write_text(to_toml(MINIMAL))

    done = subprocess.run(
        [sys.executable, "-c", LOADED, *command.split()], capture_output=True, text=True, check=True
    )

    assert done.stdout.splitlines()[-1] == last_line


@pytest.mark.parametrize("command", ["report", "status"])
def test_records_are_read_without_prefect_the_sdk_or_a_server(folder, command):
    unpack_first_project(folder)

    done = subprocess.run([sys.executable, "-c", LOADED, command], capture_output=True, text=True, check=True)

    assert ("tea" in done.stdout, done.stdout.splitlines()[-1]) == (True, "0")
    assert not (folder / ".editdesk/prefect/server.log").exists()
