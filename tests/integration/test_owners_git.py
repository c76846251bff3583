"""Commits as the owner's own, and what is found before a run pays."""

import asyncio
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from editdesk.blog.layout import Place
from editdesk.delivery.readiness import delivery_obstacles, writing_obstacles
from editdesk.delivery.repository import Repository
from editdesk.errors import UsageError
from editdesk.gate.library import Library
from editdesk.git.checkout import check_out
from tests.support import blogs
from tests.support.git import Remote, git
from tests.support.policy import config
from tests.support.project import cli

OWNER = "[user]\nname = Tea Lab\nemail = tea@example.com\n"
SIGNING = "[commit]\ngpgSign = yes\n[gpg]\nformat = ssh\n[user]\nsigningKey = {}\n"


@pytest.fixture
def remote(folder):
    return Remote(folder, blogs.jekyll())


def configure_git(folder, text):
    (folder / "gitconfig").write_text(text)
    os.environ["GIT_CONFIG_GLOBAL"] = str(folder / "gitconfig")


def fetched(folder, **site):
    repository = Repository(config(blogs.SITES["jekyll"] | {"repo": "remote.git"} | site, folder), "blog")
    asyncio.run(repository.clone.fetch())
    return repository


def obstacles(folder, **site):
    repository = fetched(folder, **site)
    return " ".join(
        [
            *asyncio.run(writing_obstacles(repository)),
            *asyncio.run(delivery_obstacles(repository.site, repository.clone)),
        ]
    )


def commit(folder):
    clone = fetched(folder).clone
    return git(clone.folder, "cat-file", "commit", asyncio.run(clone.commit({"a": b"b"}, "Add", key="k")))


@pytest.mark.parametrize(
    ("settings", "identity"),
    [
        (OWNER, "Tea Lab <tea@example.com>"),
        ("[user]\nemail = tea@example.com\n", "editdesk <tea@example.com>"),
        ("", "editdesk <editdesk@localhost>"),
    ],
)
def test_our_identity_is_only_the_fallback(folder, remote, settings, identity):
    os.environ.pop("EMAIL", None)
    configure_git(folder, settings)

    made = commit(folder)

    assert (f"author {identity}" in made, f"committer {identity}" in made, "gpgsig" in made) == (
        True,
        True,
        False,
    )


def test_a_commit_is_signed_if_git_is_set_to_sign_and_a_key_that_fails_is_found(folder, remote, program):
    configure_git(folder, OWNER + SIGNING.format(folder / "key"))
    assert "make the signing key work" in obstacles(folder)

    subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)

    assert obstacles(folder) == ""
    assert "BEGIN SSH SIGNATURE" in commit(folder)
    assert remote.subjects() == ["By hand"]


@pytest.mark.parametrize("branch", ["editdesk", "editdesk/blog"])
def test_a_branch_that_blocks_ours_matters_only_to_a_site_that_pushes_branches(folder, remote, branch):
    git(remote.path, "branch", branch, "trunk")

    assert f"has a branch `{branch}`" in obstacles(folder, publish="branch")
    assert obstacles(folder, publish="push") == ""


@pytest.mark.parametrize(
    ("site", "said"),
    [
        ({"repo": "copy"}, "has `trunk` checked out"),
        ({"path": "about.md/{slug}.md"}, "about.md is a link, a file or a submodule"),
        ({"generator": "zenn"}, "Zenn reads only"),
        ({"gate": {"command": ["no-such-program"]}}, "is not on PATH"),
    ],
)
def test_other_obstacles(folder, remote, site, said):
    assert said in obstacles(folder, **site)


@pytest.mark.slow
def test_without_the_right_to_push_a_run_pays_nothing_unless_it_only_drafts(project, remote):
    configure_git(project.folder, f'[url "{project.folder}/closed.git"]\npushInsteadOf = {remote.path}\n')
    project.configure_site(**blogs.SITES["jekyll"], repo="remote.git", publish="push")

    record, doctor = project.run().record, cli("doctor")

    assert (record["outcome"], project.sessions, doctor.status) == ("failed", [], 1)
    assert all("has the right to push" in text for text in (record["reason"], doctor.out))
    drafted = project.run("--draft-only")
    project.assert_paid_once(drafted)
    assert any("has the right to push" in warning for warning in drafted.record["warnings"])


def test_a_missing_branch_is_found_before_the_run_pays(project, remote):
    project.configure_site(**blogs.SITES["jekyll"], repo="remote.git", branch="main")

    assert "no branch `main`" in project.run().record["reason"]
    assert "no branch `main`" in cli("doctor").out
    assert project.sessions == []


@pytest.mark.slow
def test_an_address_that_a_person_gave_the_draft_never_replaces_a_page(project, remote):
    project.configure_site(**blogs.SITES["jekyll"], repo="remote.git")
    path = Path(project.run().record["outputs"][0])
    path.write_text(path.read_text().replace("layout:", "permalink: /about.html\nlayout:"))

    assert "is taken by about.md" in cli("review", "approve", "k", "--json").record["reason"]
    assert remote.subjects() == ["By hand"]


