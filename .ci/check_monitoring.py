#!/usr/bin/env python3
"""Checks the dashboard and the alert rules with promtool, and against a real scrape.

Needs promtool on PATH, and the scrape that `cargo test --test e2e metrics` saves, or another as the argument.
"""

import json
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import yaml

from check_install import report
from check_install_tools import MANIFESTS, ROOT, Json, program, run

MONITORING = MANIFESTS / "chart/monitoring"
ALERT_TESTS = ROOT / ".ci/alerts.test.yaml"
SAVED_SCRAPE = ROOT / "target/tmp/metrics-scrape.txt"
# Prometheus adds these to whatever it scrapes.
TARGET_LABELS = {"job", "instance"}
SELECTOR = re.compile(r"\b((?:kueue|multikueue|mkhub)_\w+)(?:\{([^}]*)\})?")
GROUPING = re.compile(r"\b(?:by|on|without|ignoring)\s*\(([^)]*)\)")
LABEL_VALUES = re.compile(r"label_values\((.*), (\w+)\)")


def alert_groups() -> list[Json]:
    groups: list[Json] = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["spec"]["groups"]
    return groups


def documented_queries() -> list[str]:
    return re.findall(r"```promql\n(.*?)\n```", (ROOT / "docs/metrics.md").read_text(), re.DOTALL)


def queries() -> Iterator[tuple[str, set[str]]]:
    """Each query of the rules, the dashboard and the docs, with the labels that are read off its result."""
    for rule in (rule for group in alert_groups() for rule in group["rules"]):
        yield rule["expr"], set(re.findall(r"\$labels\.(\w+)", json.dumps(rule["annotations"])))
    dashboard = json.loads((MONITORING / "dashboard.json").read_text())
    for target in (target for panel in dashboard["panels"] for target in panel.get("targets", [])):
        legend = re.findall(r"\{\{(\w+)\}\}", target.get("legendFormat", ""))
        yield re.sub(r"\$__(rate_interval|range)", "5m", target["expr"]), set(legend)
    yield from ((query, set()) for query in documented_queries())
    for variable in dashboard["templating"]["list"]:
        if found := LABEL_VALUES.fullmatch(variable["query"]):
            yield found[1], {found[2]}


def promtool_faults(scrape: str) -> Iterator[str]:
    promtool, groups = program("promtool"), alert_groups()
    run(promtool, "check", "metrics", feed=scrape)
    with tempfile.TemporaryDirectory(prefix="mkhub-monitoring-") as directory:
        rules = Path(directory) / "rules.json"
        recorded = [{"record": f"query:{index}", "expr": query} for index, (query, _) in enumerate(queries())]
        rules.write_text(json.dumps({"groups": [*groups, {"name": "syntax", "rules": recorded}]}))
        run(promtool, "check", "rules", rules)
        for rule in (rule for group in groups for rule in group["rules"]):
            del rule["annotations"]
            if not re.search(rf"alertname: {rule['alert']}\b", ALERT_TESTS.read_text()):
                yield f"{rule['alert']} has no test"
        for query in documented_queries():
            if query not in ALERT_TESTS.read_text():
                yield f"{query} has no test"
        rules.write_text(json.dumps({"groups": groups}))
        run(promtool, "test", "rules", shutil.copy(ALERT_TESTS, directory))


def unserved(scrape: str) -> Iterator[str]:
    served: defaultdict[str, set[str]] = defaultdict(set)
    for name, labels in re.findall(r"^(\w+)\{(.*)\} ", scrape, re.MULTILINE):
        served[name] |= TARGET_LABELS | set(re.findall(r'(\w+)="', labels))
    for query, shown in queries():
        grouped = set(re.findall(r"\w+", " ".join(GROUPING.findall(query))))
        if not SELECTOR.search(query):
            yield f"{query} names none of mkhub's metrics"
        if grouped and not shown <= grouped:
            yield f"{query} drops the labels {sorted(shown - grouped)}, which are shown"
        for name, matchers in SELECTOR.findall(query):
            wanted = shown | grouped | set(re.findall(r"(\w+)\s*[=!]", matchers))
            if name not in served:
                yield f"{name} is not served"
            elif missing := wanted - served[name]:
                yield f"{name} lacks the labels {sorted(missing)}"


def undocumented(scrape: str) -> Iterator[str]:
    page = (ROOT / "docs/metrics.md").read_text()
    names = re.findall(r"^# TYPE (?:kueue_(?:local_queue_)?)?(\w+)", scrape, re.MULTILINE)
    names += [rule["alert"] for group in alert_groups() for rule in group["rules"]]
    yield from (f"{name} is missing" for name in names if f"{name}`" not in page)


def main() -> int:
    path = Path(sys.argv[1]) if len(sys.argv) > 1 else SAVED_SCRAPE
    if not path.exists():
        raise SystemExit(f"{path} does not exist; `cargo test --test e2e metrics` saves a scrape")
    scrape = path.read_text()
    passed = report("promtool accepts the scrape, the queries and the alerts' tests", promtool_faults(scrape))
    passed &= report("the scrape has every metric and label that they use", unserved(scrape))
    passed &= report("docs/metrics.md names every metric and alert", undocumented(scrape))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
