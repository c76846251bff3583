"""sites.lock: the ids of what `setup` created, and hashes of what it sent."""

import hashlib
import json
import tomllib
from pathlib import Path
from typing import Any, Literal

import tomlkit
from pydantic import BaseModel, ValidationError

from editdesk.errors import UsageError
from editdesk.files import read_text, write_atomically
from editdesk.policy.agent import Skill
from editdesk.policy.config import Config


class Entry(BaseModel):
    id: str
    sha256: str
    version: str | None = None


class Lockfile(BaseModel):
    format: Literal[1] = 1
    agent: Entry | None = None
    environment: Entry | None = None
    skills: dict[str, Entry] = {}


def content_hash(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def lockfile_path(config: Config) -> Path:
    return config.path.with_suffix(".lock")


def read_lockfile(config: Config) -> Lockfile:
    path = lockfile_path(config)
    if not path.exists():
        return Lockfile()
    try:
        return Lockfile.model_validate(tomllib.loads(read_text(path)))
    except (tomllib.TOMLDecodeError, ValidationError) as error:
        raise UsageError(
            f"{path} is damaged, or was written by a newer editdesk. Upgrade, or delete it and run "
            "`editdesk setup`, which finds the same agent, environment and skills again."
        ) from error


def write_lockfile(config: Config, lock: Lockfile) -> None:
    document = tomlkit.document()
    document.add(tomlkit.comment("Written by `editdesk setup`. Commit it; do not edit it."))
    document.update({name: value for name, value in lock.model_dump(exclude_none=True).items() if value})
    write_atomically(lockfile_path(config), document.as_string())


class Project:
    """A config together with the ids that `setup` found for it."""

    def __init__(self, config: Config, lock: Lockfile) -> None:
        self.config = config
        self.lock = lock
        self.skills: dict[str, Skill] = {}
        for name, table in config.skills.items():
            if table.id:
                kind = "custom" if table.id.startswith("skill_") else "anthropic"
                self.skills[name] = Skill(table.id, kind)
            elif entry := lock.skills.get(name):
                self.skills[name] = Skill(entry.id, version=entry.version)
        self._skill_names = {skill.id: name for name, skill in self.skills.items()}

    @classmethod
    def of(cls, config: Config) -> "Project":
        return cls(config, read_lockfile(config))

    @property
    def has_agent(self) -> bool:
        return bool(self.config.base.agent_id or self.lock.agent)

    @property
    def agent_id(self) -> str:
        return self.config.base.agent_id or self._locked(self.lock.agent, "agent")

    @property
    def environment_id(self) -> str:
        return self.config.base.environment_id or self._locked(self.lock.environment, "environment")

    def require_setup(self) -> None:
        """Raises what reading a missing id would, but before any work has begun."""
        _ = self.agent_id, self.environment_id

    def skill_name(self, skill: Skill) -> str:
        """A skill of the base that sites.toml does not declare goes by its id."""
        return self._skill_names.get(skill.id, skill.id)

    def _locked(self, entry: Entry | None, kind: str) -> str:
        if entry is None:
            fix = f"Run `editdesk setup`, or set base.{kind}_id in {self.config.path}."
            raise UsageError(f"There is no {kind} yet. {fix}")
        return entry.id
