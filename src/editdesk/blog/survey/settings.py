"""A site's table for sites.toml: each value with its evidence, and what could not be learned."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, get_args
from zoneinfo import ZoneInfo, available_timezones

from attrs import Factory, define, frozen

from editdesk.blog.article import Article
from editdesk.blog.blog import Blog, read_blog
from editdesk.blog.conventions import USUAL, Convention
from editdesk.blog.form.dates import format_of, has_offset
from editdesk.blog.form.keys import CATEGORIES, DESCRIPTIONS, LABELS, TEXTS
from editdesk.blog.guide import categories
from editdesk.blog.survey.structure import Structure, structure
from editdesk.git.clone import Clone
from editdesk.markup.lists import Lists, may_propose
from editdesk.markup.sightings import ListName, PastLimit, Use
from editdesk.markup.values import in_data
from editdesk.policy.config import Site
from editdesk.policy.handback import is_category
from editdesk.redaction import one_line

_LEAST_FOR_A_RULE = 10
"""With fewer articles, a key that all of them have may be there by chance."""
_MOST_LISTED = 100
_USUAL_ZONES = ("Asia/Tokyo", "UTC")


@frozen
class Setting:
    key: str
    value: Any
    evidence: str
    tables: tuple[str, ...] = ()
    """Those below the site's own in which the key stands."""


@define
class Survey:
    settings: list[Setting] = Factory(list)
    unknowns: list[str] = Factory(list)


async def survey(clone: Clone, project_zone: str) -> Survey:
    """It reads the blog as a run will, so what it writes down is what a run would have worked out."""
    found = await structure(clone)
    blog = await read_blog(Site.model_validate({"languages": found.languages, "path": found.path}), clone)
    result = Survey()
    for learned in (
        *_layout(blog, found, clone.branch),
        *_dates(blog),
        _zone(blog, await clone.commit_offsets(), project_zone),
        *_front_matter(blog),
        *_gate(blog),
        *_addresses(blog),
        *_markup(blog),
    ):
        if isinstance(learned, Setting):
            result.settings.append(learned)
        else:
            result.unknowns.append(learned)
    return result


def _layout(blog: Blog, found: Structure, branch: str) -> Iterator[Setting | str]:
    fitting = sum(article.published and bool(article.title) for article in blog.articles)
    yield Setting("branch", branch, "the repository's default branch")
    yield Setting("generator", blog.generator.name, blog.generator.evidence() or "")
    yield Setting("languages", found.languages, found.language_evidence)
    yield Setting("path", found.path, _some(fitting, max(found.size, fitting)))
    others = [f"{folder} ({size})" for folder, size in found.other_collections.most_common(4) if size >= 3]
    if others:
        yield f"There are also pages in {', '.join(others)}. To write there instead, change `path`."


def _dates(blog: Blog) -> Iterator[Setting | str]:
    stamper = blog.form.stamper
    conventions = blog.conventions
    convention = conventions.keys.get(stamper.key.lower())
    if convention and convention.date_format and stamper.is_stamped:
        alike = sum(format_of(", ".join(entry.items)) == stamper.format for _, _, entry in convention.uses)
        evidence = f"{alike} of {len(convention.uses)} dates; the newest is {convention.uses[0][2].items[0]}"
        if stamper.format != stamper.wanted_format:
            evidence = f"{blog.generator.name.title()} cannot read the blog's own {stamper.wanted_format}"
        quoted = sum(bool(entry.quote) for _, _, entry in convention.uses)
        yield Setting("date_key", convention.key, _uses(convention, blog))
        yield Setting("date_format", stamper.format, evidence)
        quoting = f"{quoted} of {len(convention.uses)} dates have quotes"
        yield Setting("quote_date", bool(stamper.quote), quoting)
    elif stamper.is_stamped:
        yield f"The articles have no date key, so a new one gets `{stamper.key}` in RFC 3339. See `date_key`."
    if key := conventions.updated_key:
        yield Setting("updated_key", key, _uses(conventions.keys[key.lower()], blog))


