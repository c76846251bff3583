"""The site's own check, such as textlint or its build."""

import os
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from editdesk.blog.article import Article
from editdesk.blog.layout import Layout
from editdesk.errors import UsageError
from editdesk.gate.rule import Finding, Rule, Severity
from editdesk.git.checkout import check_out
from editdesk.git.clone import Clone
from editdesk.git.programs import run_program
from editdesk.policy.config import Site
from editdesk.redaction import one_line

# A list of what may pass, since no list of what is secret could be complete.
_PASSED_ON = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "NODE_PATH")
_TIMEOUT = "did not finish within"


RULE = Rule("command", lambda blog: (), None, is_local=False)


async def run_command(
    site: Site, project: Path, articles: Sequence[Article], stopped: Collection[Article], clone: Clone | None
) -> str | None:
    """Runs in a throwaway copy of the repository, with `articles` in their places. None means success."""
    with tempfile.TemporaryDirectory(prefix="editdesk-") as temporary:
        home = Path(temporary, "home")
        tree = Path(temporary, "site").resolve()
        home.mkdir()
        tree.mkdir()
        if clone and clone.tip:
            await check_out(clone, clone.tip, tree)
        for article in stopped:
            if article.published:
                (tree / _path(article, site, tree)).unlink(missing_ok=True)
        paths = [_put(article, site, tree) for article in articles]
        arguments = []
        for argument in site.gate.command:
            arguments += paths if argument == "{files}" else [argument.replace("{project}", str(project))]
        environment = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        environment["HOME"] = str(home)
        try:
            result = await run_program(arguments, tree, environment, seconds=site.gate.command_timeout)
        except TimeoutError:
            return f"`{arguments[0]}` {_TIMEOUT} {site.gate.command_timeout:g} s."
        except OSError as error:
            # Not a finding: no revision that the agent is paid for could repair it.
            cause = f"`{arguments[0]}` cannot be run: {error.strerror}"
            raise UsageError(f"gate.command: {cause}. Check its path.") from error
    output = (result.stdout + result.stderr)[-3000:].decode(errors="replace")
    return f"`{arguments[0]}` exited with status {result.returncode}: {output}" if result.returncode else None


def failure(message: str, severity: Severity, file: str) -> Finding:
    return Finding(1, one_line(message, 3100), "", severity, rule=RULE.name, file=file)


def is_timeout(complaint: str) -> bool:
    """Such a command has judged nothing."""
    return complaint.partition("` ")[2].startswith(_TIMEOUT)


def _path(article: Article, site: Site, tree: Path) -> str:
    layout = Layout(site.path, site.languages)
    relative = layout.path(article.place) if article.place else Path(article.file).name
    if article.published and layout.place(article.file):
        relative = article.file  # Its name may write a date in a way that the pattern would not.
    if not (tree / relative).resolve().is_relative_to(tree):
        raise UsageError(f"{relative} leads out of the repository through a symbolic link. Remove the link.")
    return relative


def _put(article: Article, site: Site, tree: Path) -> str:
    relative = _path(article, site, tree)
    target = tree / relative
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(article.text, encoding="utf-8")
    # The prefix keeps a name from being read as an option.
    return f"./{relative}"
