"""`editdesk add`."""

import os
import re
import shlex
import tempfile
import textwrap
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import tomlkit
from cyclopts import Parameter
from filelock import FileLock

from editdesk.blog.survey.settings import Setting, Survey, survey
from editdesk.cli.init import starter_files, write_new
from editdesk.cli.shared.output import show, tell, warn
from editdesk.delivery.readiness import delivery_obstacles
from editdesk.errors import GitError, UsageError
from editdesk.files import read_text, state_folder
from editdesk.git.clone import Clone
from editdesk.policy.config import Site
from editdesk.policy.config_file import CONFIG_VARIABLE, config_path, load_config, parse_config
from editdesk.redaction import one_line

_WIDTH = 110
_LEAST_PROJECT = "[base]\n[allow]\ntools = []\n"
"""Stands in for the starter project, which is not written until the site is known to be good."""


async def add(
    site: str, /, *, repo: Annotated[str, Parameter(allow_leading_hyphen=True)], dry_run: bool = False
) -> None:
    """Study a blog's repository and append its table to sites.toml. Needs no key.

    Args:
        site: A name for the site.
        repo: The repository's git URL, or its path on this machine.
        dry_run: Print the table and change nothing.
    """
    path = config_path()
    is_new_project = not path.exists()
    if is_new_project and os.environ.get(CONFIG_VARIABLE):
        load_config()  # A name that was typed and leads nowhere is more likely a slip than a new project.
    text = _LEAST_PROJECT if is_new_project else read_text(path)
    repo = _seen_from(path.parent, repo)
    publish = Setting("publish", "draft", "articles wait for `editdesk review approve`")
    given = [Setting("repo", repo, ""), publish]
    so_far = _checked(text, _table(site, Survey(given)), path, site)

    tell(f"Reading {one_line(repo)}")
    with tempfile.TemporaryDirectory(prefix="editdesk-") as temporary:
        # The clone is kept for the first run, unless the folder must stay as it is.
        cache = Path(temporary) if dry_run or is_new_project else path.parent
        clone = Clone(cache, site, str(so_far.repo), None)
        try:
            await clone.fetch()
        except GitError as error:
            raise UsageError(str(error).replace("Check `repo`", "Check --repo")) from error
        found = await survey(clone, so_far.timezone)
        table = _table(site, Survey([*given, *found.settings], found.unknowns))
        obstacles = await delivery_obstacles(_checked(text, table, path, site), clone)

    if not dry_run:
        write_new(path.parent, starter_files(path.parent) if is_new_project else {}, say=tell)
        _append(path, table, site)
    show(table.rstrip("\n"))
    warn(*found.unknowns)
    for obstacle in obstacles:
        warn(f"`editdesk review approve` cannot push as things stand. {obstacle}")
    if dry_run:
        return tell(f"This was a dry run, so {path} is unchanged.")
    tell(f"\nAdded [sites.{site}] to {path}. Next:")
    for step in ["export ANTHROPIC_API_KEY=...", "editdesk setup"] * is_new_project:
        tell(f"  {step}")
    return tell(f"  editdesk run {shlex.quote(site)}")


def _seen_from(project: Path, repo: str) -> str:
    """A path is typed from here, and is read from the folder of sites.toml."""
    repo = repo.strip()
    is_elsewhere = not re.match(r"[^/]+:|[-/~]|$", repo) and Path.cwd() != project
    return str(Path(repo).resolve()) if is_elsewhere else repo


def _checked(text: str, table: str, path: Path, site: str) -> Site:
    """The new site as a run would load it. The file is never left in a state that does not load."""
    try:
        sites = tomllib.loads(text).get("sites")
    except (ValueError, RecursionError):
        return parse_config(text, path).site(site)  # This says what is wrong with the file.
    if taken := [name for name in (sites if isinstance(sites, dict) else ()) if name.lower() == site.lower()]:
        fix = "Choose another name, or remove that table."
        raise UsageError(f"{path} has a site {taken[0]!r} already. {fix}")
    try:
        tomllib.loads(f"{text}\n{table}")
    except tomllib.TOMLDecodeError as error:
        fix = "Give each site its own [sites.NAME]."
        raise UsageError(f"{path}: no table can be added to `sites` as it is written. {fix}") from error
    return parse_config(f"{text}\n{table}", path).site(site)


def _append(path: Path, table: str, site: str) -> None:
    """Appends, so that every earlier byte, the file's mode and any link to it stay as they are."""
    with FileLock(state_folder(path.parent) / "add.lock"):
        _checked(read_text(path), table, path, site)  # It may have changed while the repository was read.
        content = path.read_bytes()
        gap = "\n" if content.endswith(b"\n") else "\n\n"
        with path.open("a", encoding="utf-8", newline="\r\n" if b"\r\n" in content else "\n") as file:
            file.write(gap + table)


def _table(site: str, found: Survey) -> str:
    table = tomlkit.table()
    for unknown in found.unknowns:
        for line in textwrap.wrap(one_line(unknown, 500), _WIDTH - 2):
            table.add(tomlkit.comment(line))
    for setting in sorted(found.settings, key=lambda setting: len(setting.tables)):
        parent = table
        for name in setting.tables:
            parent = parent.setdefault(name, tomlkit.table())
        item = _item(setting.value)
        parent.add(setting.key, item.comment(one_line(setting.evidence, 160)) if setting.evidence else item)
    sites = tomlkit.table(is_super_table=True)
    sites.add(site, table)
    return tomlkit.dumps({"sites": sites})


def _item(value: Any) -> Any:
    """On one line, so that its evidence can follow it. TOML has no null, so one is left out."""
    if isinstance(value, dict):
        inline = tomlkit.inline_table()
        inline.update({key: _item(item) for key, item in value.items() if item is not None})
        return inline
    if isinstance(value, Sequence) and not isinstance(value, str):
        array = tomlkit.array()
        array.extend(_item(item) for item in value if item is not None)
        return array
    return tomlkit.item(value.replace("\x1b", "") if isinstance(value, str) else value)
