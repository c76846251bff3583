"""Turns a phase's definition and what is known of the blog into one assignment for the agent."""

from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from editdesk.agents.messages import Assignment, Briefing, fitting, instructions
from editdesk.articles.gate import house_rules
from editdesk.articles.guide import categories, key_lines, newest_titles, tags
from editdesk.engine.manuscripts import Manuscript, OpenSession
from editdesk.policy.handback import is_category
from editdesk.policy.phases import Phase
from editdesk.redaction import one_line

# How many characters of a prompt each part may take. The rest is in files, so a prompt stays under 6,000.
_ROOM = {"titles": 1500, "categories": 1500, "keys": 1000, "tags": 200}


def assign(
    session: OpenSession, phase: Phase, round: int, last: Manuscript | None, findings: Sequence[str] = ()
) -> Assignment:
    """`last` is the work so far, and `findings` say why it was sent back."""
    library, planned = session.brief.library, session.plan.phases[phase.name]
    blog, site = library.blog, library.blog.site
    allowed = site.gate.values.get("category", ())
    known = allowed or [name for name, _ in categories(blog).most_common() if is_category(name)]
    files = list(last.files.values()) if last else []
    briefing = Briefing(
        site=session.plan.site,
        languages=site.languages,
        topic=session.brief.topic,
        titles=() if last else fitting(newest_titles(library), _ROOM["titles"]),
        categories=fitting(known, _ROOM["categories"]),
        rules=house_rules(blog),
        proposal=last.commission.text if last else "",
        files=tuple(file.name for file in files),
        today=f"{datetime.now(ZoneInfo(site.timezone)):%Y-%m-%d} ({site.timezone})",
        keys=fitting(map(one_line, key_lines(blog)), _ROOM["keys"]),
        tags=fitting((one_line(tag, 40) for tag, _ in tags(blog).most_common(20)), _ROOM["tags"]),
        mounted=session.mounted,
    )
    text = instructions(planned, briefing, findings)
    basis = files or ([last.commission.file] if last else [])
    needs = last.needs if last else ()
    return Assignment(planned, round, text, phase.files(site.languages), allowed, basis, needs)
