"""A broker with TLS, mutual TLS and SASL listeners, and an authorizer."""

import subprocess
from pathlib import Path

from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from tests.broker import LocalBroker
from tests.programs import free_port, require

USER = "watcher"
PASSWORD = "open sesame 7"
KEY_PASSWORD = "unlock-the-key"
LISTENERS = {
    "TLS": "SSL",
    "MTLS": "SSL",
    "SASL": "SASL_PLAINTEXT",
    "BOTH": "SASL_SSL",
    "OAUTH": "SASL_SSL",
}


def make_certificates(folder: Path) -> None:
    """`ca` signs `server`, which names only 127.0.0.1, and `client`. `stranger` signs itself."""
    openssl = require("openssl")

    def make(name: str, subject: str, *more: str) -> None:
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", f"{name}.key"]
        command = [openssl, "req", "-x509", *key, "-out", f"{name}.pem", "-subj", f"/CN={subject}"]
        subprocess.run([*command, *more], cwd=folder, check=True, capture_output=True)

    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    make("ca", "test-authority", "-noenc")
    make("stranger", "stranger", "-noenc")
    make("server", "server", "-noenc", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    make("client", USER, "-passout", f"pass:{KEY_PASSWORD}", *signed)


class SecuredBroker(LocalBroker):
    """The plain listener is a super user's, as is the anonymous user of the TLS one."""

    def __init__(self, directory: Path, certificates: Path) -> None:
        super().__init__(directory)
        self.addresses = {name: f"127.0.0.1:{free_port()}" for name in LISTENERS}
        keystore = directory / "keystore.pem"
        keystore.write_text(
            "".join((certificates / name).read_text() for name in ("server.key", "server.pem"))
        )
        for name, protocol in LISTENERS.items():
            self.properties["listeners"] += f",{name}://{self.addresses[name]}"
            self.properties["advertised.listeners"] += f",{name}://{self.addresses[name]}"
            self.properties["listener.security.protocol.map"] += f",{name}:{protocol}"
        modules = "org.apache.kafka.common.security"
        plain = f'{modules}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
        scram = f"{modules}.scram.ScramLoginModule required;"
        # With no validator named, the broker takes unsigned tokens.
        oauth = (
            f"{modules}.oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker";'
        )
        self.properties |= {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": str(keystore),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": str(certificates / "ca.pem"),
            "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
            "listener.name.mtls.ssl.client.auth": "required",
            "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256",
            "listener.name.sasl.plain.sasl.jaas.config": plain,
            "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
            "listener.name.both.sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.both.scram-sha-512.sasl.jaas.config": scram,
            "listener.name.oauth.sasl.enabled.mechanisms": "OAUTHBEARER",
            "listener.name.oauth.oauthbearer.sasl.jaas.config": oauth,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
        }

    def start(self) -> None:
        super().start()
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            kind = ScramCredentialInfo(mechanism, 4096)
            login = UserScramCredentialUpsertion(USER, kind, PASSWORD.encode())
            self.admin.alter_user_scram_credentials([login])[USER].result()

    def allow(self, name: str, operation: str, kind: str = "TOPIC") -> None:
        """Transactional ids go by prefix, since each worker makes up its own."""
        pattern = "PREFIXED" if kind == "TRANSACTIONAL_ID" else "LITERAL"
        where = ResourceType[kind], name, ResourcePatternType[pattern]
        who = f"User:{USER}", "*"
        rule = AclBinding(*where, *who, AclOperation[operation], AclPermissionType.ALLOW)
        self.admin.create_acls([rule])[rule].result()
