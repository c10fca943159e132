"""The writer of `--junitxml`."""

from __future__ import annotations

from typing import Any

import pytest
from _pytest.junitxml import xml_key


def family(config: pytest.Config) -> str | None:
    xml = config.stash.get(xml_key, None)
    return xml and xml.family  # type: ignore[return-value]


def replace_writer(config: pytest.Config, stand_in: Any) -> None:
    config.stash[xml_key] = stand_in
    if not stand_in:
        del config.stash[xml_key]


def add_property(config: pytest.Config, nodeid: str | None, name: str, value: str) -> None:
    xml = config.stash[xml_key]
    if nodeid is None:
        xml.add_global_property(name, value)
    else:
        xml.node_reporter(nodeid).add_attribute(name, value)


def join_late_entry(config: pytest.Config) -> None:
    """A teardown that was reported after its test had ended has got an entry of its own."""
    xml = config.stash.get(xml_key, None)
    if xml is None:
        return
    entries = (reporter.to_xml() for reporter in reversed(xml.node_reporters_ordered))
    late = next(entries)
    own = next(
        (each for each in entries if all(each.get(k) == late.get(k) for k in ("classname", "name"))), None
    )
    # After a failure, a serial run has two entries too.
    if own is not None and own.find("failure") is None:
        own.extend(part for part in late if part.tag != "properties")
        xml.node_reporters_ordered.pop()
        xml.cnt_double_fail_tests += 1
