"""`editdesk add`, on real repositories."""

import tomllib

import pytest

from editdesk.policy.config_file import load_config
from tests.support import blogs
from tests.support.blogs import BLOGS, SITES
from tests.support.git import Remote, git
from tests.support.project import cli

BEFORE = (
    '\ufeff# Mine.\r\n[base]\r\n\r\n[allow]   # few\r\ntools=[ "bash" ]\r\n[sites.Old]\r\n# The end'.encode()
)
LEARNED = {
    "hugo": {
        "front_matter_format": "toml",
        "front_matter": {"draft": False},
        "date_format": "%Y-%m-%dT%H:%M:%S%:z",
        "timezone": "Asia/Tokyo",
        "components": ["tip"],
        "url": {"en": "https://tea.example/posts/{slug}/", "ja": "https://tea.example/{lang}/posts/{slug}/"},
    },
    "jekyll": {
        "front_matter": {"layout": "post", "comments": True},
        "required": ["title"],
        "values": {"categories": ["brewing", "tools"]},
        "url": "https://tea.example/{category}/{year}/{month}/{day}/{slug}.html",
    },
    "mdx": {
        "front_matter": {"author": "Tea Lab"},
        "date_format": "%Y-%m-%dT%H:%M",
        "quote_date": True,
        "components": ["Callout"],
        "url": "/{lang}/articles/{category}/{slug}",
    },
    "zenn": {
        "front_matter": {"published": True},
        "front_matter_types": {"title": "string", "emoji": "string", "type": "string", "topics": "list"},
    },
    "markdown": {"date_key": "pubDate", "required": ["title", "summary"], "url": "/blog/{slug}"},
}


