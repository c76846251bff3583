"""A run record for people. Each place that shows a run takes its words from here."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping

from editdesk.history.claims import entries
from editdesk.history.markdown import fenced, markdown_table
from editdesk.history.outline import Outline
from editdesk.history.record import RunRecord, TurnRecord
from editdesk.policy.jobs import job_named
from editdesk.redaction import one_line

TURN_COLUMNS = ("phase", "tools", "time", "tool calls", "tokens in/out", "cost", "ended")
DIFF = "(diff)"
"""Stands in place of a language among the texts of a summary."""
_SHOWN_CHARACTERS = 100_000
_FATES = {
    "approved": "The site has no repository, so take the files from its drafts folder.",
    "rejected": "Nothing was published, and its files stay in the drafts folder.",
    "revised": "It was sent back, and its revision has taken its place.",
}


def dollars(amount: float | None) -> str:
    return "unknown" if amount is None else f"${amount:.2f}"


def console_url(session_id: str, workspace_id: str | None) -> str:
    workspace, session = (re.sub(r"[^A-Za-z0-9_-]", "", name) for name in (workspace_id or "", session_id))
    return f"https://platform.claude.com/workspaces/{workspace or 'default'}/sessions/{session}"


def console_urls(record: RunRecord) -> list[str]:
    return [console_url(session_id, record.workspace_id) for session_id in record.session_ids]


def headline(record: RunRecord) -> str:
    return f"{record.site}: {record.standing.replace('_', ' ')}, cost {dollars(record.cost_usd)}"


def run_name(record: RunRecord) -> str:
    asked = record.request
    subject = record.topic or (record.article and record.article.title) or asked.get("topic")
    subject = subject or asked.get("slug") or asked.get("draft")
    return " · ".join(filter(None, [record.site, record.job, one_line(str(subject or ""), 80), record.key]))


def account(record: RunRecord) -> str:
    """What happened and what to do next, in sentences."""
    parts = [f"{headline(record)}.", trouble(record), _fate(record), next_step(record)]
    return " ".join(filter(None, parts))


def trouble(record: RunRecord | Outline) -> str | None:
    if record.is_live is False:
        return f"It was pushed, but {record.url} has not answered. Check the site's build."
    return None if record.review else record.reason


def next_step(record: RunRecord, options: str = "") -> str | None:
    """What a person can do about the run. `options` go at the end of the command."""
    if record.awaits_review:
        command = f"editdesk review show {shlex.quote(f'{record.site}/{record.key}')}{options}"
        # A revision with findings has no review if the draft that it was to replace still waits.
        is_aside = record.outcome == "held" and "draft" in record.request
        return f"Read it with: {command}" if is_aside else f"Review it in Prefect's UI, or with: {command}"
    if record.is_live is False:
        return f"To try the address again, at no cost: {command_of(record)}{options}"
    is_resumable = record.outcome in ("failed", "over_budget", "cancelled", "running")
    if is_resumable or (record.outcome == "refused" and record.session_id):
        return f"Resume with: {command_of(record)}{options}"
    return None


def command_of(record: RunRecord | Outline) -> str:
    """The command that goes on with the run."""
    return f"editdesk {shlex.join(_command(record))}"


def _fate(record: RunRecord) -> str | None:
    if record.outcome != "published":
        return _FATES.get(record.standing)
    if record.is_on_own_branch:
        address = f", at {record.url}" if record.url else ""
        return f"Merge the branch {record.branch} to put it on the blog{address}."
    if record.is_live is False:
        return None
    if record.url:
        return (
            f"Read it at {record.url}, where it is live."
            if record.is_live
            else f"Read it at {record.url} once the site is built."
        )
    return f"The commit is on {record.branch}, and needs nothing more from you."


def _command(record: RunRecord | Outline) -> list[str]:
    asked = {"site": record.site, "key": record.key} | record.request
    template = job_named(record.job, asked).command
    # A session remembers what was asked for. A run that never had one must be told again.
    if not record.session_id and "{key}" in template:
        template += " --draft-only" * bool(asked.get("draft_only")) + " --topic {topic}" * ("topic" in asked)
    words: list[str] = []
    for word in template.split():
        filled = word.format_map(defaultdict(str, asked))
        is_like_an_option = "{" in word and filled.startswith("-") and words[-1].startswith("--")
        words.append(f"{words.pop()}={filled}" if is_like_an_option else filled)
    return words


def facts(record: RunRecord) -> list[tuple[str, str]]:
    def with_diff(field: str) -> str:
        changes = " ".join(record.diffs.get(field, ()))
        return (", ".join(getattr(record, field)) or "none") + (f"  ({changes})" if changes else "")

    was = f" (the previous run had {record.base.previous_version})" if record.base.previous_version else ""
    planned = [
        ("base", f"{record.base.id} version {record.base.version}{was}"),
        ("model", f"{record.model}{' (inherited)' if record.model_inherited else ''}"),
        ("tools", with_diff("tools")),
        ("MCP servers", with_diff("mcp_servers")),
        ("skills", with_diff("skills")),
    ]
    labels = Counter(entry.label for entry in entries(record.claims))
    rows = [
        ("key", record.key),
        ("job", record.job),
        ("reason", trouble(record)),
        ("note", record.request.get("note")),
        ("topic", record.topic),
        ("title", record.article and record.article.title),
        *(planned if record.base.version else []),
        ("session", ", ".join(record.session_ids)),
        ("commit", record.commit and f"{record.commit[:12]} on {record.branch}"),
        ("address", record.url),
        ("review", record.review and f"{record.review.decision} {record.review.note or ''}"),
        *(("output", path) for path in record.outputs),
        *(("source", source) for source in record.sources),
        ("claims", ", ".join(f"{count} {label}" for label, count in labels.items())),
        *(("remark", remark) for remark in record.remarks),
        *(("finding", finding) for finding in record.findings),
        *(("warning", warning) for warning in record.warnings),
    ]
    return [(name, str(value)) for name, value in rows if value]


def turn_cells(turn: TurnRecord) -> list[str]:
    calls = [f"{tool} ×{count}" for tool, count in turn.tool_calls.items()]
    calls += [f"{tool} denied" for tool in turn.denied_calls]
    read = sum(count for kind, count in turn.tokens.items() if kind != "output")
    return [
        f"{turn.name} {turn.turn}",
        ", ".join([*turn.tools, *turn.mcp_servers]),
        f"{(turn.ended_at - turn.started_at).total_seconds():.1f} s" if turn.ended_at else "",
        ", ".join(calls),
        f"{read:,} / {turn.tokens.get('output', 0):,}",
        dollars(turn.cost_usd),
        turn.problem or turn.stop_reason or "running",
    ]


def summary(record: RunRecord, texts: Mapping[str, str]) -> str:
    parts = [f"# {headline(record)}"]
    parts += [f"[Session in the Claude Console]({url})" for url in console_urls(record)]
    parts.append(fenced("\n".join(f"{name:<12}{value}" for name, value in facts(record))))
    if record.phases:
        parts += ["## Phases", markdown_table(TURN_COLUMNS, [turn_cells(turn) for turn in record.phases])]
    for language, text in texts.items():
        cut = "\n[cut here; the draft is whole]" if len(text) > _SHOWN_CHARACTERS else ""
        parts += [
            "## Changes" if language == DIFF else f"## Article ({language})",
            fenced(text[:_SHOWN_CHARACTERS] + cut),
        ]
    return "\n\n".join(parts)