def _zone(blog: Blog, commits: Counter[str], project_zone: str) -> Setting | str:
    if zone := blog.generator.zone:
        return Setting("timezone", zone.key, f"{blog.generator.name.title()}'s settings")
    # Machines write UTC wherever their owner lives, so only another offset says anything.
    written = [m for m in map(blog.conventions.moment, blog.conventions.recent) if m and m.utcoffset()]
    if written:
        offset, count = Counter(moment.utcoffset() for moment in written).most_common(1)[0]
        moment = next(moment for moment in written if moment.utcoffset() == offset)
        evidence = f"{count} of the newest dates have the offset {moment:%z}"
    elif project_zone == "UTC" and (local := [pair for pair in commits.most_common() if int(pair[0])]):
        moment = datetime.now(datetime.strptime(local[0][0], "%z").tzinfo)
        evidence = f"{local[0][1]} of the last {commits.total()} commits have the offset {local[0][0]}"
    else:
        is_exact = has_offset(blog.form.stamper.format)
        advice = "" if is_exact else " Set `timezone` if the dates are in another."
        return f"The repository does not show a time zone, so the project's is used: {project_zone}.{advice}"
    hours = (moment.utcoffset() or timedelta()) / timedelta(hours=1)
    by_hours = [f"Etc/GMT{-int(hours):+}"] if -12 <= hours <= 14 else []
    names = [project_zone, *_USUAL_ZONES, *by_hours, *sorted(available_timezones())]
    fitting = (n for n in names if moment.astimezone(ZoneInfo(n)).utcoffset() == moment.utcoffset())
    return Setting("timezone", next(fitting, "UTC"), evidence)


def _front_matter(blog: Blog) -> Iterator[Setting | str]:
    conventions = blog.conventions
    keys = blog.form.keys
    alike = sum(article.front.format == conventions.format for article in conventions.articles)
    yield Setting("front_matter_format", conventions.format, _some(alike, len(conventions.articles)))
    constants = keys.constants | keys.fixed
    # The slug and the category need no setting: every run writes them where the blog has them.
    constants = {key: value for key, value in constants.items() if value != keys.placed.get(key)}
    for key, value in constants.items():
        evidence = f"{blog.generator.name.title()} needs it"
        if key in keys.constants:
            having = sum(bool(article.front.get(key)) for article in conventions.recent)
            count = having if key in blog.generator.visible else conventions.commonest_value(key)[1]
            evidence = _some(count, len(conventions.recent), "the newest ")
        yield Setting(keys.spelled(key), value, evidence, ("front_matter",))
    for key, convention in conventions.keys.items():
        if key in constants or not convention.share:
            continue
        is_set = key in (*keys.fixed, *keys.by_language, *keys.dates)
        if keys.steers(key) and convention.share >= USUAL and not is_set:
            effect = ", which may list it last" if key in ("weight", "order") else ""
            lack = f"Most articles have `{convention.key}`, and a new one will not{effect}."
            yield f"{lack} See `front_matter`."
        elif convention.names_files and convention.share >= USUAL:
            yield f"Most articles name a picture in `{convention.key}`. Set one in `front_matter` or a draft."
        if is_set or not keys.steers(key):
            yield Setting(convention.key, convention.kind, _uses(convention, blog), ("front_matter_types",))


