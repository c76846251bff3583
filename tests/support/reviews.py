"""Reviews, as Prefect's API shows them."""

import json

from tests.support.project import prefect_api, until


class Reviews:
    def __init__(self, project, url=None):
        self._project, self._url = project, url

    def api(self, path, body=None, method="POST"):
        return prefect_api(path, body, method, self._url)

    def waiting(self):
        wanted = {
            "tags": {"all_": [f"site:{self._project.site}"]},
            "state": {"name": {"any_": ["Suspended"]}},
        }
        return self.api(
            "/flow_runs/filter", {"flow_runs": wanted, "deployments": {"name": {"any_": ["review"]}}}
        )

    def one(self, other_than=None):
        """Waits for a question, and not for the one that `other_than` asked."""
        asked = other_than and other_than["state_id"]
        [review] = until(lambda: [r for r in self.waiting() if r["state_id"] != asked], 90, "a review")
        return review

    def now(self, flow_run_id):
        return self.api(f"/flow_runs/{flow_run_id}", method="GET")

    def form(self, review, part):
        key = review["state"]["state_details"]["run_input_keyset"][part]
        [found] = self.api(f"/flow_runs/{review['id']}/input/filter", {"prefix": key})
        return json.loads(found["value"])

    def page(self, review):
        return self.form(review, "description")

    def resume(self, review, **answer):
        return self.api(f"/flow_runs/{review['id']}/resume", {"run_input": answer})["status"]

    def site_run(self, key="k"):
        """What the run that wrote a draft says: its record, state message and summary."""
        record = self._project.records(self._url)[key]
        wanted = {"flow_run_id": {"any_": [record["flow_run_id"]]}, "key": {"like_": "summary-"}}
        summary = self.api("/artifacts/filter", {"artifacts": wanted, "sort": "CREATED_DESC"})[0]["data"]
        return record, self.now(record["flow_run_id"])["state"], summary
