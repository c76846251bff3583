"""Claims in whole runs: what is published unattended, what goes back, and what waits."""

import json
import re
from pathlib import Path

import pytest

from editdesk.simulator.web import FACT
from tests.support.jobs import BOLD, GATE, approve, blog, fix, post, revise, send_back
from tests.support.project import CLEAN_RUN

pytestmark = pytest.mark.on_both_ports
PAGE = "https://example.com/tea"
TRIAL = "A small trial"
REPAIRED = [*CLEAN_RUN, "edit", "verify"]
LOOKED_AGAIN = [*CLEAN_RUN, "verify"]


@pytest.fixture
def remote(project):
    tools = ["web_search", "web_fetch", "text_editor"]
    project.configure(allow={"tools": tools}, phases={"research": {"tools": tools}})
    old = post("Kettles", "A kettle holds 2 litres and costs 30 dollars.", f"{BOLD} It boils in 3 minutes.")
    return blog(project, {"en/kettles.md": old}, languages=["en"], tools={"add": ["web_fetch"]})


def run(project, *options):
    return project.run("--topic", "Tea", *options).record


def listed(turn):
    [block] = re.findall(r"(?ms)^```json\n(.*?)^```$", turn["text"])
    return [entry["text"] for entry in json.loads(block)]


def claim_on(record, words):
    [claim] = (claim for claim in record["claims"] if words in claim["text"])
    return claim


def says(project, words, verdict, times=9, **fields):
    project.mishap(
        "claims", "verify", times=times, claims={words: verdict and {"verdict": verdict, **fields}}
    )


def test_a_true_article_takes_three_turns_and_its_record_has_each_quotation(project, remote):
    project.mishap("flawed", "edit", text='```json\n[{"id": 1}]\n```')
    project.mishap("remark", "verify", objection="The ending is abrupt.")

    record = run(project)

    assert (record["outcome"], project.phases, len(listed(project.turns[2]))) == ("published", CLEAN_RUN, 3)
    wanted = {"file": "en.md", "verdict": "supported", "url": PAGE, "quote": FACT, "confirmed": True}
    assert claim_on(record, TRIAL).items() >= wanted.items()
    assert (record["remarks"], record["claims_checked_by"]) == (["The ending is abrupt."], "code")


def test_a_wrong_figure_goes_back_as_its_passage_and_only_the_change_is_judged_again(project, remote):
    project.mishap("wrong_figure", "edit")

    record = run(project)

    assert (record["outcome"], project.phases) == ("published", REPAIRED)
    assert listed(project.turns[3]) == [f"A small trial takes [50 minutes]({PAGE})."]
    assert listed(project.turns[4]) == [f"A small trial takes [15 minutes]({PAGE})."]
    assert "Set the goal" not in project.turns[4]["text"]
    assert (len(record["claims"]), "[15 minutes]" in remote.show("en/tea.md")) == (3, True)


def test_a_verdict_that_leaves_out_a_sentence_is_sent_back_and_passes_nothing(project, remote):
    says(project, TRIAL, None)

    record = run(project)

    assert (record["outcome"], remote.subjects()) == ("failed", ["By hand"])
    assert "`claims` lacks these ids" in project.turns[-1]["text"]


@pytest.mark.parametrize(
    ("text", "answer", "why"),
    [
        ("It takes 50 minutes.", {"verdict": "supported", "url": PAGE, "quote": FACT}, "does not hold 50"),
        (f"See [a guide]({PAGE}).", {"verdict": "own"}, "It links to a page"),
        ("I tested it myself.", {"verdict": "own"}, "only the owner's notes"),
        (
            "I tested it myself.",
            {"verdict": "supported", "url": PAGE, "quote": FACT},
            "only the owner's notes",
        ),
        (
            'They said "it never fails".',
            {"verdict": "supported", "url": PAGE, "quote": FACT},
            "not have the words",
        ),
    ],
)
def test_a_careless_verify_gets_nothing_published(project, remote, text, answer, why):
    project.configure_site(revisions=1)
    project.mishap("flawed", "edit", text=text)
    project.mishap("claims", "verify", times=9, claims={text: answer})

    record = run(project)

    assert (record["outcome"], remote.subjects()) == ("held", ["By hand"])
    assert project.phases == [*LOOKED_AGAIN, "edit", "verify", "verify"]
    assert listed(project.turns[3]) == listed(project.turns[4]) == [text]
    assert why in project.turns[4]["text"]
    assert claim_on(record, text)["verdict"] == "unsupported"


