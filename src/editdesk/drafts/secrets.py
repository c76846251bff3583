"""Puts back what the store has masked in a draft, on a machine that does not have the draft's own files."""

import contextlib

from editdesk.agents.outputs import download
from editdesk.agents.service import Service, connect, explained
from editdesk.delivery.repository import Repository
from editdesk.drafts.draft import Draft
from editdesk.drafts.ports import Source
from editdesk.errors import EditdeskError
from editdesk.policy.handback import read_repairs
from editdesk.redaction import unmasked


async def made_whole(source: Source, repository: Repository, draft: Draft) -> Draft:
    """It stays as it is if a person typed the secret, or if the blog or the session is out of reach."""
    if draft.has_stand_ins:
        with contextlib.suppress(EditdeskError), explained():
            await repository.fetch_once()
            async with connect(repository.config, needs_key=False) as service:
                origins = await _origins(source, repository, service, draft)
            if not draft.is_whole:
                return draft.with_secrets(origins)
            # A person has edited it with the stand-ins in place.
            return draft.but(
                texts={name: unmasked(text, origins[name]) for name, text in draft.texts.items()}
            )
    return draft


async def _origins(source: Source, repository: Repository, service: Service, draft: Draft) -> dict[str, str]:
    """By file, all that its text came from: the blog or an earlier draft, and then the agent."""
    published = {article.file: article.text for article in (await repository.blog()).articles}
    found = {name: published.get(path, "") for name, path in draft.targets.items()}
    for earlier in (
        await source.drafts_of([(draft.run[0], draft.replaces)] if draft.replaces else [])
    ).values():
        texts = await _origins(source, repository, service, earlier)
        found = {name: texts.get(f"{name}.md", "") for name in draft.paths}
    repairs = ""
    if service.has_key:
        found |= {
            code: (await download(service, file, code)).text for code, file in draft.files.items() if file
        }
        answers = [read_repairs((await download(service, file, "")).text, None)[0] for file in draft.repairs]
        repairs = "\n".join(text for answer in answers for text in answer.values())
    return {file: found.get(file.removeprefix("before/")[:-3], "") + repairs for file in draft.file_names}
