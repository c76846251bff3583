import contextlib
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from editdesk.errors import UsageError
from editdesk.policy import config as tables
from editdesk.policy.config_file import load_config, parse_config
from tests.support.policy import MINIMAL, config
from tests.support.toml import to_toml

ROOT = Path(__file__).parents[2]


def problems(*arguments, **tables):
    with pytest.raises(UsageError) as raised:
        config(*arguments, **tables)
    return str(raised.value).splitlines()[1:]


def test_all_problems_are_reported_at_once_with_site_key_value_and_fix():
    found = problems({"modle": "m", "schedule": "61 * * * *"}, timezone="Tokyo", limits={"late": "soon"})

    assert sorted(line.strip().split(":")[0] for line in found) == [
        "limits.late = 'soon'",
        "sites.blog.modle",
        "sites.blog.schedule = '61 * * * *'",
        "timezone = 'Tokyo'",
    ]
    assert "did you mean 'model'?" in "".join(found)


@pytest.mark.parametrize(
    ("site", "cause"),
    [
        ({"tools": {"add": ["bash"], "remove": ["bash"]}}, "both added and removed"),
        ({"tools": {"add": ["read"], "remove": ["text_editor"]}}, "both added and removed"),
        ({"tools": "bash"}, "write a list"),
        ({"publish": "push"}, "set repo"),
        ({"path": "../{lang}/{slug}.md"}, "inside the repository"),
        ({"path": "{slug}.md"}, "needs {lang}"),
        ({"repo": "--upload-pack=x"}, "write a git URL"),
        ({"system_file": "missing.md"}, "missing.md cannot be read"),
        ({"gate": {"severity": {"lenght": "off"}}}, "length"),
    ],
)
def test_a_bad_site_is_explained(site, cause):
    [problem] = problems(site)

    assert "sites.blog." in problem
    assert cause in problem


def test_a_server_needs_its_permission_and_no_secret_is_echoed():
    assert "permission: missing" in problems(mcp_servers={"m": {"url": "https://example.com"}})[0]
    assert "hunter2" not in problems({"repo": "https://me:hunter2@example.com/blog.git"})[0]
    assert "hunter2" not in problems(notify={"url_env": "slack://hunter2"})[0]


def test_one_slip_in_defaults_is_one_problem():
    assert len(problems(defaults={"revisions": -1}, sites={"other": {}})) == 1


def test_gate_and_phases_merge_by_key_and_the_rest_replaces():
    site = config(
        {"gate": {"min_chars": 9}, "phases": {"edit": {"retries": 0}}, "tools": {"remove": ["web_search"]}},
        defaults={"gate": {"polite": True}, "tools": {"add": ["bash"]}},
        phases={"edit": {"timeout": "1h30m"}},
    ).site("blog")

    assert (site.gate.polite, site.gate.min_chars) == (True, 9)
    assert (site.phases.edit.timeout, site.phases.edit.retries) == (5400, 0)
    assert site.tools.add == ()


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = (ROOT / "sites.toml").read_text()
    path = tmp_path / "sites.toml"
    path.write_text(text)
    clean = load_config(path)

    path.write_text("\ufeff" + text, newline="\r\n")

    assert load_config(path) == clean


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"#" * 5_000_001, "5 MB"),
        ("a = '設定'".encode("shift_jis"), "not UTF-8"),
        (b"a = " + b"[" * 5000, "nested too deeply"),
        (b"My sites\n", "line 1"),
    ],
    ids=["large", "encoding", "nesting", "title"],
)
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, content, cause):
    (tmp_path / "sites.toml").write_bytes(content)

    with pytest.raises(UsageError, match=cause):
        load_config(tmp_path / "sites.toml")


VALUES = st.recursive(
    st.booleans()
    | st.integers(-2, 10**12)
    | st.text(max_size=8)
    | st.sampled_from(["//[", "~nobody-at-all/x", "a\0"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["add", "edit", "url", "x"]), inner)
    ),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from(list(tables.Site.model_fields)), VALUES, max_size=3), st.booleans())
def test_no_value_gets_past_as_a_traceback(keys, as_defaults):
    settings = MINIMAL | ({"defaults": keys} if as_defaults else {"sites": {"blog": keys}})

    with contextlib.suppress(UsageError):
        assert parse_config(to_toml(settings), Path("/project/sites.toml")).site("blog")


def test_the_reference_names_every_key():
    named = set(
        re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]+`", (ROOT / "docs/configuration.md").read_text())))
    )

    assert {key for table in tables.Table.__subclasses__() for key in table.model_fields} - named == set()
