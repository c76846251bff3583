"""A run record for people. Prefect renders HTML and loads images, so foreign text is always fenced."""

import re
import shlex
from collections.abc import Mapping, Sequence

from editdesk.history.record import RunRecord, TurnRecord

TURN_COLUMNS = ("phase", "tools", "time", "tool calls", "tokens in/out", "cost", "ended")
DIFF = "(diff)"
"""Stands in place of a language among the texts of a summary."""
_SHOWN_CHARACTERS = 100_000


def dollars(amount: float | None) -> str:
    return "unknown" if amount is None else f"${amount:.2f}"


def console_url(session_id: str) -> str:
    plain_id = re.sub(r"[^A-Za-z0-9_-]", "", session_id)
    return f"https://platform.claude.com/workspaces/default/sessions/{plain_id}"


def headline(record: RunRecord) -> str:
    return f"{record.site}: {record.outcome.replace('_', ' ')}, cost {dollars(record.cost_usd)}"


def next_step(record: RunRecord, options: str = "") -> str | None:
    """What a person can do about the run. `options` go at the end of the command."""
    if record.awaits_review and (record.outcome == "held" or record.job != "write"):
        return f"Review it with: editdesk review show {shlex.quote(f'{record.site}/{record.key}')}{options}"
    is_resumable = record.outcome in ("failed", "over_budget", "cancelled", "running")
    if is_resumable or (record.outcome == "refused" and record.session_id):
        return f"Resume with: editdesk {shlex.join(_command(record))}{options}"
    return None


def _command(record: RunRecord) -> list[str]:
    def option(name: str, value: object) -> list[str]:
        return [f"--{name}={value}"] if str(value).startswith("-") else [f"--{name}", str(value)]

    asked, key = record.request, option("key", record.key)
    if record.job != "revise":
        return ["fix" if record.job == "fix" else "run", record.site, *key]
    if "draft" in asked:
        return ["review", "revise", f"{record.site}/{asked['draft']}", *option("note", asked.get("note"))]
    return ["revise", record.site, str(asked.get("slug")), *key, *option("note", asked.get("note"))]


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
    rows = [
        ("key", record.key),
        ("job", record.job),
        ("reason", record.reason),
        ("note", record.request.get("note")),
        ("topic", record.topic),
        ("title", record.article and record.article.title),
        *(planned if record.base.version else []),
        ("session", ", ".join(record.session_ids)),
        ("commit", record.commit and f"{record.commit[:12]} on {record.branch}"),
        ("address", record.url),
        ("review", record.review and f"{record.review.decision} {record.review.note or ''}"),
        *(("output", path) for path in record.outputs),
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
    parts += [f"[Session in the Claude Console]({console_url(session)})" for session in record.session_ids]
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


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def markdown_table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    def cell(text: str) -> str:
        # Backslashes make text of HTML, images, links and the `|` that would start another cell.
        markup = r"[\\`*<>\[\]|&~!@]|:(?=//)|(?<=www)\.|(?<!\w)_|_(?!\w)"
        return re.sub(markup, r"\\\g<0>", " ".join(text.split()))

    lines = [columns, ["---"] * len(columns), *([cell(text) for text in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
