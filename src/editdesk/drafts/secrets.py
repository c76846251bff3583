"""Puts back what the store has masked in a draft, on a machine that does not have the draft's own files."""

import contextlib

from editdesk.agents.outputs import download
from editdesk.agents.service import Service, connect, explained
from editdesk.delivery.repository import Repository
from editdesk.drafts.draft import Draft
from editdesk.drafts.store import Drafts
from editdesk.errors import EditdeskError
from editdesk.policy.handback import read_repairs
from editdesk.redaction import unmasked


async def made_whole(drafts: Drafts, draft: Draft) -> Draft:
    """It stays as it is if a person typed the secret, or if the blog or the session is out of reach."""
    repository = drafts.repository_of(draft)
    if draft.has_stand_ins:
        with contextlib.suppress(EditdeskError), explained():
            await repository.fetch_once()
            async with connect(repository.config, needs_key=False) as service:
                origins = await _origins(drafts, repository, service, draft)
            if not draft.is_whole:
                return draft.with_secrets(origins)
            # A person has edited it with the stand-ins in place.
            return draft.but(
                texts={name: unmasked(text, origins[name]) for name, text in draft.texts.items()}
            )
    return draft


async def _origins(drafts: Drafts, repository: Repository, service: Service, draft: Draft) -> dict[str, str]:
    """By file, all that its text came from: the blog or an earlier draft, and then the agent."""
    published = {article.file: article.text for article in (await repository.blog()).articles}
    found = {name: published.get(path, "") for name, path in draft.targets.items()}
    replaced = [(draft.run[0], draft.replaces)] if draft.replaces else []
    for earlier in (await drafts.store.drafts_of(replaced)).values():
        texts = await _origins(drafts, repository, service, earlier)
        found = {name: texts.get(f"{name}.md", "") for name in draft.paths}
    repairs = ""
    if service.has_key:
        found |= {
            code: (await download(service, file, code)).text for code, file in draft.files.items() if file
        }
        answers = [read_repairs((await download(service, file, "")).text, None)[0] for file in draft.repairs]
        repairs = "\n".join(text for answer in answers for text in answer.values())
    return {file: found.get(file.removeprefix("before/")[:-3], "") + repairs for file in draft.file_names}
