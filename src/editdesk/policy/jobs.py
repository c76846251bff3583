"""What a run can do. A job is one definition in JOBS, and the flow that it names."""

import pkgutil
from collections.abc import Container
from typing import Any, Literal

from attrs import evolve, frozen

from editdesk.policy.phases import EDIT, PHASES, VERIFY, Phase

JobName = Literal["write", "revise", "fix"]


@frozen(kw_only=True)
class Job:
    name: JobName
    """As records and drafts have it."""
    flow_name: str
    entrypoint: str
    deployment: str | None
    """None for a job that has a deployment for each site."""
    phases: tuple[Phase, ...] = PHASES
    command: str
    """The command that goes on with a run. Its fields are the site, the key and those of the request."""
    draft_kind: str
    subject: str
    branch: str
    """Those of its commit, the latter on a site that publishes by branch."""
    works_by_passage: bool = False
    """Whether it looks for its own work in the blog. Code may then do all of it, with no key."""

    @property
    def flow(self) -> Any:
        """Prefect is loaded only now."""
        return pkgutil.resolve_name(self.entrypoint)


WRITE = Job(
    name="write",
    flow_name="editdesk-site",
    entrypoint="editdesk.flows.site:site_flow",
    deployment=None,
    command="run {site} --key {key}",
    draft_kind="A new article",
    subject="Add {title}",
    branch="{slug}",
)
REVISE = Job(
    name="revise",
    flow_name="editdesk-revise",
    entrypoint="editdesk.flows.revise:revise_flow",
    deployment="revise",
    command="revise {site} {slug} --key {key} --note {note}",
    draft_kind="A revision of a published article",
    subject="Revise {title}",
    branch="revise-{slug}-{id}",  # The branch that brought the article may still be there.
)
FIX = Job(
    name="fix",
    flow_name="editdesk-fix",
    entrypoint="editdesk.flows.fix:fix_flow",
    deployment="fix",
    phases=(EDIT, VERIFY),
    command="fix {site} --key {key}",
    draft_kind="A fix",
    subject="{title}",
    branch="fix-{id}",
    works_by_passage=True,
)
SEND_BACK = evolve(
    REVISE,
    flow_name="editdesk-revise-draft",
    entrypoint="editdesk.flows.send_back:revise_draft_flow",
    deployment="revise-draft",
    phases=(EDIT, VERIFY),
    command="review revise {site}/{draft} --note {note}",
)
JOBS = (WRITE, REVISE, FIX, SEND_BACK)


def job_named(name: JobName, asked: Container[str] = ()) -> Job:
    """`asked` are the fields of a run's request. A revision that names a draft sends it back."""
    return SEND_BACK if "draft" in asked else next(job for job in JOBS if job.name == name)
