"""Rehearsal: earlier examples, learned again so that new examples do not displace them."""
