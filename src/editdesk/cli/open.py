"""`editdesk open`."""

from editdesk.cli.shared.output import tell
from editdesk.deployments.server.location import address_of_serve, secret_of_serve
from editdesk.errors import EditdeskError
from editdesk.policy.config_file import load_config
from editdesk.runtime.undocumented.login import login_link, open_in_browser


def open() -> None:
    """Print, and open in your browser, a link that logs you in to the UI of `editdesk serve`."""
    project = load_config().folder
    if not (api_url := address_of_serve(project)):
        raise EditdeskError(f"No UI is running for {project}. Start `editdesk serve` there first.")
    if not (secret := secret_of_serve(project, api_url)):
        raise EditdeskError("`editdesk serve` was started by an earlier release. Start it again.")
    link = login_link(api_url.removesuffix("/api"), secret)
    print(link, flush=True)  # `show` would take the secret out.
    if not open_in_browser(project, link):
        tell("No browser could be started here. Paste the link into yours.")
