"""Users of a secured cluster, with the rights that docs/reference/kafka.md lists and no others."""

import re
import uuid
from pathlib import Path

from kafka.admin import (
    ACL,
    ACLFilter,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourcePatternFilter,
    ResourceType,
    UserScramCredentialUpsertion,
)

from tests.kafka.process import wait_until

PASSWORD = "correct-horse-7"
_DOCS = Path(__file__).parents[2] / "docs" / "reference" / "kafka.md"


def documented_rights(command):
    """Each (kind of resource, its name, operation) in the command's column of the table."""
    section = _DOCS.read_text().partition("## ACLs")[2].partition("\n## ")[0]
    header, _, *rows = (
        [cell.strip() for cell in line.strip("|").split("|")]
        for line in section.splitlines()
        if line.startswith("|")
    )
    column = [cell.strip("`") for cell in header].index(command)
    return [
        (*re.fullmatch(r"(.+) `(.+)`", row[0]).groups(), operation)
        for row in rows
        for operation in re.findall(r"\w+", row[column])
    ]


def _acl(deployment, user, kind, name, operation):
    match = ACLResourcePatternType.PREFIXED if "*" in name else ACLResourcePatternType.LITERAL
    name = name.replace("NAME", deployment.name).rstrip("*")
    resource = ResourcePattern(ResourceType[kind.upper().replace(" ", "_")], name, match)
    allowed = ACLOperation[re.sub(r"\B(?=[A-Z])", "_", operation).upper()]
    return ACL(f"User:{user}", "*", allowed, ACLPermissionType.ALLOW, resource)


def new_user(deployment, rights, user=None):
    user = user or f"user-{uuid.uuid4().hex[:8]}"
    assert not deployment.admin.create_acls([_acl(deployment, user, *r) for r in rights])["failed"]
    anything = ResourcePatternFilter(ResourceType.ANY, None, ACLResourcePatternType.ANY)
    theirs = ACLFilter(f"User:{user}", "*", ACLOperation.ANY, ACLPermissionType.ANY, anything)
    wait_until(lambda: len(deployment.admin.describe_acls(theirs)[0]) == len(rights), "the ACLs")
    return user


def by_scram(cluster, deployment, rights, mechanism="SCRAM-SHA-512"):
    """The flags that sign in as a new user with these rights."""
    user = f"user-{uuid.uuid4().hex[:8]}"
    credential = UserScramCredentialUpsertion(user, mechanism, PASSWORD)
    deployment.admin.alter_user_scram_credentials([credential])
    new_user(deployment, rights, user)  # Brokers apply these after the password.
    return [
        *("--brokers", cluster.address("SASL_SSL"), "--ssl-cafile", cluster.security.authority),
        *("--sasl-mechanism", mechanism, "--sasl-username", user, "--sasl-password", PASSWORD),
    ]


def by_certificate(cluster, deployment, rights):
    certificate, key = cluster.security.issue(new_user(deployment, rights))
    return [
        *("--brokers", cluster.address("SSL"), "--ssl-cafile", cluster.security.authority),
        *("--ssl-certfile", certificate, "--ssl-keyfile", key),
    ]
