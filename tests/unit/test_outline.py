"""An outline, and a draft's label, say what the whole says."""

import json
import os
from pathlib import Path

import msgspec

from editdesk.drafts import labels
from editdesk.drafts.folders import Folders
from editdesk.history.outline import Outline, read_outline
from editdesk.history.record import RunRecord
from editdesk.policy.config_file import load_config

FIRST = Path(__file__).parents[1] / "formats" / "1"


def is_part_of(part, whole):
    if isinstance(part, msgspec.Struct):
        return all(is_part_of(getattr(part, name), getattr(whole, name)) for name in part.__struct_fields__)
    if isinstance(part, tuple):
        return all(is_part_of(one, other) for one, other in zip(part, whole, strict=True))
    return part == whole


def test_an_outline_has_the_records_own_fields_and_defaults():
    stored = json.loads((FIRST / "artifact.json").read_text())["data"]
    more = {
        "review": {"decision": "revised"},
        "passages": [{"id": "a", "file": "f", "line": 1, "mended": True}],
    }
    bare = {name: stored[name] for name in ("site", "key", "started_at")}

    for fields in (stored, stored | more, bare):
        assert is_part_of(read_outline(json.dumps(fields)), RunRecord(**fields))
    assert set(Outline.__struct_fields__) < set(RunRecord.model_fields)


def test_a_label_follows_every_edit_of_its_file(tmp_path, monkeypatch):
    monkeypatch.setattr(labels, "_SETTLED_NS", 0)
    (path := tmp_path / "cron" / "draft.json").parent.mkdir()
    text, seen = (FIRST / "drafts/blog/cron/draft.json").read_text(), []

    for edited in (text, "\ufeff" + text.replace('"held"', '"rejected"').replace("\n", "\r\n"), "{"):
        path.write_text(edited)
        os.utime(path, (0, 0))  # As an editor or a restore may do.
        seen += [label and label.status for _ in range(2) for label in labels.read_labels(tmp_path).values()]
    path.unlink()

    assert seen == ["held", "held", "rejected", "rejected", None, None]
    assert labels.read_labels(tmp_path) == {}


def test_a_drafts_folder_that_cannot_be_listed_is_a_problem_and_no_crash(monkeypatch):
    def refuse(folder):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("editdesk.drafts.folders.read_labels", refuse)  # Tests may run as root.
    drafts = Folders(load_config(FIRST / "sites.toml"))

    assert (drafts.open(), drafts.topics("blog")) == ([], [])
    assert "Permission denied" in drafts.problems[0]