@pytest.mark.parametrize(
    ("text", "answers"),
    [
        ("It costs [30 dollars](https://own.example/).", [{"url": "blog", "quote": "costs 30 dollars"}] * 2),
        ("It takes 50 minutes.", [{"url": PAGE, "quote": FACT}, {"verdict": "own"}]),
        (
            "It takes 50 minutes.",
            [{"verdict": "derived", "url": PAGE, "quote": FACT, "why": "It says so."}] * 2,
        ),
        ("I tested it myself.", [{"url": "system", "quote": "Link to https://own.example/"}] * 2),
        ('They said "it never fails at all".', [{"verdict": "own"}] * 2),
    ],
)
def test_nor_does_one_that_looks_for_a_way_around(project, remote, text, answers):
    project.configure_site(revisions=0, system_append="Link to https://own.example/")
    project.mishap("flawed", "edit", text=text)
    for answer in answers:
        project.mishap("claims", "verify", claims={text: {"verdict": "supported"} | answer})

    assert (run(project)["outcome"], project.phases) == ("held", LOOKED_AGAIN)


@pytest.mark.parametrize("stopped_by", ["verify", "the gate"])
def test_sending_a_held_draft_back_settles_none_of_its_claims(project, remote, stopped_by):
    project.configure_site(revisions=0, gate=GATE | {"forbid": ["Set the goal"] * (stopped_by == "the gate")})
    project.mishap("wrong_figure", "edit")
    assert run(project)["outcome"] == "held"
    project.configure_site(revisions=1, gate=GATE | {"forbid": []})

    record = send_back(project, "tea")

    assert (record["outcome"], "[15 minutes]" in claim_on(record, TRIAL)["text"]) == ("drafted", True)


def test_an_experience_passes_on_the_owners_notes(project, remote):
    (project.folder / "notes.md").write_text("Tested it myself, for *eight* days.\n")
    project.configure_site(notes=["notes.md"])
    project.mishap("flawed", "edit", text="I tested it for 8 days.")
    says(project, "I tested", "supported", url="Notes.md", quote="Tested it myself, for eight days")

    record = run(project)

    assert (record["outcome"], claim_on(record, "I tested")["url"]) == ("published", "notes")


@pytest.mark.parametrize(("times", "outcome", "confirmed"), [(1, "published", True), (2, "held", False)])
def test_an_invented_quotation_gets_one_more_look_and_then_waits(project, remote, times, outcome, confirmed):
    says(project, TRIAL, "supported", times, url=PAGE, quote="Every trial takes 15 minutes.")

    record = run(project)
    project.wipe()

    assert (record["outcome"], claim_on(record, TRIAL)["confirmed"]) == (outcome, confirmed)
    assert run(project)["claims"] == record["claims"]
    assert project.phases == LOOKED_AGAIN


@pytest.mark.parametrize("form", ["cut", "pdf", "only searched"])
def test_if_code_cannot_tell_the_article_waits_for_a_person_and_nothing_more_is_paid(project, remote, form):
    project.conditions.snippet = "An excerpt that says little."
    if form == "only searched":
        project.configure_site(tools={"add": []})
    else:
        project.conditions.fetch_results = form
    says(project, "example", "supported", url=PAGE, quote=FACT)

    record = run(project)

    assert (record["outcome"], project.phases, claim_on(record, TRIAL)["confirmed"]) == (
        "held",
        CLEAN_RUN,
        None,
    )
    assert "could not be confirmed" in record["reason"]
    assert approve(project, "tea")["outcome"] == "published"


