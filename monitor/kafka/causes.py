"""Turns either client's errors into one sentence that names the cause.

A sentence stays the same from one attempt to the next, so that it is logged once.
"""

import re
from collections.abc import Iterable

from monitor.kafka.protocols import KafkaFailure, TopicFault
from monitor.settings import KafkaSettings

LOGIN_REFUSED = "login refused for an unknown reason"
"""What to pass as an error when a client cannot say why a broker ended a login."""

# The most telling first. The patterns are the words of OpenSSL, the broker and both clients.
_CAUSES = [
    (
        r"failed to acquire sasl oauthbearer token",
        "needs an OAuth token, and none was issued: check sasl.oauthbearer.* in kafka.options",
    ),
    (
        r"unsupported ?sasl ?mechanism",
        "does not offer the SASL mechanism in kafka.sasl.mechanism",
    ),
    (
        r"illegal ?sasl ?state|not valid in current sasl state",
        "does not use SASL on this port: remove kafka.sasl",
    ),
    (
        LOGIN_REFUSED,
        "refused the username or password, or the SASL mechanism in kafka.sasl.mechanism",
    ),
    (
        r"authentication ?(failed|error)",
        "refused the username or password",
    ),
    (
        r"certificate verify failed",
        "has a certificate that is not trusted or does not name this host: check kafka.tls.ca_file",
    ),
    (
        r"alert.(bad.certificate|certificate.\w+|unknown.ca)",
        "wants a client certificate that it trusts: check kafka.tls.cert_file",
    ),
    (
        r"connection ?refused|econnrefused",
        "cannot be reached",
    ),
    (
        r"failed to resolve|dns",
        "cannot be reached: a broker's host name does not resolve",
    ),
    (
        r"disconnected|handshake|reset by peer|invalid ?receive|response size|frame length",
        "closes the connection: check that kafka.tls and kafka.sasl suit this port",
    ),
]
_SECRET_OPTION = re.compile(r"password|secret|key|token|config|proxy", re.IGNORECASE)


def connection_failure(settings: KafkaSettings, errors: Iterable[object]) -> KafkaFailure:
    text = "\n".join(map(str, errors)).lower()
    causes = (cause for pattern, cause in _CAUSES if re.search(pattern, text))
    servers = ",".join(settings.bootstrap_servers)
    return KafkaFailure(f"Kafka at {servers} {next(causes, 'cannot be reached')}.")


def client_failure(settings: KafkaSettings, what: str, error: object) -> KafkaFailure:
    """For errors with no better words than the client's own, which may quote an option."""
    text = " ".join(str(error).split()).rstrip(".")
    secrets = [value for name, value in settings.options.items() if _SECRET_OPTION.search(name)]
    if settings.sasl and settings.sasl.password:
        secrets.append(settings.sasl.password)
    for secret in filter(None, secrets):
        text = text.replace(" ".join(secret.get_secret_value().split()), "***")
    return KafkaFailure(f"{what}: {text}.")


def no_transactions(settings: KafkaSettings, error: object) -> KafkaFailure:
    """Azure Event Hubs, for one, offers them on some tiers only."""
    cause = client_failure(settings, "Kafka did not let this worker begin transactions", error)
    return KafkaFailure(
        f"{cause} Workers need a cluster that offers them, and Write on the transactional ids "
        f"{settings.group_id}-count-*. `run` without kafka.tally_topic needs neither."
    )


def topic_problem(topic: str, fault: TopicFault) -> str:
    return {
        TopicFault.MISSING: f"Topic {topic} does not exist yet.",
        TopicFault.DENIED: (
            f"Access to topic {topic} is denied: f1mon needs Read and Describe on it."
        ),
        TopicFault.INVALID: f"{topic!r} is not a valid name for a topic.",
        TopicFault.UNAVAILABLE: f"Topic {topic} has partitions that no broker serves.",
    }[fault]