def test_a_slug_on_a_branch_that_waits_is_taken(folder, remote):
    git(remote.copy, "switch", "--create", "mine")
    blogs.write_files(remote.copy, {"_posts/2026-04-01-氷.md": "", "_posts/2026-04-01-cold-brew.md": "Soon."})
    git(remote.copy, "add", "--all")
    git(remote.copy, "commit", "--message", "Begin")
    git(remote.copy, "push", remote.path, "mine", "trunk:refs/heads/editdesk/blog/emptied")

    repository = fetched(folder)
    library = Library(asyncio.run(repository.blog()))

    assert all("waits to be merged" in library.owner_of(Place(slug)) for slug in ("cold-brew", "氷"))
    assert (library.owner_of(Place("cold")), repository.clone.branch_named("empt")) == (None, None)
    assert repository.clone.branch_named("emptied") == "the branch editdesk/blog/emptied"


def test_submodules_are_checked_out_at_their_commits_and_one_that_is_gone_is_found(folder, remote):
    icons, theme = Remote(folder / "icons", {"a.svg": "first"}), Remote(folder / "theme")
    theme.add_submodule(icons.path, "static/icons")
    remote.add_submodule(theme.path, "themes/a theme")
    icons.push({"a.svg": "second"})
    theme.path.rename(folder / "away")
    assert "the submodule themes/a theme cannot be fetched" in obstacles(folder, gate={"command": ["true"]})
    assert obstacles(folder) == ""
    (folder / "away").rename(theme.path)
    clone = fetched(folder).clone

    asyncio.run(check_out(clone, clone.tip, folder / "checkout"))

    assert (folder / "checkout/themes/a theme/static/icons/a.svg").read_text() == "first"
    assert git(folder / "checkout", "log", "-1", "--format=%H") == clone.tip


@pytest.mark.on_both_ports
@pytest.mark.parametrize("kind", ["a file", "a broken link", "a file in place of the site's folder"])
def test_a_drafts_folder_that_cannot_be_written_is_found_before_the_run_pays(project, kind):
    drafts = project.folder / "drafts"
    if kind == "a broken link":
        drafts.symlink_to("unmounted/drafts")
    else:
        blogs.write_files(project.folder, {"drafts" if kind == "a file" else f"drafts/{project.site}": ""})

    record = project.run().record

    assert (record["outcome"], project.sessions) == ("refused", [])
    assert all(f"no draft can be saved in {drafts}" in text for text in (record["reason"], cli("doctor").out))


@pytest.mark.parametrize("damage", [b"", pytest.param(b"\0" * 64, marks=pytest.mark.slow)])
def test_a_clone_is_rebuilt_whichever_of_its_files_a_power_cut_has_damaged(folder, damage):
    remote = Remote(folder, {"_posts/2026-01-01-a.md": "First."})
    git(remote.path, "gc")
    path = fetched(folder).clone.folder
    remote.push({"_posts/2026-01-02-b.md": "Second."})
    fetched(folder)
    shutil.copytree(path, folder / "sound")
    files = [file for file in path.rglob("*") if file.is_file() and file.parent.name != "hooks"]
    assert path / "refs/heads/trunk" in files

    for file in files:
        shutil.rmtree(path)
        shutil.copytree(folder / "sound", path)
        file.unlink()
        file.write_bytes(damage)

        clone = fetched(folder).clone
        texts = asyncio.run(clone.read(asyncio.run(clone.paths())))
        asyncio.run(clone.try_push("trunk"))
        assert list(texts.values()) == [b"First.", b"Second."], file


def test_a_sound_clone_is_kept_when_the_remote_is_away(folder, remote):
    repository = Repository(config({"repo": "remote.git"}, folder), "blog")
    marker = fetched(folder).clone.folder / "marker"
    marker.touch()
    remote.path.rename(folder / "away")

    assert "Check `repo`" in str(asyncio.run(repository.fetch_once()))
    assert marker.exists()


@pytest.mark.parametrize(
    "settings",
    [
        "[grep]\npatternType = fixed",
        "[i18n]\nlogOutputEncoding = UTF-16\ncommitEncoding = Shift_JIS",
        "[trailer]\nseparators = =",
        "[log]\nshowRoot = false\nshowSignature = true\n[color]\nui = always",
        "[init]\ndefaultRefFormat = reftable\n[core]\nautocrlf = true\nsparseCheckout = true",
        '[filter "lfs"]\nsmudge = false\nrequired = true',
    ],
)
def test_the_owners_settings_change_nothing_that_is_read(folder, settings):
    remote = Remote(folder, {".gitattributes": "*.png filter=lfs\n", "a.png": "a pointer\n"})
    git(remote.copy, "push", remote.path, "trunk:refs/heads/下書き\u3000案\u2028二")
    configure_git(folder, settings)
    clone = fetched(folder).clone
    first = clone.tip

    asyncio.run(clone.push(asyncio.run(clone.commit({"b": b""}, "Add", key="k", topic="緑茶")), "trunk", "k"))
    asyncio.run(clone.fetch())
    asyncio.run(check_out(clone, first, folder / "tree"))

    assert [(found.key, found.topic) for found in asyncio.run(clone.publications())] == [("k", "緑茶")]
    assert "a.png" in asyncio.run(clone.recently_added())
    assert (folder / "tree/a.png").read_bytes() == b"a pointer\n"
    assert git(folder / "tree", "rev-parse", "HEAD") == first


def test_a_git_that_is_too_old_is_named(folder, remote):
    (folder / "git").write_text("#!/bin/sh\necho git version 2.31.1\n")
    (folder / "git").chmod(0o755)
    os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"

    with pytest.raises(UsageError, match=r"is git 2\.31, and editdesk needs 2\.32"):
        fetched(folder)
