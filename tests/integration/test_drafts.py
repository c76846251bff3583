"""A draft has one owner, whatever happens to its folder, its site or the database."""

import copy
import json
import shutil

import httpx
import pytest
from prefect.client.orchestration import PrefectClient

from editdesk.drafts.draft import Draft
from editdesk.drafts.ports import TooLarge
from editdesk.errors import UsageError
from editdesk.runtime.drafts.store import DraftStore
from tests.support.git import Remote, git
from tests.support.machines import Machine
from tests.support.project import CLEAN_RUN, cli
from tests.support.web import web_server


@pytest.fixture
def ports():
    return "memory"


@pytest.fixture
def remote(project):
    project.configure_site(repo="remote.git")
    return Remote(project.folder)


@pytest.fixture
def here(project, remote):
    project.run("--topic", "Cron")
    return Machine(project)


def set_fields(folder, **fields):
    path = folder / "draft.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


@pytest.mark.parametrize("name", ["a-copy", "cron-2"])
@pytest.mark.parametrize("is_named", [True, False])
def test_of_a_folder_and_its_copy_the_one_that_is_named_is_published(here, remote, name, is_named):
    duplicate = shutil.copytree(here.draft.folder, here.draft.folder.with_name(name)) / "en.md"
    duplicate.write_text(typed := f"{duplicate.read_text()}\nIn the copy.\n")
    here.type("In the first.")
    assert here.sweep() == [
        f"{here.project.site}/{name} is a copy of {here.draft.name}. It counts only if you name it."
    ]

    here.approve(name if is_named else "cron")

    text = remote.show("content/en/cron.md")
    assert ("In the copy." in text, "In the first." in text) == (is_named, not is_named)
    assert (duplicate.read_text(), "In the first." in here.draft.contents["en"]) == (typed, True)
    assert (here.sweep(), here.waiting()) == ([], [])


def test_a_language_that_the_site_has_dropped_is_not_published_in_place_of_another(project, here, remote):
    project.configure_site(languages=["ja"], path="content/{slug}.md")

    record = here.approve()

    assert (record.outcome, "Delete drafts/" in record.reason, remote.subjects()) == (
        "held",
        True,
        ["By hand"],
    )
    here.draft.paths["en"].unlink()
    here.approve()
    assert "です" in remote.show("content/cron.md")


@pytest.mark.parametrize(
    "change",
    [
        {"publish": "draft"},
        {"repo": "./live/../remote.git"},
        {"path": "{lang}/{slug}.md"},
        {"branch": "trunk"},
    ],
)
def test_an_answer_holds_only_for_the_destination_that_its_page_had(project, remote, change):
    project.configure_site(publish="branch")
    project.run("--draft-only")
    (project.folder / "live").mkdir()
    project.configure_site(**change)

    with pytest.raises(UsageError, match="destination changed"):
        Machine(project).approve_as_shown()

    assert (remote.branches, remote.subjects()) == (["trunk"], ["By hand"])
    [page] = project.ports.reviews.pages.values()
    assert ("as a branch" in page) == ("publish" not in change)
    assert Machine(project).approve_as_shown().outcome == "published"


def rename(project):
    old, project.site = project.site, f"{project.site}-new"
    project.settings["sites"] = {project.site: project.settings["sites"][old]}
    project.configure()
    return old


@pytest.mark.parametrize("publish", ["draft", "push"])
def test_a_renamed_site_does_not_pay_for_its_topics_again(project, remote, publish):
    (project.folder / "topics.txt").write_text("Cron\nFlaky tests\n")
    project.configure_site(topics="topics.txt", publish=publish)
    project.run()
    project.lose_drafts()
    rename(project)

    assert project.run(key="next").record["topic"] == "Flaky tests"


def test_the_topics_of_a_site_that_was_removed_stay_free_for_another_blog(project, here):
    (project.folder / "topics.txt").write_text("Cron\n")
    git(project.folder, "init", "--bare", "other.git")
    rename(project)
    project.configure_site(topics="topics.txt", repo="other.git")

    assert project.run(key="next").record["topic"] == "Cron"


