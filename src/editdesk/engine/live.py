"""Records whether a pushed article's page has appeared. It pushes nothing and pays for nothing."""

from editdesk.blog.addresses import origin_of
from editdesk.delivery.page import NO_HOST, appears
from editdesk.drafts.folders import Folders
from editdesk.engine.notifications import notify_of
from editdesk.engine.recorder import Recorder
from editdesk.events import Waiting
from editdesk.policy.config import Config


async def wait_until_live(config: Config, recorder: Recorder) -> None:
    """A page that has been waited for once gets one more look, and no second notification."""
    record = recorder.record
    seconds = config.site(record.site).live_within
    url = record.url or ""
    is_due = record.outcome == "published" and not (record.is_live or record.is_on_own_branch)
    if seconds is None or not is_due or (record.passages and not url):
        return
    if not origin_of(url):
        recorder.warn(NO_HOST)
    else:
        is_first = record.is_live is None
        recorder.tell(Waiting(f"{url} to answer"))
        is_live = await appears(url, seconds * is_first)
        recorder.note_live(is_live=is_live)
        if is_first and not is_live and (problem := await notify_of(config, recorder.record)):
            recorder.warn(problem)
    draft = Folders(config).of_run(record.run)
    await recorder.save_again(draft.shown_texts if draft else {})