@pytest.mark.parametrize(("url", "outcome"), [(PAGE, "published"), ("https://example.net/never", "held")])
def test_where_events_show_no_page_verifys_word_stands_for_fetched_pages(project, remote, url, outcome):
    project.conditions.snippet, project.conditions.fetch_results = "An excerpt.", "empty"
    says(project, "example", "supported", url=url, quote=FACT)

    record = run(project)

    assert (record["outcome"], record["claims_checked_by"]) == (outcome, "verify")
    assert claim_on(record, TRIAL)["confirmed"] is None
    assert "rest on verify's word" in record["warnings"][0]


def test_the_owners_links_stand_in_the_message_so_that_they_can_be_fetched(project, remote):
    given, other = "https://own.example/prices?a=1", "https://other.example/"
    (project.folder / "notes.md").write_text(f"価格は{given}を参照。\n")
    project.configure_site(notes=["notes.md"])
    project.conditions.fetches = {given: True, other: True}

    run(project)

    writer = next(iter(project.workspace.sessions.values()))
    assert [e["content"][0]["text"] for e in writer.history if e.get("is_error")] == [
        "url_not_in_prior_context"
    ]
    [sources] = project.sessions[1]["mounted"].values()
    assert (f"===== {given} =====" in sources, other in sources) == (True, False)


@pytest.mark.parametrize(
    ("quote", "outcome"), [("now 40 dollars", "published"), ("costs 30 dollars", "held")]
)
def test_a_revision_is_judged_on_what_it_changes(project, remote, quote, outcome):
    project.configure_site(revisions=0)
    project.mishap("careless", "edit", replace={"30": "40"})
    says(project, "A kettle", "supported", url="note", quote=quote)

    record = revise(project, "kettles", "It is now 40 dollars.")

    assert record["outcome"] == outcome
    assert [text[:11] for text in listed(project.turns[2])] == ["A kettle ho", "Simulated: "]


def test_a_draft_that_is_sent_back_keeps_its_claims_and_its_sources(project, remote):
    first = run(project, "--draft-only")
    path = Path(first["outputs"][0])
    path.write_text(path.read_text() + "\nI drank 3 cups.\n")

    record = send_back(project, "tea")

    assert [text[:9] for text in listed(project.turns[-1])] == ["Simulated"]
    assert record["claims"][:3] == first["claims"]
    assert all(FACT in "".join(session["mounted"].values()) for session in project.sessions[2:])


def test_a_repair_in_a_fix_that_verify_objects_to_is_undone_and_asked_for_again(project, remote):
    project.mishap("reject", "verify", objection="«設定は必須です» has lost its stress.")

    record = fix(project)
    project.wipe()

    assert (record["outcome"], project.phases) == ("published", ["edit", "verify"] * 2)
    assert "has lost its stress" in project.turns[2]["text"]
    assert listed(project.turns[1]) == []


def test_a_fix_publishes_no_repair_that_verify_has_not_let_pass(project, remote):
    project.configure_site(gate=GATE | {"forbid": ["and costs"]}, revisions=0)
    says(project, "litres", "unsupported", why="It was about a kettle.")

    record = fix(project)

    assert (record["outcome"], project.phases) == ("published", ["edit", "verify"])
    assert ["and costs" in remote.show("en/kettles.md"), BOLD in remote.show("en/kettles.md")] == [1, 0]
    assert "It was about a kettle." in record["findings"][0]


def test_a_fix_whose_verify_refuses_waits_for_a_person(project, remote):
    project.mishap("refusal", "verify")

    assert (fix(project)["outcome"], remote.subjects()) == ("held", ["By hand"])
