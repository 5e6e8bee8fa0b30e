"""Builds a kafka-python client from the settings."""

import json
import logging
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakSet

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import (
    KafkaConfigurationError,
    KafkaConnectionError,
    KafkaError,
    SaslAuthenticationFailedError,
    UnsupportedSaslMechanismError,
)
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

from monitor.kafka.causes import LOGIN_REFUSED, client_failure, connection_failure
from monitor.kafka.credentials import reveal, tls_context
from monitor.kafka.protocols import REQUEST_SECONDS, KafkaFailure
from monitor.settings import KafkaSettings

_DEFAULTS = {
    **KafkaAdminClient.DEFAULT_CONFIG,
    **KafkaProducer.DEFAULT_CONFIG,
    **KafkaConsumer.DEFAULT_CONFIG,
}
_REFUSALS = (SaslAuthenticationFailedError, UnsupportedSaslMechanismError)

# kafka-python reports every retry, and f1mon reports each problem once in its own words.
# To see its log, set a level on this logger.
_log = logging.getLogger("kafka")
if _log.level == logging.NOTSET:
    _log.setLevel(logging.CRITICAL + 1)


class ConnectionManager(KafkaConnectionManager):  # type: ignore[misc]
    """Remembers why connections failed, which kafka-python only logs before it times out."""

    def __init__(self, net: Any, versions: Any, **config: Any) -> None:
        super().__init__(net, **config)
        self._selector = net
        self._watched: WeakSet[Any] = WeakSet()
        if versions is not None:
            self.broker_version_data = versions
        self._untried = {broker.node_id for broker in self.cluster.bootstrap_brokers()}
        self.errors: deque[str] = deque(maxlen=20)
        # kafka-python 3.0 accepts this option and does not pass it on.
        self.cluster.config["allow_auto_create_topics"] = config.get("allow_auto_create_topics")

    def get_connection(self, node_id: Any, *args: Any, **kwargs: Any) -> Any:
        connection = super().get_connection(node_id, *args, **kwargs)
        if connection not in self._watched:
            self._watched.add(connection)
            knew_versions = connection.broker_version_data is not None
            connection.close_future.add_errback(self._note, connection, knew_versions)
        return connection

    def _note(self, connection: Any, knew_versions: bool, error: Exception) -> None:
        # A login follows the exchange of versions, so learning them shows that it had begun.
        was_logging_in = (
            connection.sasl_enabled
            and not knew_versions
            and connection.broker_version_data is not None
            and not connection.init_future.succeeded()
        )
        # A broker refuses a login and hangs up, and kafka-python reads the refusal only if it
        # arrives well before the hang-up. Both outcomes get one text, so that it is logged once.
        was_cut_off = was_logging_in and isinstance(error, KafkaConnectionError)
        if was_cut_off or isinstance(error, _REFUSALS):
            self.errors.append(LOGIN_REFUSED)
        else:
            self.errors.append(f"{error} {error!r}")
        self._untried.discard(connection.node_id)
        if self.broker_version_data is None and not self._untried:
            # Ends the constructor's wait: each server has said no, and the caller retries.
            self._selector.call_soon(self.close)


class _Network(NamedTuple):
    """What a client's constructor asked for."""

    client: Any
    connections: ConnectionManager


def build(
    kind: Any, settings: KafkaSettings, client_config: Mapping[str, Any], versions: Any = None
) -> tuple[Any, ConnectionManager]:
    """Blocks until a broker answers, unless another client has learned its `versions`."""
    made: list[_Network] = []

    def network(**config: Any) -> Any:
        net = NetworkSelector(**config)
        connections = ConnectionManager(net, versions, **config)
        made.append(_Network(KafkaNetClient(net, connections), connections))
        return made[0].client

    config = {
        "bootstrap_servers": settings.bootstrap_servers,
        "client_id": "f1mon",
        "bootstrap_timeout_ms": int(REQUEST_SECONDS * 1000),
        "reconnect_backoff_max_ms": 2000,
        "metrics_enabled": False,
        "kafka_client": network,
        **_security(settings),
        **client_config,
        **_options(settings),
    }
    try:
        client = kind(**{name: config[name] for name in config.keys() & kind.DEFAULT_CONFIG})
    except Exception as error:  # noqa: BLE001 (a bad option can raise anything)
        # A constructor that fails leaves its thread and sockets behind.
        errors = [text for _, connections in made for text in list(connections.errors)]
        for half_open, _ in made:
            half_open.close()
        if isinstance(error, KafkaError) and not isinstance(error, KafkaConfigurationError):
            raise connection_failure(settings, errors) from None
        raise client_failure(settings, "kafka-python refuses the settings", error) from None
    return client, made[0].connections


def _security(settings: KafkaSettings) -> dict[str, Any]:
    config: dict[str, Any] = {"security_protocol": settings.security_protocol}
    if settings.tls:
        config["ssl_context"] = tls_context(settings.tls)
    # It takes OAuth tokens only from a Python object, which settings cannot give it. `options` can
    # select its own AWS_MSK_IAM mechanism, which needs botocore and has not been tested.
    if sasl := settings.sasl:
        config["sasl_mechanism"] = sasl.mechanism
        config["sasl_plain_username"] = sasl.username
        config["sasl_plain_password"] = reveal(sasl.password, sasl.password_file)
    return config


def _options(settings: KafkaSettings) -> dict[str, Any]:
    options = {}
    for spelled, secret in settings.options.items():
        name = spelled.replace(".", "_")
        if name not in _DEFAULTS:
            raise KafkaFailure(f"kafka-python refuses the settings: it has no option {spelled}.")
        options[name] = text = secret.get_secret_value()
        if isinstance(_DEFAULTS[name], int | float) or name.endswith("_bytes"):
            with suppress(ValueError):
                options[name] = json.loads(text.lower())
            if not isinstance(options[name], int | float):
                raise KafkaFailure(f"kafka-python refuses the settings: {spelled} has a bad value.")
    return options