def test_the_draft_of_a_renamed_site_is_told_of_and_follows_its_folder(project, here, remote, monkeypatch):
    old = rename(project)
    monkeypatch.delenv("PREFECT_API_URL")

    for command in ("status", "review list", "doctor"):
        result = cli(*command.split())
        assert f"{old}/cron waits, but sites.toml has no site" in result.out + result.err
    with pytest.raises(UsageError, match="move the folder"):
        here.approve()
    (project.folder / "drafts" / old).rename(project.folder / "drafts" / project.site)

    record = here.approve(f"{project.site}/cron")
    assert (record.site, record.cost_usd, remote.subjects()[0]) == (old, 0.36, "Add Cron")
    assert (here.sweep(), here.waiting()) == ([], [])


@pytest.mark.parametrize("is_checked_in", [True, False])
def test_a_restored_database_does_not_bring_back_a_paragraph(project, here, is_checked_in):
    before = here.draft.contents["en"]
    here.type("A paragraph.")
    here.sweep()
    backup = copy.copy(project.ports.store.saved)
    here.draft.paths["en"].write_text(before)
    if is_checked_in:
        here.sweep()

    project.ports.store.saved = backup
    here.sweep()

    assert here.draft.contents["en"] == Machine(project, "other").find().contents["en"] == before


def test_a_published_draft_stays_published_when_its_commit_is_gone(project, remote):
    project.configure_site(publish="branch")
    record = project.run("--topic", "Cron").record
    remote.push({f"content/{code}/cron.md": text for code, text in Machine(project).draft.contents.items()})
    git(remote.path, "branch", "-D", record["branch"])

    again = Machine(project).approve()

    assert (again.outcome, again.commit, project.records()["k"]) == ("published", record["commit"], record)


def test_a_draft_that_is_too_large_for_the_server_is_told_of_and_can_be_decided(project, here, remote):
    project.ports.store.most_characters = 50_000
    here.type("Word. " * 10_000)
    project.run("--topic", "Flaky tests", key="later")
    project.ports.reviews.asked.clear()

    [problem], version = here.sweep(), here.draft.version

    assert (here.sweep(), here.draft.version) == ([problem], version)
    assert (f"{project.site}/cron" in problem, "its size" in problem) == (True, True)
    assert list(project.ports.reviews.asked) == [(project.site, "later")]
    with pytest.raises(UsageError, match="on the machine where"):
        Machine(project, "other").approve()
    assert here.approve().outcome == "published"


def test_a_review_that_the_server_refuses_is_told_of_and_stops_no_other(project, here, monkeypatch):
    project.run("--topic", "Flaky tests", key="later")
    reviews, ask = project.ports.reviews, project.ports.reviews.ask
    reviews.asked.clear()

    async def refusing(draft, *more):
        if draft.key == "k":
            httpx.Response(413, request=httpx.Request("POST", "http://127.0.0.1/")).raise_for_status()
        await ask(draft, *more)

    monkeypatch.setattr(reviews, "ask", refusing)

    [problem] = here.sweep()
    assert ("413" in problem, list(reviews.asked)) == (True, [(project.site, "later")])


def test_what_is_typed_during_a_sync_is_kept(project, here, monkeypatch):
    store, put = project.ports.store, project.ports.store.put

    async def while_typing(draft, **options):
        set_fields(here.draft.folder, slug="crontab")
        here.type("Later.")
        await put(draft, **options)

    here.type("Earlier.")
    with monkeypatch.context() as slow_server:
        slow_server.setattr(store, "put", while_typing)
        here.sweep()
    here.sweep()

    stored = Machine(project, "other").find()
    assert (stored.slug, stored.contents["en"].split()[-2:]) == ("crontab", ["Earlier.", "Later."])


def test_a_draft_that_is_reopened_waits_again_with_what_was_typed_meanwhile(project, here):
    here.reject("Dull.")
    here.type("Better.")

    assert here.reopen().review is None

    assert "Better." in project.ports.reviews.pages[project.site, "k"]
    with pytest.raises(UsageError, match="waits for a decision already"):
        here.reopen()


def test_a_decision_outlives_the_loss_of_the_database(project, here):
    here.reject("Dull.")
    project.ports.store.saved.clear(), project.ports.records.saved.clear()

    with pytest.raises(UsageError, match="review reopen"):
        here.approve()


