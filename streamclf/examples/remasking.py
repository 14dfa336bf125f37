"""Masks the entries that were stored under another `--mask`."""

import logging

import numpy as np
from msgspec.structs import replace

from streamclf.examples.ledger import Ledger
from streamclf.messages.masking import Masker

log = logging.getLogger(__name__)


def remask(ledger: Ledger, masker: Masker) -> None:
    """Mask a committed ledger's entries, and have the old texts and models erased as by `forget`.

    Even if no entry changes, a dead row or an earlier model may hold what is now masked.
    """
    cursors, store, changed, envelopes = ledger.cursors, ledger.store, 0, 0
    for examples, first in ((False, cursors.first_waiting), (True, cursors.first_example)):
        sizes = ((row.sequence, row.size) for row in store.queue(examples, first))
        for entries in store.in_parts(np.fromiter(sizes, (np.int64, 2))):
            envelopes += sum(bool(entry.envelope) for entry in entries)
            for at in masker.apply_to(entries):
                # A new number for the text, so that its old row dies, with all that is keyed by it.
                document = None if entries[at].text is None else cursors.end
                ledger.amend(entries[at], replace(entries[at], document=document))
                changed += 1
            ledger.write({})
    ledger.note_erasure((), removed_any=changed > 0)
    ledger.schedule.edit(erases=True)
    log.info("Stored documents in which something was masked: %d.", changed)
    if envelopes:
        log.warning(
            "Messages that --route-reviewed keeps as they are until their first label: %d.",
            envelopes,
        )
