"""Each generator is the judge of what editdesk writes for it."""

from datetime import UTC, datetime, timedelta

import pytest

from editdesk.blog.addresses import local_part
from editdesk.blog.layout import filled
from tests.support import blogs, jobs
from tests.support.blogs import BLOGS, blog_of, build, formed, listed, page, write_files
from tests.support.git import Remote, git
from tests.support.project import cli

pytestmark = pytest.mark.slow

STEERING = "draft: true\npublished: false\nlayout: gone\nurl: /storing-leaves/\npermalink: /\nweight: 9"


@pytest.mark.parametrize("kind", BLOGS)
def test_from_a_repository_to_the_first_page_of_the_blog(project, program, kind):
    remote = Remote(project.folder / "blog", BLOGS[kind]())
    # Here the day is ahead of the build's for most of the time.
    project.configure(timezone="Pacific/Kiritimati")
    project.site += "-added"
    project.mishap("front_matter", "edit", text=STEERING)

    assert cli("add", project.site, "--repo", remote.path).status == 0
    project.assert_paid_once(project.run("--topic", "Cold brew"))
    assert cli("review", "approve", project.site, "k", "--json").record["outcome"] == "published"

    output = project.folder / "built"
    build(kind, remote.pull(), output, program)
    addresses = listed(output)
    assert len(addresses) == (8 if kind == "mdx" else 4)
    assert "/cold-brew" in addresses[0]
    assert "<article>" in page(output, addresses[0])
    assert "a script wrote this" in page(output, addresses[0])
    if kind == "hugo":
        assert listed(output, "ja")[0] == "/ja/posts/cold-brew/"
        assert "大切です" in page(output, "/ja/posts/cold-brew/")
    assert set(git(remote.path, "show", "--format=", "--name-status", "trunk").split()[::2]) == {"A"}


@pytest.mark.parametrize("kind", BLOGS)
def test_a_fix_and_a_revision_change_a_page_and_neither_its_address_nor_the_list(project, program, kind):
    files = {
        name: text + "\nIt is **Open.\n" * ("storing-leaves" in name) for name, text in BLOGS[kind]().items()
    }
    remote = Remote(project.folder / "blog", files)
    project.site += "-added"
    assert cli("add", project.site, "--repo", remote.path).status == 0
    build(kind, remote.pull(), before := project.folder / "before", program)

    jobs.fix(project, "1", rules=["unrendered-bold"])
    assert jobs.approve(project, "1")["outcome"] == "published"
    jobs.revise(project, "storing-leaves", key="2")
    assert jobs.approve(project, "2")["outcome"] == "published"

    build(kind, remote.pull(), after := project.folder / "after", program)
    [address, *_] = (address for address in listed(before) if "storing-leaves" in address)
    # Zenn's articles have no date, so the tests' own script lists them by the times of their files.
    order = sorted if kind == "zenn" else list
    assert order(listed(after)) == order(listed(before))
    assert "**Open" in page(before, address)
    assert "It is Open." in page(after, address)
    assert "a script added this" in page(after, address)


def test_the_sites_own_build_runs_in_the_gate_with_its_theme_in_a_submodule(project, program):
    Remote(project.folder / "theme", blogs.HUGO_THEME)
    files = {name: text for name, text in blogs.hugo("enableGitInfo = true").items() if "themes/" not in name}
    remote = Remote(project.folder / "blog", files)
    git(remote.copy, "remote", "add", "origin", remote.path)
    remote.add_submodule("../../theme/remote.git", "themes/plain")
    script = f"{program('hugo')} --quiet && grep -q 'a script wrote this' public/posts/cold-brew/index.html"
    gate = {"command": ["sh", "-c", script]}
    project.configure_site(**blogs.SITES["hugo"], repo=str(remote.path), publish="push", gate=gate)

    project.assert_paid_once(project.run("--topic", "Cold brew"), outcome="published")

    assert git(remote.path, "ls-tree", "trunk", "themes/plain").startswith("160000")


def publish(folder, blog, front=""):
    # A real build follows a push. Jekyll ignores a date that falls in the very second of its build.
    article = formed(blog, front, datetime.now(UTC) - timedelta(seconds=1))
    write_files(folder, {blog.layout.path(new.place): new.text for new in blog.new_articles(article)})
    return blog.new_articles(article)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("hugo", "defaultContentLanguageInSubdir = true"),
        ("hugo", 'defaultContentLanguage = "en"\nuglyURLs = true'),
        ("hugo", '[permalinks]\nposts = "/:year/:month/:slug/"'),
        ("hugo", '[permalinks]\nposts = "/Blog/:section/:filename"'),
        ("jekyll", ""),
        ("jekyll", "permalink: pretty\ntimezone: Pacific/Kiritimati"),
        ("jekyll", "permalink: /blog/:year/:slug/"),
        ("jekyll", "defaults: [{scope: {path: '', type: posts}, values: {permalink: /:categories/:title}}]"),
    ],
)
def test_every_page_is_where_editdesk_says_it_is(tmp_path, program, kind, settings):
    source, output = tmp_path / "source", tmp_path / "built"
    blog = blog_of(source, kind, BLOGS[kind](settings))
    new = publish(source, blog)

    build(kind, source, output, program)

    for article in [*blog.articles, *new]:
        address = blog.address(article)
        address += ".html" if address.endswith(article.slug) else ""
        old_text = blogs.JAPANESE if article.language == "ja" else blogs.ENGLISH
        assert (old_text if article.published else "Steep it overnight.") in page(output, address)
    for article in new:
        pattern = blog.learned_addresses.by_language[article.language]
        assert local_part(filled(pattern, article.place)) == local_part(blog.address(article))


@pytest.mark.parametrize(
    "date_format", ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M:%S %z"]
)
@pytest.mark.parametrize("stated", ["", "Pacific/Kiritimati", "Pacific/Pago_Pago"])
@pytest.mark.parametrize("kind", ["hugo", "jekyll"])
def test_a_new_date_is_never_in_the_future_of_the_build(tmp_path, program, kind, stated, date_format):
    settings = stated and {"hugo": f'timeZone = "{stated}"', "jekyll": f"timezone: {stated}"}[kind]
    source, output = tmp_path / "source", tmp_path / "built"
    site = {"timezone": "Pacific/Kiritimati", "date_format": date_format}
    publish(source, blog_of(source, kind, BLOGS[kind](settings), **site))

    build(kind, source, output, program)

    assert "/cold-brew" in listed(output)[0]
