"""Machines that share the ports in memory, each with a drafts folder of its own."""

import asyncio
import shutil

from editdesk.drafts.latest import waiting_drafts
from editdesk.policy.config_file import load_config
from tests.support.jobs import decisions_in_memory


class Machine:
    def __init__(self, project, name=""):
        self.project, self.folder = project, project.folder / name
        if name:
            self.folder.mkdir()
            shutil.copy(project.folder / "sites.toml", self.folder)

    @property
    def decisions(self):
        return decisions_in_memory(self.project, load_config(self.folder / "sites.toml"))

    @property
    def draft(self):
        """As its folder has it."""
        return self.decisions.drafts.folders.of_run((self.project.site, "k"))

    def type(self, line):
        path = self.draft.paths["en"]
        path.write_text(f"{path.read_text()}\n{line}\n")

    def sweep(self):
        problems = []
        asyncio.run(self.decisions.drafts.sweep(problems.append))
        return problems

    def waiting(self):
        drafts = self.decisions.drafts
        return asyncio.run(waiting_drafts(drafts.store, drafts.folders))

    def find(self, name="k"):
        return asyncio.run(self.decisions.find(name))

    def fetch(self):
        return self.decisions.drafts.folders.write(self.find())

    def approve(self, name="k"):
        return asyncio.run(self.decisions.approve(self.find(name)))

    def approve_as_shown(self):
        [question] = self.project.ports.reviews.asked.values()
        return asyncio.run(self.decisions.approve(self.find(), question=question))

    def reject(self, note=None, name="k"):
        return asyncio.run(self.decisions.reject(self.find(name), note))

    def reopen(self):
        return asyncio.run(self.decisions.reopen(self.find()))
