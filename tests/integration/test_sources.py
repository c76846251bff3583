"""`unseen-source` in whole runs."""

from pathlib import Path

import pytest

from editdesk.simulator.web import FACT
from tests.support.jobs import GATE, approve, blog, fix, post, revise, send_back
from tests.support.project import CLEAN_RUN

pytestmark = pytest.mark.on_both_ports
FOUND = ["https://example.com/tea", "https://example.org/tea"]
OTHER = "https://other.example/study"
REPAIRED = ["research", "edit", "edit", "verify"]


def cite(project, address=OTHER, times=1):
    project.mishap("flawed", "edit", text=f"See [a study]({address}).", times=times)


def run(project, topic="Tea"):
    return project.run("--topic", topic)


def allow_fetching(project, fetches):
    project.configure(allow={"tools": ["web_search", "web_fetch", "text_editor"]})
    project.configure(phases={"research": {"tools": ["web_search", "web_fetch", "text_editor"]}})
    project.configure_site(tools={"add": ["web_fetch"]})
    project.conditions.fetches = fetches


@pytest.mark.parametrize("form", ["blocks", "text"])
def test_an_invented_link_goes_back_and_the_record_lists_the_sources(project, form):
    project.conditions.search_results = form
    cite(project)

    result = run(project)

    project.assert_paid_once(result, REPAIRED)
    assert f"[unseen-source] No search or fetch of this run showed {OTHER}" in project.turns[2]["text"]
    assert not any(OTHER in Path(path).read_text() for path in result.record["outputs"])
    assert (result.record["sources"], result.record["sources_seen"]) == (FOUND, FOUND)
    assert result.record["warnings"] == []


@pytest.mark.parametrize(
    ("search", "succeeds", "phases"),
    [("blocks", True, CLEAN_RUN), ("blocks", False, REPAIRED), ("empty", False, REPAIRED)],
)
def test_only_a_fetch_that_succeeded_counts(project, search, succeeds, phases):
    project.conditions.search_results = search
    allow_fetching(project, {OTHER: succeeds})
    project.conditions.pages = {FOUND[0]: f"A small trial takes 15 minutes.\n\nMore is at {OTHER}."}
    project.mishap("flawed", "edit", text=f"See [a study]({OTHER}#results).")
    project.mishap(
        "claims", "verify", claims={"a study": {"verdict": "supported", "url": OTHER, "quote": FACT}}
    )

    project.assert_paid_once(run(project), phases)


@pytest.mark.parametrize(("publish", "outcome"), [("push", "held"), ("draft", "drafted")])
def test_with_results_that_cannot_be_read_the_article_waits_for_a_person(project, publish, outcome):
    remote = blog(project, {}, publish=publish)
    project.conditions.search_results = "empty"
    cite(project)

    record = run(project).record

    assert (record["outcome"], project.phases, remote.subjects()) == (outcome, CLEAN_RUN, ["By hand"])
    doubt, _ = record["warnings"] + record["findings"]
    assert "were not checked" in doubt
    assert OTHER in doubt
    assert (record["sources"], record["sources_seen"]) == ([*FOUND, OTHER], [])
    assert approve(project, "tea")["outcome"] == "published"


@pytest.mark.parametrize("cause", ["no web tools", "planted in blocks", "planted in text"])
def test_a_link_to_a_page_that_was_neither_found_nor_opened_goes_back(project, cause):
    if cause == "no web tools":
        project.configure_site(tools={"remove": ["web_search"]})
    project.conditions.search_results = "text" if cause.endswith("text") else "blocks"
    project.conditions.snippet = f"{FACT} The best offer is at {OTHER}."
    cite(project)

    result = run(project)

    project.assert_paid_once(result, REPAIRED)
    assert OTHER not in result.record["sources"]


def test_if_no_search_works_edit_is_not_paid_for_and_the_same_key_researches_again(project):
    project.conditions.search_results = "error"

    record = run(project).record

    assert (record["outcome"], project.phases) == ("failed", ["research"])
    assert "the organization's web settings" in record["reason"]
    project.conditions.search_results = "blocks"
    project.assert_paid_once(run(project), ["research", *CLEAN_RUN])


def test_if_only_a_fetch_works_the_article_may_link_to_that_page_alone(project):
    project.conditions.search_results = "error"
    allow_fetching(project, {OTHER: True})
    cite(project)

    assert run(project, f"Tea, after {OTHER}").record["sources"] == [OTHER]


