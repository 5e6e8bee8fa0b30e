"""Pieces of PromQL.

Variables go in backquoted strings, which have no escapes: by default Grafana does not escape a
double quote in a value. Copies of `run` export the same series, so they are merged with `max`.
"""

JOB = "job=~`${job:regex}`"
MODEL = "model=`${model:raw}`"
MODELS = "model=~`${models:regex}`"
WINDOW = "window=`${window:raw}`"
WHOLE = 'segment=""'
WORKERS = 'job=~"f1mon-count.*"'


def series(name: str, *matchers: str) -> str:
    return f"f1mon_{name}{{{', '.join((JOB, *matchers))}}}"


def merged(name: str, by: str, *matchers: str) -> str:
    return f"max by ({by}) ({series(name, *matchers)})"


def total(expression: str, by: str = "") -> str:
    """Copies of one monitor are merged, and different monitors added."""
    return f"sum by ({by}) (max by ({', '.join(filter(None, ('job', by)))}) ({expression}))"


def rate(name: str, by: str = "", *matchers: str) -> str:
    return total(f"rate({series(name, *matchers)}[$__rate_interval])", by)


def lowest(name: str, by: str, *matchers: str) -> str:
    """The ten lowest over the whole time range, so that lines do not come and go."""
    mean = f"max by ({by}) (avg_over_time({series(name, *matchers)}[$__range] @ end()))"
    return f"{merged(name, by, *matchers)} and bottomk(10, {mean})"
