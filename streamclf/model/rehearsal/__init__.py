"""Rehearsal: earlier examples, learned again so that new ones do not displace them."""
