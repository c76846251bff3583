"""Ages a project: the one run in its database is copied over the past year."""

import contextlib
import json
import sqlite3
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from editdesk.history.record import RunRecord
from editdesk.runtime.names import record_key


def add_runs(folder, count, sites):
    """Each gets a record, a summary, a flow run and its state. The API would take too long."""
    database = sqlite3.connect(folder / ".editdesk" / "prefect" / "prefect.db")
    database.row_factory = sqlite3.Row
    with contextlib.closing(database), database:

        def first(table, condition="1"):
            return dict(database.execute(f"SELECT * FROM {table} WHERE {condition}").fetchone())

        def insert(table, row):
            names = ", ".join(f'"{name}"' for name in row)
            database.execute(
                f"INSERT INTO {table} ({names}) VALUES ({', '.join('?' * len(row))})", [*row.values()]
            )

        record, summary = (first("artifact", f"type = '{kind}'") for kind in ("run-record", "markdown"))
        flow_run, state = first("flow_run"), first("flow_run_state", "type = 'COMPLETED'")
        model = RunRecord.model_validate_json(record["data"])
        for number in range(count):
            moment = datetime.now(UTC) - timedelta(days=365) * (count - number) / count
            run, state_id, stamp = str(uuid4()), str(uuid4()), f"{moment:%F %T.%f}"
            fields = {"site": sites[number % len(sites)], "key": f"old-{number}", "topic": f"Topic {number}"}
            fields |= {"outcome": "published", "flow_run_id": run, "started_at": moment, "ended_at": moment}
            copy, times = model.model_copy(update=fields), {"created": stamp, "updated": stamp}
            span = dict.fromkeys(["expected_start_time", "start_time", "end_time", "state_timestamp"], stamp)
            own = {"id": run, "state_id": state_id, "idempotency_key": run}
            insert("flow_run", flow_run | times | span | own)
            of_run = times | {"flow_run_id": run}
            insert("flow_run_state", state | of_run | {"id": state_id, "timestamp": stamp})
            data = json.dumps(copy.model_dump(mode="json"))
            insert("artifact", record | of_run | {"id": str(uuid4()), "key": record_key(copy), "data": data})
            insert("artifact", summary | of_run | {"id": str(uuid4())})


def add_drafts(folder, count, sites):
    """The folders that published articles leave in `drafts/`. Nothing reads their texts."""
    manifest = json.loads(next(folder.glob("drafts/*/*/draft.json")).read_text())
    for number in range(count):
        site, name = sites[number % len(sites)], f"old-{number}"
        fields = {"site": site, "key": name, "slug": name, "topic": f"Topic {number}", "status": "published"}
        (draft := folder / "drafts" / site / name).mkdir(parents=True)
        (draft / "draft.json").write_text(json.dumps(manifest | fields, indent=2))
