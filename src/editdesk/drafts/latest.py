"""Works out the latest version of drafts from the store and this machine's folders. It changes neither."""

from collections.abc import Collection, Iterable, Sequence

from editdesk.drafts.draft import Draft
from editdesk.drafts.folders import Folders
from editdesk.drafts.migration import needs_record, on_shared_server, with_decision
from editdesk.drafts.ports import Source
from editdesk.drafts.states import DECIDED, OPEN, TRANSITIONS
from editdesk.errors import UsageError
from editdesk.history.record import RunName
from editdesk.policy.config import Config
from editdesk.redaction import redact


def latest(stored: Draft | None, here: Draft) -> Draft:
    """The stored draft, with whatever has been done in its checkout as further versions."""
    # Only a person, by setting the status in draft.json, makes these two disagree.
    undone = here.review if here.is_open else None
    here = here.but(status=DECIDED[undone.decision]) if undone else here
    # A folder is ahead while its run is under way, and after the database was lost or restored.
    # Even so it undoes no decision, which another machine may have made since.
    may_lead = stored is None or stored.is_open or (stored.status != "published" and not here.is_open)
    if stored is None or (here.version > stored.version and may_lead):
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
    if not (draft.checkout and draft.is_open) or draft.is_copy:
        return False
    seen = draft.checkout.fields
    typed = draft.but(texts=draft.checkout.texts)
    is_behind = seen.get("version", stored.version) < stored.version
    return is_behind and stored.text_id not in (seen.get("text_id"), typed.id_of_texts)


async def merged(
    source: Source, here: Iterable[Draft], stored: Iterable[Draft] = (), others: Collection[RunName] = ()
) -> dict[RunName, tuple[Draft | None, Draft]]:
    """For each draft, its stored version and its latest. The store is asked for any that is not given."""
    checkouts = {draft.run: draft for draft in here}
    known = {draft.run: draft for draft in stored}
    known |= await source.drafts_of({*checkouts, *others} - known.keys())
    runs = dict.fromkeys([*checkouts, *known])
    records = await source.records_of({run for run in runs if needs_record(known.get(run))})
    found = {}
    for run in runs:
        draft = with_decision(known[run], records.get(run)) if run in known else None
        if run in checkouts:
            checkout = on_shared_server(checkouts[run]) if source.is_shared else checkouts[run]
            draft = latest(draft, with_decision(checkout, records.get(run)))
        assert draft
        found[run] = known.get(run), draft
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
    here = folders.where(lambda _, label: label.key in keys)
    own = {draft.run: draft for draft in here if not draft.is_copy and (draft.is_open or draft.run in runs)}
    for copy in here:
        if copy.is_copy and (original := own.get(copy.run)):
            folders.problems.append(
                f"{copy.name} is a copy of {original.name}. It counts only if you name it."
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
    within = {*chosen, *(draft.site for draft in stored)}
    keys = {draft.key for draft in stored}
    here = folders.where(lambda folder, one: is_meant(folder, one.key, one.slug) or one.key in keys, within)
    # A copy counts only if it is named, and then in place of the draft's own folder.
    here = sorted((d for d in here if not d.is_copy or is_meant(d.folder.name)), key=lambda d: d.is_copy)
    decided = [] if here or stored else [(one, wanted) for one in chosen]
    drafts = [draft for _, draft in (await merged(source, here, stored, decided)).values()]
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
    stored = [draft for draft in waiting if folders.is_for(site, draft.site, draft)]
    keys = {draft.key for draft in stored}
    sites = [site, *folders.former_sites]
    found = folders.where(lambda _, label: label.status in (*OPEN, "approved") or label.key in keys, sites)
    here = [draft for draft in found if not draft.is_copy and folders.is_for(site, draft.site, draft)]
    approved = [draft for draft in here if draft.status == "approved" and draft.key not in keys]
    latest_ones = await merged(
        source, (draft for draft in here if draft.is_open or draft.key in keys), stored
    )
    return approved + [draft for _, draft in latest_ones.values() if draft.is_open]


def without_site(draft: Draft) -> str:
    return (
        f"{draft.name} waits, but sites.toml has no site `{draft.site}`. If you have renamed the site, move "
        f"the folder drafts/{draft.name} into the folder of its new name. Otherwise reject the draft."
    )
