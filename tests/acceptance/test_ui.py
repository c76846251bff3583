"""A person at Prefect's real UI."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.git import Remote
from tests.support.jobs import BOLD, MENDED, blog, post, waiting
from tests.support.project import CLEAN_RUN, until
from tests.support.reviews import Reviews

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)
MARKUP = '<img src="http://127.0.0.1:9/a.png"> ![b](http://127.0.0.1:9/b.png) <b>bold</b>'


@pytest.fixture
def page(program, serve):
    chromium = program("chromium")
    serve.start()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(base_url=serve.url, viewport={"width": 1400, "height": 1000})
        page.set_default_timeout(60_000)
        page.goto(serve.login_link)
        # Prefect's UI forgets the password if the page is left while it is being checked.
        expect(page.get_by_role("link", name="Deployments")).to_be_visible()
        yield page
        browser.close()


def custom_run(page, serve, fill_in, name=None):
    page.goto(f"/v2/deployments/deployment/{serve.deployment(name)}")
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_role("menuitem", name="Custom run").click()
    fill_in()
    earlier = len(serve.api("/flow_runs/filter", {}))
    page.get_by_role("button", name="Submit").click()
    return until(lambda: serve.api("/flow_runs/filter", {"sort": "EXPECTED_START_TIME_ASC"})[earlier:], 90)[
        0
    ]["id"]


def choose_from_menu(page, flow_run_id, item):
    page.goto(f"/v2/runs/flow-run/{flow_run_id}")
    page.get_by_role("button", name="Open menu").first.click()
    page.get_by_role("menuitem", name=item).click()


def test_a_custom_run_with_a_topic_completes_and_its_markup_stays_text(page, serve):
    project, requested = serve.project, []
    project.mishap("flawed", "edit", text=f"```\n\n```\n{MARKUP}")
    page.on("request", lambda request: requested.append(request.url))

    flow_run_id = custom_run(
        page, serve, lambda: page.get_by_role("textbox", name="topic").fill(f"Cron {MARKUP}")
    )

    serve.wait_for(flow_run_id, "Completed")
    assert project.phases == CLEAN_RUN
    page.goto(f"/v2/runs/flow-run/{flow_run_id}")
    expect(page.get_by_text("the agent uses web_search")).to_be_visible()
    page.get_by_role("tab", name="Details").click()
    expect(page.get_by_text("drafted, cost $0.36").first).to_be_visible()
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_role("link", name="MARKDOWN").click()
    expect(page.get_by_role("tabpanel", name="Artifact").get_by_role("code").last).to_contain_text(MARKUP)
    expect(page.locator("main img, main b")).to_have_count(0)
    assert not [url for url in requested if url.startswith("http") and not url.startswith(serve.url)]


def test_a_run_that_failed_in_edit_completes_after_retry(page, serve):
    project = serve.project
    project.mishap("die", "edit", times=3)
    flow_run_id = serve.trigger()
    serve.wait_for(flow_run_id, "Failed")

    choose_from_menu(page, flow_run_id, "Retry")
    page.get_by_role("button", name="Retry").click()

    serve.wait_for(flow_run_id, "Completed")
    assert (len(project.writers), project.phases) == (1, ["research", *["edit"] * 4, "verify"])


def test_cancel_interrupts_the_remote_turn(page, serve):
    project = serve.project
    project.mishap("hang", "edit")
    flow_run_id = serve.trigger()
    project.wait_for_turn("edit", 90)

    choose_from_menu(page, flow_run_id, "Cancel")
    page.get_by_role("button", name="Cancel Flow Run").click()

    serve.wait_for(flow_run_id, "Cancelled")
    assert (project.sessions[0]["interrupts"], project.sessions[0]["working"]) == (1, False)
    assert [record["outcome"] for record in project.records(serve.api_url).values()] == ["cancelled"]


def test_a_widening_delta_from_the_form_is_refused(page, serve):
    def add_a_tool():
        expect(page.get_by_role("button", name="Add item").first).to_be_visible()
        page.get_by_role("button", name="Add item").first.click()
        page.get_by_role("tabpanel", name="Form").get_by_role("textbox").nth(3).fill("web_fetch")

    flow_run = serve.wait_for(custom_run(page, serve, add_a_tool), "Refused")

    assert "`web_fetch` is not in allow.tools" in flow_run["state"]["message"]
    assert serve.project.sessions == []


def test_a_fix_a_revision_and_sending_its_draft_back_all_start_from_their_forms(page, serve):
    project = serve.project
    remote = blog(project, {"ja/tea.md": post("Tea", BOLD)}, languages=["ja"], publish="draft")

    def start(name, **fields):
        def fill_in():
            for field, text in fields.items():
                page.get_by_role("textbox", name=field, exact=True).fill(text)

        serve.wait_for(custom_run(page, serve, fill_in, f"editdesk-{name}/{name}"), "Completed")

    def drafts():
        with ThreadPoolExecutor() as pool:  # Playwright runs an event loop in this thread.
            return pool.submit(waiting, project).result()

    start("fix", site=project.site)
    serve.wait_for(serve.trigger("editdesk-review/approve", draft=drafts()[0]["draft"]), "Completed")
    start("revise", site=project.site, slug="tea", note="Longer.")
    start("revise-draft", draft=f"{project.site}/tea", note="Shorter.")

    assert project.phases == ["edit", "verify", *CLEAN_RUN, "edit", "verify"]
    assert ([draft["note"] for draft in drafts()], MENDED in remote.show("ja/tea.md")) == (
        ["Shorter."],
        True,
    )


def open_review(page, serve, review):
    """From the link that `serve` prints."""
    page.goto(re.search(r"reviews +(\S+)", serve.log.read_text())[1])
    page.get_by_role("link", name=review["name"]).click()
    expect(page.get_by_text("waits for you").first).to_be_visible()
    page.get_by_role("button", name="Open menu").first.click()
    page.get_by_role("menuitem", name="Resume").click()
    return page.get_by_role("dialog")


def answer(page, dialog, decision, note=""):
    dialog.get_by_role("button", name="Select decision").click()
    page.get_by_role("option", name=decision).click()
    dialog.get_by_role("textbox", name="note").fill(note)
    dialog.get_by_role("button", name="Resume").click()


def test_drafts_are_revised_approved_and_rejected_and_the_totals_follow(page, serve):
    project, reviews, requested = serve.project, Reviews(serve.project, serve.api_url), []
    project.configure_site(repo="remote.git")
    remote = Remote(project.folder)
    project.mishap("flawed", "edit", text=f"`{MARKUP}`")
    page.on("request", lambda request: requested.append(request.url))
    first = serve.trigger(topic="Cron", key="a")

    dialog = open_review(page, serve, review := reviews.one())
    for shown in ("Article (ja)", "Article (en)", "It cost $0.36", "https://example.org/cron", MARKUP):
        expect(dialog).to_contain_text(shown)
    expect(dialog.locator("img, b, a")).to_have_count(0)
    answer(page, dialog, "revise")
    dialog = open_review(page, serve, review := reviews.one(other_than=review))
    expect(dialog).to_contain_text("Revise needs a note.")
    answer(page, dialog, "revise", "Shorter, please.")
    serve.wait_for(review["id"], "Completed")
    answer(page, open_review(page, serve, review := reviews.one()), "approve")
    serve.wait_for(review["id"], "Completed")
    serve.trigger(topic="Flaky tests", key="b")
    answer(page, open_review(page, serve, review := reviews.one()), "reject", "Dull.")
    serve.wait_for(review["id"], "Completed")

    assert remote.subjects() == ["Add Cron", "By hand"]
    assert project.phases == [*CLEAN_RUN, "edit", "verify", *CLEAN_RUN]
    assert ": revised," in reviews.now(first)["state"]["message"]
    totals = {"artifacts": {"key": {"any_": ["editdesk-totals"]}}}
    [artifact] = until(
        lambda: [found for found in serve.api("/artifacts/filter", totals) if "rejected:1" in found["data"]]
    )
    page.goto(re.search(r"totals +(\S+)", serve.log.read_text())[1])
    page.get_by_role("link", name=artifact["id"][:8]).click()
    cells = [
        project.site,
        "3",
        "published:1, rejected:1, revised:1",
        "1",
        "0.96",
        "0.96",
        "6.7",
        "100%",
        "100%",
    ]
    expect(page.get_by_role("row", name=project.site).get_by_role("cell")).to_have_text(cells)
    assert not [url for url in requested if url.startswith("http") and not url.startswith(serve.url)]
    assert "Traceback" not in serve.log.read_text()
