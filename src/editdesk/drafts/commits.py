"""What a draft would put in a commit on the branch as it is now, or why it cannot be committed."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import PurePosixPath

from attrs import evolve

from editdesk.blog.article import Article
from editdesk.blog.blog import Blog
from editdesk.blog.form.revision import stamped
from editdesk.blog.layout import Place
from editdesk.delivery.destinations import Commit
from editdesk.delivery.repository import Repository
from editdesk.drafts.draft import Draft
from editdesk.drafts.migration import in_site_form
from editdesk.errors import UsageError
from editdesk.files import digest
from editdesk.front_matter import read_front_matter
from editdesk.gate.judge import errors, listed
from editdesk.gate.library import Library
from editdesk.gate.new_errors import judge_change
from editdesk.git.changes import CONFLICT, Change, in_manner_of, merged
from editdesk.git.clone import Clone, Publication
from editdesk.history.record import Review
from editdesk.policy.jobs import job_named
from editdesk.redaction import one_line


async def commit_of(repository: Repository, draft: Draft) -> Commit:
    library = Library(await repository.blog())
    return await (_of_change if draft.targets else _of_article)(repository, draft, library)


def after_delivery(
    draft: Draft, publication: Publication | None, commit: Commit, review: Review | None = None
) -> Draft:
    if publication or not commit.objections:
        return draft.after(
            "publish" if publication else "approve", publication=publication, review=review, findings=()
        )
    texts = {"texts": draft.texts | dict(commit.conflicts)} if commit.conflicts else {}
    return draft.after("edit", findings=tuple(commit.objections), **texts)


async def _of_article(repository: Repository, draft: Draft, library: Library) -> Commit:
    if others := [code for code in draft.contents if code not in repository.site.languages]:
        fix = f"Delete {draft.path_of(others[0])} to publish the rest, or put the language back."
        return Commit([f"`{others[0]}` is no longer among the `languages` of {repository.name}. {fix}"])
    articles, warnings = await asyncio.to_thread(as_delivered, draft, library.blog)
    files = {repository.layout.path(a.place): a.text.encode() for a in articles if a.place}
    objections = await _taken(repository.clone, library, articles, list(files)) if repository.clone else []
    objections = objections or [*listed(errors(await repository.gate(articles, library)))]
    return _named(Commit(objections, warnings, files), draft, library.blog, articles[0])


async def _of_change(repository: Repository, draft: Draft, library: Library) -> Commit:
    """What the owner has pushed since the job read the files is merged in, and never overwritten."""
    blog = library.blog
    is_repair = job_named(draft.job).works_by_passage
    published = {a.file: a for a in blog.articles if a.published and not a.unreadable}
    before = []
    after = []
    objections = []
    warnings = []
    conflicts = dict[str, str]()
    for name, change in draft.changes.items():
        file = draft.path_of(name)
        if not (current := published.get(change.path)):
            fix = f"Put it back, or delete {file} to publish the rest."
            objections.append(f"{change.path} has been moved or deleted since the job read it. {fix}")
            continue
        text = change.after if CONFLICT.search(change.after) else await merged(change, current.text)
        if CONFLICT.search(text):
            fix = (
                f"{file} has both versions between conflict marks. Settle them there, then approve the draft."
            )
            objections.append(
                f"{change.path} has been changed in the same place since the job read it. {fix}"
            )
            if text != change.after:
                conflicts |= {f"{name}.md": text, f"before/{name}.md": current.text}
        elif text != current.text:
            before.append(current)
            after.append(evolve(current, text=text))
            if not is_repair and _needs_stamp(blog, change):
                if dated := stamped(blog, after[-1], datetime.now(UTC)):
                    after[-1] = dated
                else:
                    warnings.append(f"{change.path}: `{blog.site.updated_key}` could not be stamped.")
    if objections or not (after and (clone := repository.clone)):
        nothing = f"{draft.name} changes nothing that the blog has now. Reject it."
        return Commit(objections or [nothing], conflicts=conflicts)
    findings = await judge_change(before, after, library, repository.project, clone, is_repair=is_repair)
    if found := errors(findings):
        return Commit(listed(found))
    stored = await clone.read([article.file for article in after])
    files = {article.file: in_manner_of(stored[article.file], article.text) for article in after}
    return _named(
        Commit((), [*warnings, *map(str, findings)], files), draft, blog, None if is_repair else after[0]
    )


def _named(commit: Commit, draft: Draft, blog: Blog, page: Article | None) -> Commit:
    job = job_named(draft.job)
    title = (page and page.title) or draft.title
    return evolve(
        commit,
        subject=job.subject.format(title=title),
        name=job.branch.format(slug=draft.slug, id=digest(draft.key)[:8]),
        trailers={"topic": draft.topic, "url": one_line((page and blog.address(page)) or "", 500)},
    )


def _needs_stamp(blog: Blog, change: Change) -> bool:
    """The date of publication stays, and so does one that a person has set in the draft."""
    key = (blog.site.updated_key or "").lower()
    before, after = (read_front_matter(text).text(key) for text in (change.before, change.after))
    return key not in ("", blog.form.stamper.key.lower()) and before == after


def as_delivered(draft: Draft, blog: Blog) -> tuple[list[Article], list[str]]:
    """A draft's articles as they would be committed now, and warnings about their form."""
    if not draft.contents:
        raise UsageError(f"{draft.folder} holds no article. Put the files back, or reject the draft.")
    draft, warnings = in_site_form(draft, blog)
    formed = blog.form.restamp(draft.contents, draft.place, draft.stamps or {}, datetime.now(UTC))
    pairs = zip(draft.articles, blog.new_articles(formed), strict=True)
    return [evolve(new, file=old.file) for old, new in pairs], warnings or formed.warnings


async def _taken(clone: Clone, library: Library, articles: Sequence[Article], paths: list[str]) -> list[str]:
    # Folded, because the site may be built on a file system that ignores case.
    tree = {path.lower() for path in await clone.tree()}
    folders = {str(folder) for path in tree for folder in PurePosixPath(path).parents}
    taken = (path for path in paths if path.lower() in tree or path.lower() in folders)
    objections = [f"{path} exists already. It is never overwritten." for path in taken]
    for folder in {str(folder) for path in paths for folder in PurePosixPath(path.lower()).parents} & tree:
        objections.append(f"{folder} is a link, a file or a submodule, so nothing is written below it.")
    place = articles[0].place or Place(articles[0].slug)
    blog = library.blog
    if not objections and (owner := library.owner_of(place) or clone.branch_named(place.slug)):
        objections.append(f"The slug {place.slug!r} is taken by {owner}.")
    if not objections:
        for address in filter(None, map(blog.address, articles)):
            if page := blog.page_at(address):
                objections.append(f"The address {address} is taken by {page.file}.")
    return [f"{objection} To publish, change `slug` in draft.json." for objection in objections]