@pytest.fixture
def sites(folder, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    (folder / "sites.toml").write_bytes(BEFORE)
    return folder / "sites.toml"


def learned(folder, files):
    result = cli("add", "tea", "--repo", Remote(folder, files).path, "--dry-run")
    assert result.status == 0, result
    table = tomllib.loads(result.out)["sites"]["tea"]
    return table | table["gate"]


def post(day="2026-01-01", body="Text."):
    return f"---\ntitle: A post\ndate: {day}\n---\n{body}\n"


@pytest.mark.parametrize("kind", BLOGS)
def test_three_articles_are_enough(folder, sites, kind):
    expected = SITES[kind] | LEARNED[kind] | {"generator": kind, "publish": "draft", "branch": "trunk"}

    table = learned(folder, BLOGS[kind]())

    assert {key: table.get(key) for key in expected} == expected
    assert sites.read_bytes() == BEFORE
    assert not (folder / ".editdesk").exists()


def test_the_markup_that_the_blog_uses_is_listed_unless_it_can_run_code(folder, sites):
    body = (
        '<video controls onplay="a()"></video> [call](tel:1) {% include a %} `<canvas>`\n\n<script></script>'
    )
    Remote(folder, blogs.jekyll() | {"_posts/2026-04-01-video.md": post("2026-04-01", body)})

    result = cli("add", "tea", "--repo", "remote.git")

    gate = load_config().site("tea").gate
    assert (gate.elements, gate.attributes, gate.schemes) == (("video",), ("controls",), ("tel",))
    assert gate.components == ("include",)
    assert "onplay, script" in result.err


def test_the_table_is_appended_with_its_evidence_and_what_is_not_known(folder, sites):
    Remote(folder, blogs.zenn())

    result = cli("add", "tea", "--repo", "remote.git")

    added = sites.read_bytes().removeprefix(BEFORE).decode()
    assert added == "\r\n\r\n" + result.out.replace("\n", "\r\n")
    assert 'path = "articles/{slug}.md" # 3 of 3 articles' in added
    assert [line for line in added.splitlines() if " = " in line and " # " not in line] == [
        'repo = "remote.git"'
    ]
    assert "# The pattern of the addresses is not known" in added
    assert "Set `gate.url`" in result.err
    assert cli("check", "tea", "--json").lines[0]["file"].startswith("articles/")


def test_in_an_empty_folder_it_starts_a_project_with_only_that_site(folder, monkeypatch):
    Remote(folder, blogs.hugo())
    (folder / "project").mkdir()
    monkeypatch.chdir(folder / "project")

    assert cli("add", "tea", "--repo", "../nowhere.git").status == 2
    assert list((folder / "project").iterdir()) == []
    assert cli("add", "tea", "--repo", "../remote.git").status == 0

    assert list(load_config().sites) == ["tea"]
    assert cli("plan").status == 0


@pytest.mark.parametrize(
    ("site", "repo", "said"),
    [
        ("old", "remote.git", "has a site 'Old' already"),
        ("a b", "remote.git", "name a site with"),
        ("tea", "remote.git", "has no articles"),
        ("tea", "empty.git", "is empty"),
        ("tea", "nowhere.git", "Check --repo"),
        ("tea", "--upload-pack=x", "write a git URL"),
        ("tea", "https://me:hunter2@127.0.0.1:9/a.git", "credential helper"),
    ],
)
def test_a_refusal_says_why_and_changes_nothing(folder, sites, site, repo, said):
    Remote(folder)
    git(folder, "init", "--bare", "empty.git")

    result = cli("add", site, "--repo", repo)

    assert (result.status, said in result.err, "hunter2" in result.err) == (2, True, False)
    assert sites.read_bytes() == BEFORE


@pytest.mark.parametrize(
    ("paths", "pattern"),
    [
        (
            ["content/post/a/index.md", "content/post/b/index.md", "content/about.md"],
            "content/post/{slug}/index.md",
        ),
        (["content/go/a.md", "content/it/b.md", "themes/x/c.md"], "content/{category}/{slug}.md"),
        (
            ["blog/2025/12/a.md", "blog/2026/01/b.md", "docs/c.md", "docs/d.md"],
            "blog/{year}/{month}/{slug}.md",
        ),
        (["posts/2026-01-01-a/en.md", "posts/2026-01-01-a/ja.md"], "posts/{date}-{slug}/{lang}.md"),
        (["posts/a.md", "posts/a.de.md"], {"en": "posts/{slug}.md", "de": "posts/{slug}.de.md"}),
        (["a/_posts/2026-01-01-a.md", "b/_posts/2026-01-02-b.md"], "{category}/_posts/{date}-{slug}.md"),
        (["app/blog/a/page.mdx", "app/blog/b/page.mdx"], "app/blog/{slug}/page.mdx"),
        (["en/posts/a.md", "jp/posts/a.md"], {"en": "en/posts/{slug}.md", "ja": "jp/posts/{slug}.md"}),
        (
            ["_posts/2026-01-01-a.md", "ja/_posts/2026-01-01-a.md"],
            {"en": "_posts/{date}-{slug}.md", "ja": "ja/_posts/{date}-{slug}.md"},
        ),
    ],
)
def test_the_pattern_of_paths(folder, sites, paths, pattern):
    assert learned(folder, dict.fromkeys(paths, post()))["path"] == pattern


def test_a_blog_goes_on_in_its_newest_ways_and_current_languages(folder, sites):
    old = {
        f"posts/{language}/{n}.markdown": post("2019/01/01") for n in range(25) for language in ("en", "fr")
    }
    new = {f"posts/en/new-{n}/index.md": post("2026-01-01 10:00") for n in range(30)}

    table = learned(folder, old | new)

    assert (table["languages"], table["path"]) == (["en"], "posts/{lang}/{slug}/index.md")
    assert table["date_format"] == "%Y-%m-%d %H:%M"


@pytest.mark.parametrize(
    "files",
    [
        {"config.toml": 'base_url = "/"', "content/a.md": '+++\ntitle = "Zola"\n+++\n'},
        {"_config.yml": "source_dir: source", "source/_posts/2026-01-01-hexo.md": post()},
        {"_posts/next.md": post()},
    ],
)
def test_a_blog_that_only_looks_like_hugo_or_jekyll_is_markdown(folder, sites, files):
    assert learned(folder, files)["generator"] == "markdown"


def test_hugo_is_known_by_its_folders_and_a_date_in_the_year_1_is_no_date(folder, sites):
    files = {
        "config.yaml": "title: Tea",
        "layouts/index.html": "",
        "content/posts/a.md": post("0001-01-01T00:00:00+09:00"),
    }

    assert learned(folder, files)["generator"] == "hugo"


def test_hugos_settings_in_a_file_for_each_language_are_read(folder, sites):
    files = {"config/_default/hugo.toml": ""}
    for code in ("en", "ja"):
        files[f"config/_default/languages.{code}.toml"] = f'contentDir = "content/{code}"'
        files[f"content/{code}/posts/a.md"] = post()

    assert learned(folder, files)["url"] == {"en": "/posts/{slug}/", "ja": "/{lang}/posts/{slug}/"}


def test_a_repository_that_cannot_be_pushed_to_is_added_with_a_warning(folder, sites):
    result = cli("add", "tea", "--repo", Remote(folder, blogs.zenn()).copy)

    assert (result.status, "has `trunk` checked out" in result.err) == (0, True)


def test_files_as_windows_saves_them_teach_the_same(folder, sites):
    saved = {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in blogs.hugo().items()}

    assert learned(folder / "a", saved) | {"repo": ""} == learned(folder / "b", blogs.hugo()) | {"repo": ""}


def test_text_from_the_repository_stays_text_in_sites_toml(folder, sites):
    value = 'x"\n[allow]\ntools = ["bash"] # \\'
    front = '---\ntitle: A\n"a\\n[b]": "x\\"\\n[allow]\\ntools = [\\"bash\\"] # \\\\"\n---\n'

    assert learned(folder, {f"posts/{n}.md": front for n in range(3)})["front_matter"] == {"a\n[b]": value}
