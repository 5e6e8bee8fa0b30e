"""The settings file that `f1mon check` prints: what was given, and what the sample adds to it."""

import glob
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

import yaml
from pydantic import SecretStr

from monitor.files.columns import DISPLACED
from monitor.names import printable
from monitor.service.advice import Advice
from monitor.settings import Fields, Settings


class Proposal(NamedTuple):
    """Settings as plain data, and what their reader should know."""

    settings: dict[str, Any]
    remarks: list[str]


def propose(settings: Settings, advice: Advice) -> Proposal:
    given = settings.model_dump(mode="json", exclude_unset=True)
    remarks = [
        f"Add {secret}, which is a secret."
        for secret in _drop_secrets(given, settings.model_dump(exclude_unset=True))
    ]
    added = [
        _added_fields(settings, sample.name, sample.source.fields) for sample in advice.samples
    ]
    sources = given.get("sources", {})
    per_file = {}
    for sample, fields in zip(advice.samples, added, strict=True):
        key = settings.source_key(sample.name)
        if not fields:
            continue
        if key is None and all(other == fields for other in added):
            given["fields"] = given.get("fields", {}) | fields
            continue
        source = sources.get(key, {})
        name = glob.escape(PurePath(sample.name).name)
        per_file[name] = source | {"fields": source.get("fields", {}) | fields}
    if per_file:
        # Before the others, since the first match wins.
        given["sources"] = per_file | sources | per_file
    for guess in advice.guesses:
        given.setdefault("defaults", {}).update(guess.settings)
        remarks.append(guess.remark)
    if advice.withheld:
        remarks.append(
            f"No way to read the answers was found: in the likeliest, {advice.withheld}. "
            "Say where they are with --label and --prediction."
        )
    kept = {key: value for key, value in given.items() if value != {} or key == "join"}
    return Proposal(kept, remarks)


def as_yaml(proposal: Proposal, encoding: str) -> str:
    """Names are escaped unless the terminal can show them all as they are."""
    text = yaml.safe_dump(proposal.settings, sort_keys=False, allow_unicode=True)
    if encoding.lower() != "utf-8" or not text.replace("\n", "").isprintable():
        text = yaml.safe_dump(proposal.settings, sort_keys=False)
    remarks = proposal.remarks
    if not (proposal.settings or remarks):
        remarks = ["There is nothing to set, unless a message above says so."]
    return "".join(f"# {printable(remark)}\n" for remark in remarks) + text


def _drop_secrets(plain: dict[str, Any], typed: dict[str, Any], above: str = "") -> Iterator[str]:
    for key, value in typed.items():
        if isinstance(value, SecretStr):
            del plain[key]
            yield above + key
        elif isinstance(value, dict) and key in plain:
            yield from _drop_secrets(plain[key], value, f"{above}{key}.")


def _added_fields(settings: Settings, name: str, fields: Fields) -> dict[str, Any]:
    before = settings.source(name).fields.model_dump(mode="json")
    after = fields.model_dump(mode="json")
    return {field: path for field, path in after.items() if path not in (before[field], DISPLACED)}
