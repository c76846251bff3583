"""One site's run: its record, its conversation and its desk. Every task takes it as the first argument."""

import asyncio
import contextlib
from collections.abc import Callable
from contextvars import ContextVar

import httpx

from editdesk.agents.conversation import Conversation
from editdesk.agents.marks import Ending, Mark, run_metadata
from editdesk.agents.transcript import Event, text_of, tool_of
from editdesk.articles.desk import Desk
from editdesk.articles.guide import material
from editdesk.errors import GitError, OverBudget, Superseded
from editdesk.history.record import RunRecord
from editdesk.redaction import one_line
from editdesk.tasks.batch import Batch
from editdesk.tasks.claims import Claim
from editdesk.tasks.recording import note_sessions

observer: ContextVar[Callable[[RunRecord, str], None]] = ContextVar(
    "observer", default=lambda record, doing: None
)
"""Is told of each record as it changes, and of what its run is doing."""

_MOST_LINES_PER_TURN = 200
_SAVE_SPACING = 0.1
_TOOL_USES = ("agent.tool_use", "agent.mcp_tool_use", "agent.custom_tool_use")


class Run:
    def __init__(self, batch: Batch, site: str) -> None:
        self.batch, self.site, self.key = batch, site, batch.key
        self.request = batch.request
        self.settings = batch.config.site(site)
        self.record = RunRecord(key=self.key, site=site, flow_run_id=str(batch.attempt.flow_run.id))
        self.conversation = Conversation(batch.service, batch.roster, batch.uploads, batch.project, self)
        self.desk = Desk(batch.config, site)
        self.claim: Claim | None = None
        self.has_taken_over = False
        self.earlier_ending: Ending | None = None
        """Set if an earlier attempt finished the work but not the record."""
        self.texts: dict[str, str] = {}
        """The latest version of the article, by language."""
        self.fetch_error: GitError | None = None
        self._is_reserved = self._is_fetched = False
        self._lines_left = _MOST_LINES_PER_TURN
        self._saving: asyncio.Task[None] | None = None
        self._is_saved = True
        self._writing = asyncio.Lock()

    def metadata(self) -> dict[str, str]:
        return run_metadata(self.site, self.key, self.request)

    async def material(self) -> dict[str, str]:
        """The files to mount in a new session."""
        if not (self.desk.clone or self.settings.notes or self.desk.drafts.all()):
            return {}
        return await asyncio.to_thread(material, await self.desk.library(self.key))

    @property
    def will_push(self) -> bool:
        return self.settings.publish != "draft" and not self.request.draft_only

    async def fence(self) -> None:
        """Stands before every call that costs money."""
        if not self._is_reserved:
            await self.stop_saving()
            if objection := await self.batch.reserve(self.record):
                raise OverBudget(objection)
            self._is_reserved = True
            self.save_soon()
        await self.confirm_claim()

    async def confirm_claim(self) -> None:
        if not (self.claim and await self.batch.claims.is_held(self.claim)):
            raise Superseded(f"{self.site}: a newer attempt has taken over the run {self.key}.")

    async def fetch_repository(self) -> None:
        clone = self.desk.clone
        if clone is None or self._is_fetched:
            return
        try:
            await clone.fetch()
        except GitError as error:
            if not clone.exists:
                raise
            await clone.open()
            self.fetch_error = error
            self.warn(f"The repository is read as it was last fetched. {error}")
        self._is_fetched = True

    def say(self, doing: str) -> None:
        self.batch.log.info("%s: %s", self.site, doing)
        self.update_record()
        observer.get()(self.record, doing)

    def warn(self, warning: str) -> None:
        if warning not in self.record.warnings:
            self.record.warnings.append(warning)
            self.batch.log.warning("%s: %s", self.site, warning)

    def turn_begun(self, mark: Mark) -> None:
        self._lines_left = _MOST_LINES_PER_TURN
        self.say(f"{mark.phase} (turn {mark.turn})")

    def heard(self, event: Event) -> None:
        if event["type"] == "user.message":
            self.save_soon()
        elif self._lines_left and event["type"] in ("agent.message", *_TOOL_USES):
            self._lines_left -= 1
            line = (
                f"uses {tool_of(event)}" if event["type"] in _TOOL_USES else f"says: {text_of(event)[:2000]}"
            )
            more = "" if self._lines_left else " (the rest of this turn is in the Claude Console)"
            self.batch.log.info("%s: the agent %s%s", self.site, one_line(line, 400), more)

    def save_soon(self) -> None:
        """In the background: a slow or absent Prefect server must not keep a turn from being followed."""
        self._is_saved = False
        if self.record.outcome == "running" and (self._saving is None or self._saving.done()):
            self._saving = asyncio.create_task(self._keep_saving())

    async def stop_saving(self) -> None:
        """Lets a write that is under way finish, and drops one that has not begun."""
        async with self._writing:
            if self._saving:
                self._saving.cancel()
                self._saving = None

    def update_record(self) -> None:
        note_sessions(self.record, self.conversation.sessions, self.conversation.failures)

    async def aclose(self) -> None:
        await self.conversation.close()
        if self._saving:
            self._saving.cancel()

    async def _keep_saving(self) -> None:
        while not self._is_saved:
            async with self.batch.interim_saves:
                # This also joins changes that come in a bunch, such as a new session and its first turn.
                await asyncio.sleep(_SAVE_SPACING)
                async with self.batch.attempt.calls, self._writing:
                    self._is_saved = True
                    self.update_record()
                    with contextlib.suppress(httpx.HTTPError):
                        await self.batch.store.save(self.record)