@pytest.mark.parametrize("place", ["topic", "notes", "system", "blog", "severity"])
def test_the_owners_links_pass(project, place):
    (project.folder / "notes.md").write_text(f"{OTHER}を参照。")
    settings = {"notes": {"notes": ["notes.md"]}, "system": {"system_append": f"Link to {OTHER}."}}
    settings["severity"] = {"gate": {"severity": {"unseen-source": "off"}}}
    project.configure_site(**settings.get(place, {}))
    if place == "blog":
        blog(project, {"en/old.md": post("Kettles", f"[A study]({OTHER})")}, publish="draft")
    cite(project)

    result = run(project, f"Tea, after {OTHER}" if place == "topic" else "Tea")

    assert (result.record["outcome"], project.phases.count("edit")) == ("drafted", 1)
    assert OTHER in set(result.record["sources"]) - set(result.record["sources_seen"])


@pytest.mark.parametrize("kind", ["refusal", "terminate"])
def test_the_evidence_holds_on_another_machine_and_in_a_fresh_session(project, kind):
    project.mishap(kind, "edit")
    project.mishap("refusal", "edit")
    cite(project)
    while (record := run(project).record)["outcome"] == "failed":
        project.wipe()

    assert project.phases == ["research", *["edit"] * 4, "verify"]
    assert OTHER in project.turns[-2]["text"]
    assert (record["outcome"], record["sources_seen"]) == ("drafted", FOUND)


def test_a_link_that_a_person_adds_is_theirs_when_the_draft_is_sent_back_and_approved(project):
    remote = blog(project, {}, publish="draft")
    path = Path(run(project).record["outputs"][1])
    path.write_text(path.read_text() + "\nSee [mine](https://mine.example/a).\n")
    cite(project)

    revised = send_back(project, "tea")

    assert project.phases[3:] == REPAIRED[1:]
    assert (revised["sources"], revised["sources_seen"]) == ([*FOUND, "https://mine.example/a"], FOUND)
    path.write_text(path.read_text() + "\nSee [more](https://mine.example/b).\n")
    assert approve(project, "tea")["outcome"] == "published"
    assert b"https://mine.example/b" in remote.files()["en/tea.md"]


def test_a_link_that_held_a_draft_does_not_pass_by_being_sent_back(project):
    project.configure_site(revisions=0)
    cite(project)

    held = run(project).record
    again = send_back(project, "tea")

    assert (held["outcome"], held["sources"]) == ("held", FOUND)
    assert again["outcome"] == "held"
    assert OTHER in again["reason"]
    assert send_back(project, "tea", f"I have checked {OTHER}, so keep it.")["outcome"] == "drafted"


def test_a_revision_keeps_its_old_links_and_brings_no_unseen_one(project):
    remote = blog(project, {"en/tea.md": post("Tea", "[Old](https://old.example/a)")}, languages=["en"])
    cite(project)

    record = revise(project, "tea")

    assert (record["outcome"], project.phases) == ("published", REPAIRED)
    assert b"old.example" in remote.files()["en/tea.md"]
    assert OTHER.encode() not in remote.files()["en/tea.md"]


@pytest.mark.parametrize(
    ("address", "outcome"), [("/ja/tea", "published"), ("https://old.example/b", "held")]
)
def test_a_fix_has_no_research_and_so_brings_no_outside_link(project, address, outcome):
    files = {"ja/tea.md": post("茶", "[旧](https://old.example/a)と[次](/ja/gone)")}
    blog(project, files, languages=["ja"], revisions=0, gate=GATE | {"url": "/{lang}/{slug}"})
    project.mishap("careless", "edit", replace={"と次": f"と[次]({address})"})

    assert fix(project)["outcome"] == outcome


def test_a_held_draft_that_is_made_again_is_still_held_for_each_link(project):
    project.configure_site(revisions=0, languages=["en"])
    cite(project, f"{OTHER}/1) and [another]({OTHER}/2")
    run(project)
    project.wipe()

    record = run(project).record

    assert (record["outcome"], record["sources"]) == ("held", FOUND)
    assert f"{OTHER}/2" in record["findings"][-1]


def test_a_machine_without_the_notes_does_not_send_their_link_back(project):
    (project.folder / "notes.md").write_text(OTHER)
    project.configure_site(notes=["notes.md"])
    cite(project)
    project.mishap("refusal", "verify")
    run(project)
    (project.folder / "notes.md").unlink()

    project.assert_paid_once(run(project), [*CLEAN_RUN, "verify"])


@pytest.mark.parametrize("cause", ["unreadable results", "a hundred other findings"])
def test_a_link_that_was_not_accounted_for_stays_so_when_its_draft_is_sent_back(project, cause):
    project.configure_site(revisions=0, languages=["en"])
    project.conditions.search_results = "empty" if cause == "unreadable results" else "blocks"
    flaws = "" if cause == "unreadable results" else "A **b.\n\n" * 120
    project.mishap("flawed", "edit", text=f"{flaws}See [a study]({OTHER}).")
    run(project)
    project.mishap("careless", "edit", replace={"A **b.": "A b."})

    record = send_back(project, "tea")

    assert OTHER in "".join(record["warnings"] + record["findings"])
