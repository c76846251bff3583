"""Copies what was planned, and what the service says has happened, into a run record."""

from collections.abc import Mapping, Sequence

from editdesk.agents.session import Session, total_cents
from editdesk.history.record import RunRecord, TurnRecord
from editdesk.policy.plan import Plan
from editdesk.policy.tools import collapse


def note_plan(record: RunRecord, plan: Plan) -> None:
    record.base.id, record.base.version = plan.base.id, plan.base.version
    record.overrides = list(plan.overrides)
    record.model, record.model_inherited = plan.agent.model.id, plan.model_inherited
    record.tools = list(collapse(plan.agent.tools))
    record.mcp_servers = list(plan.agent.server_names)
    record.skills = list(plan.skills)
    record.diffs = {field: list(changes) for field, changes in plan.diffs.items()}


def note_sessions(record: RunRecord, sessions: Sequence[Session], failures: Mapping[str, str]) -> None:
    if not sessions:
        return
    problems = {f"{turn.name}-{turn.turn}": turn.problem for turn in record.phases} | dict(failures)
    record.session_ids = [session.id for session in sessions]
    record.session_id = sessions[-1].id
    record.model = sessions[-1].agent.model.id
    record.cost_usd = _dollars(total_cents(sessions))
    record.phases = [
        TurnRecord(
            name=turn.mark.phase,
            turn=turn.mark.turn,
            round=turn.mark.round,
            session_id=session.id,
            tools=list(collapse(turn.mark.tools)),
            mcp_servers=list(turn.mark.servers),
            started_at=turn.started_at,
            ended_at=turn.ended_at,
            stop_reason="interrupted" if turn.interrupted else turn.stop,
            problem=problems.get(label),
            tool_calls=dict(turn.calls),
            denied_calls=dict(turn.denied),
            tokens=dict(turn.tokens),
            cost_usd=_dollars(turn.cents),
        )
        for session in sessions
        for label, turn in session.transcript.turns.items()
    ]


def _dollars(cents: int | None) -> float | None:
    return None if cents is None else cents / 100
