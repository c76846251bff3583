"""`editdesk demo`: the example project on the simulator, in a folder of its own."""

import asyncio
import contextlib
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import tomlkit

from editdesk.cli.init import packaged, skill_files
from editdesk.cli.review import show_claims
from editdesk.cli.run import run_and_watch, show_records
from editdesk.cli.serve import serve_on
from editdesk.cli.shared.output import show, show_diff, tell
from editdesk.deployments.server.connection import lasting_server, server_for
from editdesk.deployments.server.handle import Server
from editdesk.deployments.server.settings import prepare_prefect
from editdesk.drafts.folders import Folders
from editdesk.errors import UsageError
from editdesk.files import write_atomically
from editdesk.git.changes import diff
from editdesk.history.claims import entries
from editdesk.history.record import RunRecord
from editdesk.policy.config import Config
from editdesk.policy.config_file import CONFIG_VARIABLE, load_config
from editdesk.policy.request import Request


def demo(*, ui: bool = False, port: int = 4200) -> int:
    """Run the four example sites on the simulator. Needs no key, and touches no account or project.

    Args:
        ui: Then keep Prefect's UI and a worker up, to review a draft and start runs from the browser.
        port: The UI's port. Default: 4200.
    """
    if not shutil.which("git"):
        raise UsageError("The demo publishes to a git repository, and git is not on PATH. Install git.")
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "PREFECT_", "GIT_"))]:
        del os.environ[name]
    config = _write_project(Path(tempfile.mkdtemp(prefix="editdesk-demo-")))
    warning = "Simulated: a script writes the articles and the costs are made up."
    tell(f"{warning} Folder: {config.folder}", "bold")
    prepare_prefect()
    with contextlib.ExitStack() as stack:
        lasting = stack.enter_context(lasting_server(config.folder, "127.0.0.1", port)) if ui else None
        server = lasting or stack.enter_context(server_for(config.folder))
        from editdesk.cli.setup import setup
        from editdesk.simulator.app import running
        from editdesk.simulator.script import Mishap
        from editdesk.simulator.workspace import Workspace

        workspace = Workspace()
        workspace.conditions.turn_seconds = 0.5
        workspace.script.mishaps.append(Mishap(kind="flawed", phase="edit", site="gemilab"))
        workspace.script.mishaps.append(Mishap(kind="wrong_figure", phase="edit", site="claudelab"))
        url = stack.enter_context(running(workspace))
        os.environ.update(ANTHROPIC_BASE_URL=url, ANTHROPIC_API_KEY="simulated")

        show("\n1. Setup creates the base agent, its environment and two skills.", "bold")
        asyncio.run(setup())
        show("\n2. Four sites research, edit, verify and publish.", "bold")
        show("In gemilab's article, the gate finds a stray **. In claudelab's, verify finds a wrong figure.")
        records = run_and_watch(server, list(config.sites), Request())
        show_records(config, records)
        show("claudelab's figure, as it was corrected and published:")
        claims = next(record.claims for record in records if record.site == "claudelab")
        show_claims(entries(claim for claim in claims if "15" in claim.text))
        show("\n3. A run asks for web_fetch, which is not on the allowlist. No session is created.", "bold")
        widened = run_and_watch(server, ["gemilab"], Request(add_tools=("web_fetch",)))
        show_records(config, widened)

        show("\n4. A stricter rule finds fault with a published article, and `fix` puts it right.", "bold")
        fixed = _forbid_and_fix(server, config)
        if lasting:
            show("\n5. A draft is left for you to review in the UI.", "bold")
            asked = Request(topic="Backups that restore", draft_only=True)
            show_records(config, run_and_watch(server, ["gemilab"], asked))

        show("\nAll of that was simulated. To look around:", "bold")
        show(f"  git -C {shlex.quote(str(config.folder / 'remotes' / 'gemilab.git'))} log --stat")
        show(f"  editdesk report --config {shlex.quote(str(config.path))}\n")
        if lasting:
            workspace.conditions.turn_seconds = 3
            serve_on(lasting, load_config())
    outcomes = [record.outcome for record in [*records, *widened, *fixed]]
    return int(outcomes != ["published"] * len(records) + ["refused", "published"])


def _forbid_and_fix(server: Server, config: Config) -> list[RunRecord]:
    document = tomlkit.parse(config.path.read_text(encoding="utf-8"))
    document["sites"]["gemilab"].setdefault("gate", tomlkit.inline_table())["forbid"] = ["Try it small"]
    write_atomically(config.path, document.as_string())
    records = run_and_watch(server, ["gemilab"], Request(job="fix"))
    show_records(config, records)
    for draft in Folders(config).where(lambda *_: True, ["gemilab"]):
        if changes := draft.changes:
            show_diff(diff(changes.values()))
    return records


def _write_project(folder: Path) -> Config:
    """The example, with a local repository for each site to publish to."""
    document = tomlkit.parse(packaged("example.toml"))
    for name, site in document["sites"].items():
        remote = f"remotes/{name}.git"
        subprocess.run(["git", "init", "--quiet", "--bare", "-b", "main", folder / remote], check=True)
        site.update(repo=remote, publish="push")
    for name, content in {**skill_files(), "sites.toml": document.as_string()}.items():
        write_atomically(folder / name, content)
    os.environ[CONFIG_VARIABLE] = str(folder / "sites.toml")
    return load_config()
