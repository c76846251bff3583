"""Works out the latest version of drafts from the store and this machine's folders. It changes neither."""

from collections.abc import Collection, Iterable, Sequence

from editdesk.drafts.draft import Draft, RunName
from editdesk.drafts.folders import Folders, own_folders
from editdesk.drafts.migration import needs_record, with_decision
from editdesk.drafts.ports import Source
from editdesk.drafts.states import DECIDED, OPEN, TRANSITIONS
from editdesk.errors import UsageError
from editdesk.policy.config import Config
from editdesk.redaction import redact


def latest(stored: Draft | None, here: Draft) -> Draft:
    """The stored draft, with whatever has been done in its checkout as further versions."""
    # Only a person, by setting the status in draft.json, makes these two disagree.
    undone = here.review if here.is_open else None
    here = here.but(status=DECIDED[undone.decision]) if undone else here
    # A folder is ahead while its run is under way, and after the database was lost or restored.
    if stored is None or (here.version > stored.version and stored.status != "published"):
        draft = here if here.is_open else here.but(text_id=here.id_of_texts)
    else:
        draft = stored.but(checkout=here.checkout)
    if undone and draft.review == undone and "reopen" in TRANSITIONS[draft.status]:
        draft = draft.after("reopen")
    if not draft.is_open:
        return draft.with_secrets(here.texts)
    edits: dict[str, object] = {}
    if here.id_of_texts not in (here.text_id, draft.text_id) and not here.problem:
        edits = {"texts": here.texts, "slug": here.slug, "category": here.category}
    if here.version == draft.version and redact(here.title) != redact(draft.title):
        edits["title"] = here.title
    if here.first_site and here.version >= draft.version and here.site != draft.site:
        edits |= {"site": here.site, "first_site": here.first_site}
    return (draft.after("edit", **edits) if edits else draft).with_secrets(here.texts)


def has_missed_an_edit(draft: Draft, stored: Draft) -> bool:
    """Whether the stored text has changed since the draft's folder was checked out."""
    seen = draft.checkout.fields if draft.checkout and draft.is_open else {}
    is_behind = seen.get("version", stored.version) < stored.version
    return is_behind and stored.text_id not in (
        seen["text_id"],
        draft.but(texts=draft.checkout.texts if draft.checkout else {}).id_of_texts,
    )


async def merged(
    source: Source, here: Iterable[Draft], stored: Iterable[Draft] = (), others: Collection[RunName] = ()
) -> dict[RunName, tuple[Draft | None, Draft]]:
    """For each draft, its stored version and its latest. The store is asked for any that is not given."""
    checkouts, known = own_folders(here), {draft.run: draft for draft in stored}
    known |= await source.drafts_of({*checkouts, *others} - known.keys())
    runs = dict.fromkeys([*checkouts, *known])
    records = await source.records_of(old := {run for run in runs if needs_record(known.get(run))})
    found = {}
    for run in runs:
        draft = checkouts.get(run) or known[run]
        draft = with_decision(draft, records.get(run)) if run in old else draft
        found[run] = known.get(run), latest(known.get(run), draft) if run in checkouts else draft
    return found


async def stored_drafts(source: Source, folders: Folders) -> list[Draft]:
    """Those that wait. On a shared server, a site with no table and no folder is another project's."""
    sites = set(folders.sites)
    return [draft for draft in await source.waiting() if draft.site in sites or not source.is_shared]


async def all_waiting(source: Source, folders: Folders) -> dict[RunName, tuple[Draft | None, Draft]]:
    """As `merged`, for all that the store or a folder takes to be waiting."""
    stored = await stored_drafts(source, folders)
    runs = {draft.run for draft in stored}
    keys = {key for _, key in runs} | {draft.key for draft in folders.open()}
    own = own_folders(here := folders.where(lambda _, label: label.key in keys))
    own = {run: draft for run, draft in own.items() if draft.is_open or run in runs}
    for copy in (draft for draft in here if own.get(draft.run, draft) is not draft):
        folders.problems.append(
            f"{copy.name} is a copy of {own[copy.run].name}. It counts only if you name it."
        )
    return await merged(source, own.values(), stored)


async def waiting_drafts(source: Source, folders: Folders) -> list[Draft]:
    """Those of every machine and every site."""
    return [draft for _, draft in (await all_waiting(source, folders)).values() if draft.is_open]


async def find_draft(source: Source, config: Config, name: str) -> Draft:
    """`name` is a folder, a slug or a run's key, with `site/` before it if several sites have one."""
    stored = await stored_drafts(source, folders := Folders(config))
    sites = {*folders.sites, *(site for d in stored for site in (d.site, d.run[0]))}
    site, _, rest = name.removeprefix("drafts/").rstrip("/").partition("/")
    chosen, wanted = ({site}, rest) if rest and site in sites else (sites, name.rstrip("/"))

    def is_meant(*names: str) -> bool:
        return wanted.lower() in map(str.lower, names)

    stored = [
        draft for draft in stored if chosen & {draft.site, draft.run[0]} and is_meant(draft.key, draft.slug)
    ]
    within, keys = {*chosen, *(draft.site for draft in stored)}, {draft.key for draft in stored}
    here = folders.where(lambda folder, one: is_meant(folder, one.key, one.slug) or one.key in keys, within)
    # A folder that is named counts, even if it is a copy.
    here.sort(key=lambda draft: not is_meant(draft.folder.name))
    drafts = [
        draft for _, draft in (await merged(source, here, stored, [(one, wanted) for one in chosen])).values()
    ]
    exact = [draft for draft in drafts if is_meant(draft.key, draft.folder.name if draft.checkout else "")]
    if not any(draft.is_open for draft in exact):
        # An article's own draft keeps the folder, so the draft of its revision has a longer name.
        exact = [d for d in drafts if d.is_open and (d.targets or d.replaces or not exact)] or exact
    if len(exact) > 1:
        names = " or ".join(f"{draft.site}/{draft.key}" for draft in exact)
        raise UsageError(f"{name!r} could be {names}. Name one of them.")
    if not exact:
        raise UsageError(f"There is no draft {name!r}. See `editdesk review list`.")
    return exact[0]


async def drafts_of_site(
    source: Source, folders: Folders, site: str, waiting: Sequence[Draft]
) -> list[Draft]:
    """Those that count as articles although the blog does not have them. `waiting` is the store's."""
    counted = (*OPEN, "approved")
    stored = [draft for draft in waiting if folders.is_for(site, draft.site, draft)]
    keys = {draft.key for draft in stored}
    here = folders.where(
        lambda _, label: label.status in counted or label.key in keys, [site, *folders.former_sites]
    )
    here = [draft for draft in here if folders.is_for(site, draft.site, draft)]
    return [draft for _, draft in (await merged(source, here, stored)).values() if draft.status in counted]


def without_site(draft: Draft) -> str:
    return (
        f"{draft.name} waits, but sites.toml has no site `{draft.site}`. If you have renamed the site, move "
        f"the folder drafts/{draft.name} into the folder of its new name. Otherwise reject the draft."
    )
