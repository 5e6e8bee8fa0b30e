"""Settings from `F1MON_*` variables, nested with `__`."""

import logging
from collections.abc import Iterator
from types import NoneType
from typing import Any

from pydantic_settings import BaseSettings, EnvSettingsSource

from monitor.cli.config.syntax import parse
from monitor.cli.config.values import NodeReader
from monitor.names import printable
from monitor.settings.setting_type import Keys, SettingType

_PREFIX = "F1MON_"

log = logging.getLogger(__name__)


def from_variables(file: dict[str, Any], origins: dict[Keys, str]) -> Iterator[dict[str, Any]]:
    """One layer per variable, a section before the keys inside it."""
    # pydantic-settings' own nesting folds the case of model names, drops unknown variables in
    # silence, and loses KAFKA__TLS__CA_FILE when KAFKA__TLS is set too.
    variables = EnvSettingsSource(BaseSettings, case_sensitive=True, env_ignore_empty=True).env_vars
    for name in sorted(variables, key=str.upper):
        is_ours = name.upper().startswith(_PREFIX) and not name.startswith("F1MON_TEST_")
        if is_ours and (keys := _keys(name, file)):
            # A secret that comes from a file often ends in a line break.
            layer = _value(name, str(variables[name]).strip("\r\n"), keys, origins)
            origins[keys] = name
            for key in reversed(keys):
                layer = {key: layer}
            yield layer


def _keys(name: str, file: Any) -> Keys | None:
    keys: Keys = ()
    for part in name[len(_PREFIX) :].split("__"):
        parent = SettingType(keys)
        # A name keeps its case, unless it is the upper case of one name in the file.
        names = file if isinstance(file, dict) else {}
        alike = [name for name in names if name.upper().replace("-", "_") == part]
        key = alike[0] if len(alike) == 1 and part not in names else part
        key = part.lower() if parent.keys else key
        keys, file = (*keys, key), names.get(key)
        if not SettingType(keys).kinds:
            advice = parent.advice(part, likeness=0.75)
            log.warning(printable(f"Ignoring {name}, which is not a setting{advice}"))
            return None
    return keys


def _value(name: str, text: str, keys: Keys, origins: dict[Keys, str]) -> Any:
    setting = SettingType(keys)
    structured = setting.is_list or setting.is_section or setting.keys
    if structured and text.lstrip().startswith(("[", "{")) and (node := parse(text, name)):
        return NodeReader(name, origins).read(node, keys)
    return None if text == "null" and NoneType in setting.kinds else setting.read(text)