def test_a_backup_of_the_folder_does_not_take_its_place_when_the_slug_changes(here, remote):
    shutil.copytree(here.draft.folder, here.draft.folder.with_name("backup"))
    set_fields(here.draft.folder, slug="crontab")
    here.sweep()

    here.approve_as_shown()

    assert "content/en/crontab.md" in remote.files()


@pytest.mark.parametrize(("typed", "told"), [('"cron jobs"', "`slug`"), ('"cron",', "no JSON object")])
def test_an_approval_does_not_pass_over_a_folder_whose_manifest_is_damaged(here, remote, typed, told):
    manifest = here.draft.folder / "draft.json"
    manifest.write_text(manifest.read_text().replace('"slug": "cron"', f'"slug": {typed}'))

    with pytest.raises(UsageError, match=told):
        here.approve_as_shown()

    assert (told in here.sweep()[0], remote.subjects()) == (True, ["By hand"])


def test_a_folder_that_is_moved_to_another_site_is_not_published(project, here, remote):
    [other] = project.add_sites(1)
    (project.folder / "drafts" / project.site).rename(project.folder / "drafts" / other)

    with pytest.raises(UsageError, match="Move it back"):
        here.approve(f"{other}/cron")


def test_an_approved_draft_is_judged_again_as_its_files_are(project):
    project.run()
    here = Machine(project)
    here.approve()
    here.draft.paths["en"].write_text("Garbage.")

    assert here.approve().outcome == "held"


def test_a_slug_that_is_changed_in_a_rejected_draft_is_kept(here):
    here.reject()
    set_fields(here.draft.folder, slug="crontab")

    assert here.reopen().article.slug == "crontab"


def test_an_edit_whose_reply_was_lost_can_be_taken_back(project, here, monkeypatch):
    before, put = here.draft.contents["en"], project.ports.store.put

    async def unanswered(draft, **options):
        await put(draft, **options)
        raise OSError

    here.type("A paragraph.")
    with monkeypatch.context() as lossy:
        lossy.setattr(project.ports.store, "put", unanswered)
        here.sweep()
    here.draft.paths["en"].write_text(before)
    here.sweep()

    assert here.draft.contents["en"] == before


def test_a_draft_that_is_stored_nowhere_is_read_back_by_its_key(project, here):
    texts = here.draft.texts
    project.lose_drafts()
    project.ports.store.saved.clear()
    project.configure(allow={"tools": ["text_editor"]})
    project.fault("files.download", status=403)

    assert project.run().record["outcome"] == "failed"
    project.assert_paid_once(project.run())
    assert here.find().texts == texts


@pytest.mark.parametrize(("typed", "outcome"), [("", "published"), ("Mine.\n", "held")])
def test_a_failed_run_of_the_first_release_delivers_its_draft_unless_it_was_edited(
    project, remote, typed, outcome
):
    project.configure_site(publish="push", languages=["en"])
    hook = remote.hook("pre-receive", "exit 1")
    project.run("--topic", "Cron")
    hook.unlink()
    project.ports.store.saved.clear()
    draft = Machine(project).draft
    fields = draft.model_dump(include={"site", "key", "status", "slug", "category", "title", "files"})
    (draft.folder / "draft.json").write_text(json.dumps(fields))
    draft.paths["en"].write_text(project.sdk.files.download(draft.files["en"]).text() + typed)

    assert (project.run().record["outcome"], project.phases) == (outcome, CLEAN_RUN)


async def test_the_store_tells_a_refusal_for_size_from_any_other():
    draft, statuses = (
        Draft(site="tea", key="k", slug="cron", title="Cron", texts={"en.md": "Text."}),
        [413, 422],
    )

    def refuse(request):
        request.rfile.read(int(request.headers.get("content-length", 0)))
        return statuses.pop(0) if "artifacts" in request.path else 404, {"content-length": "0"}

    with web_server(refuse) as port:
        async with PrefectClient(f"http://127.0.0.1:{port}/api") as client:
            for error in (TooLarge, httpx.HTTPStatusError):
                with pytest.raises(error):
                    await DraftStore(client).put(draft, is_first=True)
