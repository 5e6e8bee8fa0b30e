"""Writes the Prometheus rules as a PrometheusRule, because kustomize cannot embed a file."""

from pathlib import Path
from textwrap import indent

DEPLOY = Path(__file__).resolve().parent
TARGET = DEPLOY / "kubernetes" / "base" / "prometheusrule.yaml"
_HEAD = """\
# Written from deploy/prometheus/rules by `make generate`. Edit those files.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: f1mon
spec:
  groups:
"""


def wrapped() -> str:
    files = sorted((DEPLOY / "prometheus" / "rules").glob("*.yml"))
    groups = (path.read_text().partition("\ngroups:\n")[2] for path in files)
    return _HEAD + indent("\n".join(groups), "  ")


if __name__ == "__main__":
    TARGET.write_text(wrapped())
