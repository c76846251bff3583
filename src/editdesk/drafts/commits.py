"""What a draft would put in a commit on the branch as it is now, or why it cannot be committed."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import PurePosixPath

from attrs import Factory, evolve, frozen

from editdesk.blog.article import Article
from editdesk.blog.blog import Blog
from editdesk.blog.form.revision import stamped
from editdesk.blog.layout import Place
from editdesk.delivery.repository import Repository
from editdesk.drafts.folder import Draft
from editdesk.errors import UsageError
from editdesk.files import digest
from editdesk.front_matter import read_front_matter
from editdesk.gate.judge import errors, listed
from editdesk.gate.library import Library
from editdesk.gate.new_errors import judge_change
from editdesk.git.changes import CONFLICT, Change, in_manner_of, merged
from editdesk.git.clone import Clone
from editdesk.redaction import one_line


@frozen
class Commit:
    objections: Sequence[str] = ()
    warnings: Sequence[str] = ()
    files: Mapping[str, bytes] = Factory(dict)
    subject: str = ""
    name: str = ""
    """The last part of its branch's name, on a site that publishes by branch."""
    url: str | None = None


async def pack(repository: Repository, draft: Draft) -> Commit:
    library = await repository.library(draft.manifest.key)
    return await (_pack_change if draft.manifest.targets else _pack_article)(repository, draft, library)


async def _pack_article(repository: Repository, draft: Draft, library: Library) -> Commit:
    articles, warnings = await asyncio.to_thread(as_delivered, draft, library.blog)
    files = {repository.layout.path(a.place): a.text.encode() for a in articles if a.place}
    objections = await _taken(repository.clone, library, articles, list(files)) if repository.clone else []
    objections = objections or [*listed(errors(await repository.gate(articles, library)))]
    subject = f"Add {articles[0].title or draft.manifest.title}"
    return Commit(objections, warnings, files, subject, draft.manifest.slug, _url(library.blog, articles[0]))


async def _pack_change(repository: Repository, draft: Draft, library: Library) -> Commit:
    """What the owner has pushed since the job read the files is merged in, and never overwritten."""
    manifest, blog = draft.manifest, library.blog
    published = {a.file: a for a in blog.articles if a.published and not a.unreadable}
    before, after, objections, warnings = [], [], [], list[str]()
    for name, change in draft.changes().items():
        file = f"drafts/{draft.name}/{name}.md"
        if not (current := published.get(change.path)):
            fix = f"Put it back, or delete {file} to publish the rest."
            objections.append(f"{change.path} has been moved or deleted since the job read it. {fix}")
        elif CONFLICT.search(text := await _rebased(draft, name, change, current.text)):
            fix = (
                f"{file} has both versions between conflict marks. Settle them there, then approve the draft."
            )
            objections.append(
                f"{change.path} has been changed in the same place since the job read it. {fix}"
            )
        elif text != current.text:
            before.append(current)
            after.append(evolve(current, text=text))
            if manifest.job == "revise" and _needs_stamp(blog, change):
                dated = stamped(blog, after[-1], datetime.now(UTC))
                after[-1] = dated or after[-1]
                warnings += (
                    [] if dated else [f"{change.path}: `{blog.site.updated_key}` could not be stamped."]
                )
    if objections or not (after and repository.clone):
        return Commit(objections or [f"{draft.name} changes nothing that the blog has now. Reject it."])
    findings = await judge_change(repository, before, after, library, is_repair=manifest.job == "fix")
    if found := errors(findings):
        return Commit(listed(found))
    stored = await repository.clone.read([article.file for article in after])
    files = {article.file: in_manner_of(stored[article.file], article.text) for article in after}
    warnings += map(str, findings)
    if manifest.job == "fix":
        return Commit((), warnings, files, manifest.title, f"fix-{digest(manifest.key)[:8]}")
    # The branch that brought the article may still be there.
    name = f"revise-{manifest.slug}-{digest(manifest.key)[:8]}"
    return Commit(
        (), warnings, files, f"Revise {after[0].title or manifest.title}", name, _url(blog, after[0])
    )


async def _rebased(draft: Draft, name: str, change: Change, current: str) -> str:
    """After a conflict the draft starts from the owner's version, so that a person can settle it there."""
    if CONFLICT.search(change.after):
        return change.after
    if CONFLICT.search(text := await merged(change, current)):
        draft.write_change(name, Change(change.path, current, text))
    return text


def _needs_stamp(blog: Blog, change: Change) -> bool:
    """The date of publication stays, and so does one that a person has set in the draft."""
    key = (blog.site.updated_key or "").lower()
    before, after = (read_front_matter(text).text(key) for text in (change.before, change.after))
    return key not in ("", blog.form.stamper.key.lower()) and before == after


def _url(blog: Blog, article: Article) -> str | None:
    return one_line(blog.address(article) or "", 500) or None


def as_delivered(draft: Draft, blog: Blog) -> tuple[list[Article], list[str]]:
    """A draft's articles as they would be committed now, and warnings about their form."""
    articles, manifest, now = draft.articles(), draft.manifest, datetime.now(UTC)
    if not articles:
        raise UsageError(f"{draft.folder} holds no article. Put the files back, or reject the draft.")
    texts = {article.language: article.text for article in articles}
    if manifest.stamps is None:
        formed = blog.form.upgrade(texts, manifest.place, now)
    else:
        formed = blog.form.restamp(texts, manifest.place, manifest.stamps, now)
    pairs = zip(articles, blog.new_articles(formed), strict=True)
    return [evolve(new, file=old.file, unreadable=old.unreadable) for old, new in pairs], formed.warnings


async def _taken(clone: Clone, library: Library, articles: Sequence[Article], paths: list[str]) -> list[str]:
    # Folded, because the site may be built on a file system that ignores case.
    tree = {path.lower() for path in await clone.tree()}
    folders = {str(folder) for path in tree for folder in PurePosixPath(path).parents}
    taken = (path for path in paths if path.lower() in tree or path.lower() in folders)
    objections = [f"{path} exists already. It is never overwritten." for path in taken]
    for folder in {str(folder) for path in paths for folder in PurePosixPath(path.lower()).parents} & tree:
        objections.append(f"{folder} is a link, a file or a submodule, so nothing is written below it.")
    place, blog = articles[0].place or Place(articles[0].slug), library.blog
    if not objections and (owner := library.owner_of(place) or clone.branch_named(place.slug)):
        objections.append(f"The slug {place.slug!r} is taken by {owner}.")
    for address in () if objections else filter(None, map(blog.address, articles)):
        if page := blog.page_at(address):
            objections.append(f"The address {address} is taken by {page.file}.")
    return [f"{objection} To publish, change `slug` in draft.json." for objection in objections]
