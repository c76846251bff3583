"""`editdesk setup`."""

import time

from filelock import AsyncFileLock

from editdesk.agents.service import connect
from editdesk.agents.setup.resources import Setup
from editdesk.cli.shared.output import coloured, results, show
from editdesk.files import state_folder
from editdesk.policy.config_file import load_config
from editdesk.policy.lockfile import lockfile_path, read_lockfile


async def setup(*, dry_run: bool = False, overwrite: bool = False) -> None:
    """Create or update the base agent, the environment and the skills.

    Args:
        dry_run: Show the difference and change nothing.
        overwrite: Replace changes that somebody else made to the agent.
    """
    config = load_config()
    folder = state_folder(config.folder)
    unfinished = folder / "setup.unfinished"
    async with connect(config) as service, AsyncFileLock(folder / "setup.lock"):
        # What a recent call created may not be listed yet, and would be created again.
        finished = folder / "setup.finished"
        is_recent = finished.exists() and time.time() - finished.stat().st_mtime < service.listing_lag
        interrupted = unfinished.exists() or is_recent
        work = Setup(service, config, read_lockfile(config), overwrite=overwrite, interrupted=interrupted)
        steps = await work.steps()
        for step in steps:
            show(f"{step.action:<7} {step.subject}", "dim" if step.action == "keep" else "bold")
            for difference in step.differences:
                results.print(" " * 7, coloured([difference]))
        changes = sum(step.action != "keep" for step in steps)
        if dry_run:
            return show("Nothing was changed (--dry-run).")
        unfinished.touch()
        for step in steps:
            await work.apply(step)
        unfinished.replace(finished).touch()
    return show(f"Done. The ids are in {lockfile_path(config).name}." if changes else "Nothing to change.")
