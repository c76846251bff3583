"""`python -m benchmarks [NAME...]` prints each measure beside its target; see docs/performance.md."""

import sys
import tempfile

from tests.support.isolation import isolate

with tempfile.TemporaryDirectory(prefix="editdesk-bench-") as home:
    isolate(home)
    from benchmarks import age, changes, claims, reading, runs, size

    usual = [runs.one_site, runs.two_thousand, runs.rate_limit, runs.many_events, runs.start_up, runs.trigger]
    usual += [runs.deploy, reading.report, reading.old_log, reading.check, reading.add]
    usual += [reading.large_file, runs.large_blog, changes.repair, changes.revision, changes.own_fixes]
    usual += [age.aged_run, age.aged_reading, age.idle_serve, size.installed_size, claims.matching]
    on_request = [runs.two_hundred, claims.wice_quotations, claims.wice_verdicts]
    by_name = {benchmark.__name__: benchmark for benchmark in [*on_request, *usual]}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"There is no benchmark {min(unknown)}. Use: {', '.join(by_name)}.")
    print("| Measure | Result | Target |\n|---|---|---|")
    for benchmark in [by_name[name] for name in sys.argv[1:]] or usual:
        for row in benchmark():
            print(f"| {' | '.join(row)} |", flush=True)
