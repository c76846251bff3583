"""Drafts of format 1. No other module knows their form."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from attrs import evolve

from editdesk.blog.blog import Blog
from editdesk.blog.form.writer import DateText, with_entry
from editdesk.drafts.draft import Draft
from editdesk.drafts.states import DECIDED
from editdesk.front_matter import Entry, read_front_matter
from editdesk.history.record import RunRecord

_GONE = ("shared", "has_edits", "allow_similar")


def read_draft(fields: dict[str, Any]) -> Draft:
    """From a draft.json or from the store, in any format."""
    if fields.get("format", 1) != 1:
        return Draft.model_validate({name: value for name, value in fields.items() if name != "folder_name"})
    now = {"version": 1, "text_id": fields.get("shared") or ""}
    if manifest := fields.get("manifest"):
        fields, now = manifest, {"version": 0, "text_id": fields["text_id"], "texts": fields["texts"]}
    if fields.get("replaced_by") and fields.get("status") == "rejected":
        now["status"] = "replaced"
    kept = {name: value for name, value in fields.items() if name not in _GONE}
    return Draft.model_validate({"stamps": None} | kept | now | {"format": 2})


def needs_record(stored: Draft | None) -> bool:
    """A decision used to be kept in the run's record, and removed the draft from the server."""
    return stored is None or stored.version == 0


def on_shared_server(here: Draft) -> Draft:
    """An old folder is no later than its copy there, which another machine may have edited."""
    return here.but(version=0) if here.checkout and "version" not in here.checkout.fields else here


def with_decision(draft: Draft, record: RunRecord | None) -> Draft:
    if record is None or draft.review or draft.version > 1:
        return draft
    if record.is_published:
        return draft.but(status="published", review=record.review)
    # A decision cleared `shared` in the folder, so only a person can have opened such a draft again.
    was_reopened = draft.is_open and draft.checkout and draft.checkout.fields.get("shared", "") is None
    if record.review and not was_reopened:
        return draft.but(status=DECIDED[record.review.decision], review=record.review)
    return draft


def is_untouched(draft: Draft, written: Mapping[str, str]) -> bool:
    """The first release noted no digests, so its draft is compared with what the agent has `written`."""
    pairs = ((one, evolve(one, text=written.get(one.language, ""))) for one in draft.articles)
    return not draft.digests and all((a.subject, a.body) == (b.subject, b.body) for a, b in pairs)


def in_site_form(draft: Draft, blog: Blog) -> tuple[Draft, list[str]]:
    """The first release kept a new article as the agent wrote it. Warnings about its form come with it."""
    if draft.stamps is not None or draft.targets:
        return draft, []
    now = datetime.now(UTC)
    stamper = blog.form.stamper
    formed = blog.form.write(draft.contents, draft.place, now, reviewed=True)
    texts = formed.texts
    # It was given a bare day, so any other date is a person's.
    dates = (read_front_matter(text).text(stamper.key) for text in draft.contents.values())
    if by_hand := next((text for text in dates if not re.fullmatch(r"(?:\d{4}-\d\d-\d\d)?", text)), None):
        entry = Entry(DateText(by_hand), quote=stamper.quote)
        texts = {language: with_entry(text, stamper.key, entry) for language, text in texts.items()}
    return draft.but(
        texts={f"{code}.md": text for code, text in texts.items()}, stamps=formed.stamps
    ), formed.warnings
