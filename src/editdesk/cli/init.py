"""`editdesk init`."""

import re
import secrets
import shlex
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

import tomlkit

from editdesk.cli.shared.output import show
from editdesk.errors import UsageError
from editdesk.policy.phases import PHASES

SKILLS = ("article-gate", "templating-gate")


def init(folder: Path = Path(), /) -> None:
    """Write a starter project with no repository. It overwrites nothing.

    Args:
        folder: Where to write it. Default: here.
    """
    if (folder / "sites.toml").exists():
        raise UsageError(f"{folder}/sites.toml exists already, and was left as it is. Name another folder.")
    texts = {"prompts/myblog.md": packaged("myblog.md"), **starter_files(folder)}
    texts["sites.toml"] += packaged("myblog.toml")
    write_new(folder, texts)
    enter = "" if folder.resolve() == Path.cwd() else f"  cd {shlex.quote(str(folder))}\n"
    show(f"\nNext:\n{enter}  export ANTHROPIC_API_KEY=...\n  editdesk setup\n  editdesk run myblog")
    show("\nFor a blog that exists: editdesk add NAME --repo URL")


def starter_files(folder: Path) -> dict[str, str]:
    """A project with no site yet."""
    # The name is how `setup` finds the agent again, so two projects in one workspace must differ in it.
    stem = re.sub(r"[^A-Za-z0-9]+", "-", folder.resolve().name).strip("-")[:40] or "editdesk"
    document = tomlkit.parse(packaged("starter.toml"))
    document["base"]["name"] = f"{stem}-{secrets.token_hex(2)}"
    prompts = {f"prompts/{phase.prompt}": phase.template for phase in PHASES}
    return skill_files() | prompts | {".gitignore": ".editdesk/\n", "sites.toml": document.as_string()}


def packaged(name: str) -> str:
    return (files("editdesk.cli") / "templates" / name).read_text("utf-8")


def skill_files() -> dict[str, str]:
    skills = files("editdesk") / "skills"
    return {f"skills/{name}/SKILL.md": (skills / name / "SKILL.md").read_text("utf-8") for name in SKILLS}


def write_new(folder: Path, texts: dict[str, str], say: Callable[[str, str], None] = show) -> None:
    for name, text in texts.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
            say(f"wrote  {path}", "")
        except FileExistsError:
            say(f"kept   {path}", "yellow")
