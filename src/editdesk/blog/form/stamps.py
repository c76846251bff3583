"""The date of a new article: in the blog's format, never in the build's future, and after every other."""

from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

from attrs import frozen

from editdesk.blog.conventions import USUAL, Conventions
from editdesk.blog.form.dates import RFC_3339, format_of, has_offset, read_date, write_date
from editdesk.blog.generators import Generator
from editdesk.policy.config import Site


@frozen
class Stamp:
    text: str
    day: date
    warnings: tuple[str, ...] = ()


class Stamper:
    def __init__(self, site: Site, generator: Generator, conventions: Conventions) -> None:
        self._generator = generator
        self._conventions = conventions
        self._zone = ZoneInfo(site.timezone)
        self.key = conventions.date_key
        convention = conventions.keys.get(self.key.lower())
        self.wanted_format = site.date_format or (convention and convention.date_format) or RFC_3339
        self.format = generator.usable_date_format(self.wanted_format)
        self.is_stamped = generator.needs_date or bool(
            site.date_format or (convention and convention.share >= USUAL)
        )
        learned = convention.manner.quote if convention else ""
        self.quote = learned if site.quote_date is None else (learned or '"') * site.quote_date

    def stamp(self, now: datetime) -> Stamp:
        stamp = self.in_format(now, self.format)
        newest = self._newest(now)
        if newest is None or self._instant(stamp.text) > newest[0]:
            return stamp
        # A second article of the day needs a time, in a form that the blog is known to read.
        for format in self._finer_formats():
            if self._instant((finer := self.in_format(now, format)).text) > newest[0]:
                return finer
        warning = (
            f"The date {stamp.text} is not after that of {newest[1]}, so the article may not be listed "
            "first. Check `timezone`, or give `date_format` a time."
        )
        return Stamp(stamp.text, stamp.day, (warning,))

    def in_format(self, now: datetime, format: str) -> Stamp:
        moment = now.astimezone(self._zone)
        if not has_offset(format):
            # The build may read such a date in a zone where that hour has not come yet.
            zones = [self._generator.zone or self._zone, self._generator.reading_zone(format) or self._zone]
            moment = min(map(now.astimezone, zones), key=lambda there: there.replace(tzinfo=None))
        return Stamp(write_date(moment, format), moment.date())

    def as_written(self, text: str, now: datetime) -> Stamp:
        """For a date that a person has set."""
        moment = read_date(text, self.format)
        if moment and self._generator.hides_future and self._instant(text) > now:
            warning = f"The date {text} lies ahead, so the page appears with the first build after it."
            return Stamp(text, moment.date(), (warning,))
        return Stamp(text, (moment or now).date())

    def is_readable(self, text: str) -> bool:
        return bool(read_date(text, self.format)) and self._generator.reads_date(text)

    def _newest(self, now: datetime) -> tuple[datetime, str] | None:
        dated = []
        if self.is_stamped:
            for article in self._conventions.recent:
                if moment := self._conventions.moment(article):
                    instant = self._in_zone(moment, format_of(article.front.text(self.key)) or "")
                    if instant <= now or not self._generator.hides_future:
                        dated.append((instant, article.file))
        return max(dated, default=None)

    def _finer_formats(self) -> list[str]:
        if self._generator.hides_future:
            return [RFC_3339]
        used = (format_of(article.front.text(self.key)) for article in self._conventions.articles)
        return [self._generator.usable_date_format(f) for f in dict.fromkeys(used) if f and "%H" in f]

    def _instant(self, text: str) -> datetime:
        moment = read_date(text, self.format) or datetime.min.replace(tzinfo=UTC)
        return self._in_zone(moment, format_of(text) or self.format)

    def _in_zone(self, moment: datetime, format: str) -> datetime:
        zone = moment.tzinfo or self._generator.reading_zone(format) or self._zone
        return moment.replace(tzinfo=zone)
