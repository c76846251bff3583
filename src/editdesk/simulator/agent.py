"""What a session's agent does in a turn: its tool calls and its files, by script or from a folder."""

import re
from collections.abc import Callable, Iterable, Mapping

from editdesk.simulator import repairer, verifier, writer
from editdesk.simulator.answers import Answers
from editdesk.simulator.basics import Json, text_content
from editdesk.simulator.configuration import enabled_tools
from editdesk.simulator.script import Mishap, Script
from editdesk.simulator.web import Web, failure

_USUAL_TOOL = {"edit": "read", "verify": "bash"}
_ERRAND = re.compile(r"^- Call `(\w+)`(?: on ([^\s,]+))?", re.MULTILINE)
_WORD = re.compile(r"code word is (\w+)")
_SPOILT = {"bad_files": "{", "huge_file": " " * 5_000_001}


class Agent:
    def __init__(
        self,
        session: Json,
        mounted: Mapping[str, str],
        script: Script,
        emit: Callable[..., Json],
        answers: Answers | None,
    ) -> None:
        self._session = session
        self._as_created = session["agent"]
        self._mounted = mounted
        self._script = script
        self._emit = emit
        self._answers = answers
        self._web = Web(script)

    def begin(self, message: str) -> str | None:
        """Makes the script's calls. Returns the answer if the message lists the calls to make."""
        conditions = self._script.conditions
        phase = writer.requested(message)[0]
        self._web.show(message)
        if self._answers:
            return None
        if errands := _ERRAND.findall(message):
            return self._run_errands(errands)
        if phase == "research":
            self._research(writer.sources(message), conditions.fetches, conditions.pages)
        else:
            self._use(_USUAL_TOOL.get(phase, "read"), {}, dict)
        return None

    async def files(self, message: str, answer: str | None, mishap: Mishap | None) -> dict[str, bytes]:
        names = writer.requested(message)[1]
        if self._answers and names:
            system = self._session["agent"]["system"] or ""
            files, pages = await self._answers.ask(message, names, system, self._tools, self._mounted)
            if pages:
                self._research(list(pages), (), pages)
            return files
        kind = mishap.kind if mishap else ""
        texts = {name: _SPOILT.get(kind) or answer or self._written(name, message, mishap) for name in names}
        return {} if kind == "no_files" else {name: text.encode() for name, text in texts.items()}

    @property
    def _tools(self) -> list[str]:
        is_stale = self._script.conditions.departure == "swap_unheeded"
        return sorted(enabled_tools(self._as_created if is_stale else self._session["agent"]))

    def _written(self, name: str, message: str, mishap: Mishap | None) -> str:
        if name.endswith("passages.json"):
            return repairer.answer(message, mishap)
        if name.endswith("verdict.json"):
            return verifier.verdict(message, self._mounted, self._web.read, mishap)
        text = writer.write(name, message)
        if not mishap or (mishap.language and not name.endswith(f"-{mishap.language}.md")):
            return text
        if mishap.kind == "front_matter":
            return text.replace("\n---\n", f"\n{mishap.text}\n---\n", 1)
        if mishap.kind == "wrong_figure":
            return text.replace("[15", "[50")
        return f"{text}\n{mishap.text}\n" if mishap.kind == "flawed" else text

    def _research(self, found: list[str], others: Iterable[str], pages: Mapping[str, str]) -> None:
        self._use("web_search", {"query": "(simulated)"}, lambda: self._web.search(found, pages))
        for address in dict.fromkeys([*found, *others]):
            self._fetch(address, pages)

    def _fetch(self, address: str, pages: Mapping[str, str]) -> None:
        self._use("web_fetch", {"url": address}, lambda: self._web.fetch(address, pages))

    def _run_errands(self, errands: list[tuple[str, str]]) -> str:
        conditions = self._script.conditions
        mounted = {} if conditions.departure == "mounts_empty" else self._mounted
        for tool, place in errands:
            if tool == "web_search":
                self._use(
                    tool, {"query": "(simulated)"}, lambda: self._web.search(["https://example.com/"], {})
                )
            elif tool == "web_fetch":
                self._fetch(place, conditions.pages)
            elif place:
                read = (
                    text_content(mounted[place]) if place in mounted else failure("(simulated) No such file.")
                )
                self._use(tool, {"file_path": place}, read.copy)
            else:
                self._use(tool, {}, dict)
        system = "" if conditions.departure == "system_unheeded" else self._session["agent"]["system"] or ""
        return " ".join(["(simulated)", *_WORD.findall("\n".join([system, *mounted.values()]))])

    def _use(self, tool: str, given: Json, result: Callable[[], Json]) -> None:
        """Does nothing unless the session has the tool."""
        if tool in self._tools:
            call = self._emit("agent.tool_use", name=tool, input=given, evaluated_permission="allow")
            self._emit("agent.tool_result", tool_use_id=call["id"], **{"is_error": False} | result())
