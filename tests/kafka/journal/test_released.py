"""A service that a release left by a crash is recovered by every later release.

Each archive in `released/` holds the state directory, the journal and the input of such a service.
Its last checkpoint is in the middle of the journal, and some documents still wait for labels.
From 0.3.0 on, an undo and its rebuild's takeover come after that checkpoint.
"""

import json
import subprocess
from pathlib import Path

import pytest

from tests.kafka.deployment import LIGHT, Deployment
from tests.kafka.load import assert_exactly_once

RELEASED = Path(__file__).with_name("released")


@pytest.mark.parametrize("archive", sorted(RELEASED.iterdir()), ids=lambda path: path.name)
def test_a_released_journal_is_recovered(archive, broker, tmp_path):
    subprocess.run(["tar", "-xf", archive], cwd=tmp_path, check=True)
    saved = json.loads((tmp_path / "kafka.json").read_text())
    with Deployment(broker, saved["name"], tmp_path) as deployment:
        deployment.create(*saved["topics"])
        described = deployment.admin.describe_topics(list(map(deployment.topic, saved["topics"])))
        new_ids = {each["name"]: str(each["topic_id"]) for each in described}
        for role, records in saved["topics"].items():
            producer = deployment.producer()
            if role == "journal":  # The checkpoint names an offset, and markers take offsets too.
                producer = deployment.producer(transactional_id=f"{deployment.name}.run")
                producer.init_transactions()
            for offset, value, timestamp in records:
                for topic, old_id in saved["topic_ids"].items():
                    value = value.replace(old_id, new_ids[topic])
                if role == "journal":
                    producer.begin_transaction()
                [sent] = deployment.send(role, [value.encode()], producer, timestamp_ms=timestamp)
                if role == "journal":
                    producer.commit_transaction()
                assert sent.offset == offset or role == "predictions"

        service = deployment.run(*LIGHT, "--retention", "36500d")
        service.says(f"Recovered {saved['to_recover']} records").ready()
        deployment.send("labels", saved["owed_labels"])
        assert_exactly_once(deployment, service, saved["documents"])