def _gate(blog: Blog) -> Iterator[Setting | str]:
    conventions = blog.conventions
    keys = blog.form.keys
    asked = {
        name: key.convention
        for name, key in keys.asked.items()
        if key.convention and name not in keys.constants
    }
    required = [
        convention.key
        for name, convention in asked.items()
        if _is_required(name, convention, len(conventions.articles))
    ]
    yield Setting(
        "required", required, "the newest articles have them, and only the agent can write them", ("gate",)
    )
    counts = categories(blog)
    usable = [name for name, _ in counts.most_common(_MOST_LISTED) if is_category(name)]
    if usable and (blog.layout.has("category") or "category" in keys.placed):
        evidence = (
            f"the categories of {_some(sum(counts[name] for name in usable), len(conventions.articles))}"
        )
        yield Setting("category", usable, evidence, ("gate", "values"))
    for name, convention in asked.items():
        is_taxonomy = name == "categories" and 0 < len(convention.values) <= _MOST_LISTED
        is_choice = convention.choices and len(convention.uses) >= _LEAST_FOR_A_RULE
        if (is_taxonomy or is_choice) and name not in ("category", *blog.generator.kinds):
            values = [value for value, _ in convention.values.most_common()]
            yield Setting(
                convention.key, values, f"every value in {_uses(convention, blog)}", ("gate", "values")
            )


def _is_required(name: str, convention: Convention, articles: int) -> bool:
    if name in ("title", *DESCRIPTIONS):
        is_filled_in = all(entry.items for _, _, entry in convention.uses[:10])
        return name == "title" or (convention.share >= USUAL and is_filled_in)
    has_fallback = name in (*LABELS, *CATEGORIES) or convention.choices or convention.kind == "boolean"
    filled_in = sum(bool(entry.items) for _, _, entry in convention.uses)
    is_text = convention.kind == "string" and name != "emoji"
    return is_text and not has_fallback and filled_in == articles >= _LEAST_FOR_A_RULE


def _addresses(blog: Blog) -> Iterator[Setting | str]:
    learned = blog.learned_addresses
    patterns = learned.by_language if learned else {}
    if learned:
        is_shared = len(patterns) == len(blog.site.languages) and len(set(patterns.values())) == 1
        url = next(iter(patterns.values())) if is_shared else patterns
        yield Setting("url", url, learned.evidence, ("gate",))
    if missing := [language for language in blog.site.languages if language not in patterns]:
        yield (
            f"The pattern of the addresses{f' in {missing[0]}' * bool(patterns)} is not known, so links to "
            'the blog are not checked. Set `gate.url`, as in "/posts/{slug}/".'
        )


def _markup(blog: Blog) -> Iterator[Setting | str]:
    counts: dict[ListName, Counter[str]] = {name: Counter() for name in get_args(ListName)}
    withheld = Counter[str]()
    for article in blog.conventions.articles:
        for use in _unlisted_in(article, blog):
            (counts[use.list] if may_propose(use) else withheld)[use.name] += 1
    for key, used in counts.items():
        if names := [name for name, _ in used.most_common(_MOST_LISTED)]:
            evidence = f"{names[0]} is in {_some(used[names[0]], len(blog.conventions.articles))}"
            yield Setting(key, names, evidence + ", the others in no more" * (len(names) > 1), ("gate",))
    if withheld:
        listed = one_line(", ".join(name for name, _ in withheld.most_common()), 200)
        yield f"Some articles use {listed}. Those can run code or show settings, so they are not listed."


def _unlisted_in(article: Article, blog: Blog) -> list[Use]:
    """Each name once. A file beside one article is of no use to the next."""
    uses = {}
    with contextlib.suppress(PastLimit):
        for reading in blog.readings(article):
            lists = Lists(blog.site.gate, reading.dialect)
            data = [entry.value for key, entry in article.front.entries.items() if key.lower() not in TEXTS]
            values = in_data(data, is_text=False)
            for use in (*values, *(sighting for _, sighting in reading.sightings)):
                if isinstance(use, Use) and not lists.allow(use) and not use.name.startswith("./"):
                    uses[use.list, use.name] = use
    return list(uses.values())


def _uses(convention: Convention, blog: Blog) -> str:
    return _some(len(convention.uses), len(blog.conventions.articles))


def _some(count: int, total: int, which: str = "") -> str:
    return f"{count} of {which}{total} article{'s' * (total != 1)}"
