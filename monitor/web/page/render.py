"""Templates, the styles and scripts that are inlined, and the policy that allows only those."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from monitor.alerts import wording
from monitor.events.times import to_the_minute
from monitor.metrics.layout import spelled_beta
from monitor.names import printable, slice_name
from monitor.version import VERSION
from monitor.web.page import formats


def _joined(*names: str) -> str:
    static = files("monitor.web.page") / "static"
    return "\n".join((static / name).read_text(encoding="utf-8") for name in names)


def _digest(text: str) -> str:
    return b64encode(sha256(text.encode()).digest()).decode()


def _visible(value: Any) -> Any:
    """Spells out line breaks and direction marks in names. Escaping follows."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _marked(titles: list[str], mark: str) -> list[str]:
    """Column titles with one of the marks that the `head` macro reads, such as "{}?"."""
    return [mark.format(title) for title in titles]


_STYLE = _joined("base.css", "tables.css", "incidents.css", "charts.css", "manual.css")
_SCRIPT = _joined("tables.js", "threshold.js", "incidents.js", "refresh.js")
_POLICY = (
    f"default-src 'none'; style-src 'sha256-{_digest(_STYLE)}'; "
    f"script-src 'sha256-{_digest(_SCRIPT)}'; img-src data:; base-uri 'none'; form-action 'self'"
)

PAGE_HEADERS: dict[str, str] = {
    "Content-Security-Policy": f"{_POLICY}; connect-src 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
}

_templates = Environment(
    loader=PackageLoader("monitor.web.page"),
    autoescape=True,
    auto_reload=False,
    finalize=_visible,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(
    score=formats.score,
    signed=formats.signed,
    percent=formats.percent,
    number=formats.count,
    rough=formats.rough,
    interval=formats.interval,
    duration=formats.duration,
    moment=formats.moment,
    to_the_minute=to_the_minute,
    marked=_marked,
    verbatim=escape,
    threshold=formats.significant,
)
_templates.globals.update(
    style=Markup(_STYLE),
    script=Markup(_SCRIPT),
    policy=_POLICY,
    version=VERSION,
    slice_name=slice_name,
    spelled_beta=spelled_beta,
    binary_mistake=wording.binary_mistake,
    build=_digest(_STYLE + _SCRIPT)[:12],
)


def runbook_page() -> str:
    text = Markup(_joined("runbook.html"))
    return _templates.get_template("runbook.html").render(text=text)


def render(**context: Any) -> str:
    absent: dict[str, Any] = dict.fromkeys(
        ["overview", "long_range", "unknown_model", "unknown_slice", "is_ranged"]
    )
    absent["models"] = []
    return _templates.get_template("page.html").render(absent | context)
