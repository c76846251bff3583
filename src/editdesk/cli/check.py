"""`editdesk check`."""

from collections import Counter
from pathlib import Path

from editdesk.blog.blog import Blog, read_blog
from editdesk.blog.local import Folder, read_file, working_tree
from editdesk.cli.shared.output import show, show_json, show_table, tell, warn
from editdesk.delivery.repository import Repository
from editdesk.drafts.commits import as_delivered
from editdesk.drafts.folders import Folders
from editdesk.errors import GitError, UsageError
from editdesk.gate.judge import errors
from editdesk.gate.library import Library
from editdesk.gate.rule import Finding
from editdesk.gate.rules import rules
from editdesk.policy.config_file import load_config
from editdesk.policy.request import named_rules

_FIELDS = ("rule", "severity", "file", "line", "excerpt", "message")
_MOST_SHOWN = 100
"""For one rule in one file."""


async def check(site: str, /, *files: Path, rule: tuple[str, ...] = (), json: bool = False) -> int:
    """Run the gate on files, or on all of a site's articles. Needs no key and no server.

    Args:
        site: The site whose rules apply.
        files: Markdown files or folders. Default: the site's repository, or its drafts if it has none.
        rule: Run only this rule. Repeat it for more.
        json: Print one finding per line.
    """
    names = list(named_rules(rule, "--rule") or rules())
    config = load_config()
    repository = Repository(config, site)
    blog = await _blog(repository, is_needed=not files)
    published = list(blog.articles)
    waiting = Folders(config).open([site])
    drafts = [article for draft in waiting if draft.articles for article in as_delivered(draft, blog)[0]]
    # The gate names a file that cannot be read.
    unreadable = (
        path for draft in waiting if draft.problem for path in draft.paths.values() if path.is_file()
    )
    drafts += [read_file(path, blog.site) for path in unreadable]
    if files:
        by_path = {(config.folder / article.file).resolve(): article for article in drafts}
        articles = [by_path.get(path.resolve()) or read_file(path, blog.site) for path in _markdown_in(files)]
    else:
        articles = published if repository.site.repo else drafts
    if not articles:
        warn(f"{site} has no articles to check. `path` is {repository.site.path!r}.")
    library = Library(blog, [*published, *drafts] if files else published)
    if rule:
        for name in names:
            if not rules()[name].severity_on(repository.site.gate):
                warn(f"{name} finds nothing, because sites.{site}.gate.severity turns it off.")
            elif rules()[name].needs_research:
                warn(f"{name} finds nothing here, because only a run has the research to judge links by.")
    findings = await repository.gate(articles, library, names, may_fork=True)
    if json:
        for finding in findings:
            show_json({name: getattr(finding, name) for name in _FIELDS})
    else:
        _show(findings)
    wrong = len(errors(findings))
    (tell if json else show)(f"{len(articles)} files, {wrong} errors, {len(findings) - wrong} warnings.")
    return int(wrong > 0)


async def _blog(repository: Repository, *, is_needed: bool) -> Blog:
    """A local working tree is read as it is on disk, so that a fix shows before it is committed."""
    root = working_tree(repository.site)
    if repository.clone and (root is None or (repository.site.gate.command and (root / ".git").exists())):
        try:
            problem = await repository.fetch_once()
        except GitError as error:
            if is_needed:
                raise
            problem = error
        if problem:
            warn(f"Links and topics are judged without the latest articles. {problem}")
    return await (read_blog(repository.site, Folder(root)) if root else repository.blog())


def _markdown_in(paths: tuple[Path, ...]) -> list[Path]:
    found = []
    for path in paths:
        if not path.exists():
            raise UsageError(f"{path} does not exist. Check the path.")
        inside = (file for file in path.rglob("*") if file.suffix.lower() in (".md", ".mdx"))
        found += sorted(inside) if path.is_dir() else [path]
    return list(dict.fromkeys(found))


def _show(findings: list[Finding]) -> None:
    shown = Counter[tuple[str, str]]()
    for finding in findings:
        shown[finding.file, finding.rule] += 1
        if shown[finding.file, finding.rule] <= _MOST_SHOWN:
            show(f"{finding.severity}: {finding}", "red" if finding.severity == "error" else "yellow")
    for (file, rule), count in shown.items():
        if count > _MOST_SHOWN:
            show(f"{file} has {count - _MOST_SHOWN} more findings of {rule}, which --json lists.")
    if findings:
        counts = Counter((finding.rule, finding.severity) for finding in findings)
        files = Counter(kind for kind, _ in {((f.rule, f.severity), f.file) for f in findings})
        show()
        rows = ([*kind, str(count), str(files[kind])] for kind, count in counts.most_common())
        show_table(("rule", "severity", "findings", "files"), rows)
