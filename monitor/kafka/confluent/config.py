"""Builds a confluent-kafka client from the settings.

Amazon MSK's IAM cannot be used: AWS's token signer is a callback, and `options` holds only text.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Mapping
from math import inf
from typing import Any, TypeVar

from confluent_kafka import KafkaError, KafkaException

from monitor.kafka.causes import client_failure
from monitor.kafka.credentials import reveal, tls_context
from monitor.settings import KafkaSettings

ClientT = TypeVar("ClientT")

# librdkafka reports every retry, and f1mon reports each problem once in its own words.
# To see its log, set a level on this logger.
_log = logging.getLogger("librdkafka")
if _log.level == logging.NOTSET:
    _log.setLevel(logging.CRITICAL + 1)


class ConnectionErrors:
    """What a client has said about its connections. It says so only while it is polled."""

    def __init__(self) -> None:
        self.texts: deque[str] = deque(maxlen=20)
        self._all_down_at = inf

    @property
    def all_down(self) -> bool:
        # Not at once: a host may have another address to try, as localhost has.
        return time.monotonic() - self._all_down_at > 1.0

    def __call__(self, error: KafkaError) -> None:
        self.texts.append(error.str())
        if error.code() == KafkaError._ALL_BROKERS_DOWN:
            self._all_down_at = min(self._all_down_at, time.monotonic())

    def log(self, level: int, template: str, *parts: object) -> None:
        """Makes this the client's logger: a broker that hangs up is only logged."""
        if parts[:1] == ("FAIL",):
            self.texts.append(template % parts)
        _log.log(level, template, *parts)

    @property
    def config(self) -> dict[str, Any]:
        return {"error_cb": self, "logger": self}

    def clear(self) -> None:
        self.texts.clear()
        self._all_down_at = inf


def build(
    kind: Callable[[dict[str, Any]], ClientT],
    settings: KafkaSettings,
    client_config: Mapping[str, Any],
) -> ClientT:
    config = {
        "bootstrap.servers": ",".join(settings.bootstrap_servers),
        "client.id": "f1mon",
        "logger": _log,
        "enable.metrics.push": False,
        "socket.keepalive.enable": True,
        "reconnect.backoff.max.ms": 2000,
        **_security(settings),
        **client_config,
    }
    for name, value in settings.options.items():
        # Variables cannot hold dots.
        config[name if "." in name else name.replace("_", ".")] = value.get_secret_value()
    try:
        return kind(config)
    except (KafkaException, TypeError, ValueError) as error:
        raise client_failure(settings, "confluent-kafka refuses the settings", why(error)) from None


def why(error: Exception) -> str:
    cause = error.args[0] if error.args else error
    return cause.str() if isinstance(cause, KafkaError) else str(cause)


def _security(settings: KafkaSettings) -> dict[str, str]:
    config: dict[str, object] = {"security.protocol": settings.security_protocol}
    if tls := settings.tls:
        tls_context(tls)  # Only to name a bad file in the same words for both clients.
        config |= {
            "ssl.ca.location": tls.ca_file,
            "ssl.certificate.location": tls.cert_file,
            "ssl.key.location": tls.key_file,
            "ssl.key.password": reveal(tls.key_password, tls.key_password_file),
            "ssl.endpoint.identification.algorithm": "https" if tls.verify_hostname else "none",
        }
    if sasl := settings.sasl:
        config |= {
            "sasl.mechanism": sasl.mechanism,
            "sasl.username": sasl.username,
            "sasl.password": reveal(sasl.password, sasl.password_file),
        }
    return {name: str(value) for name, value in config.items() if value is not None}
