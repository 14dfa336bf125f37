"""What the API takes at most."""

LARGEST_BODY = 16 << 20
MOST_MESSAGES = 10_000
"""In one request."""
MOST_BYTES_IN_HAND = 128 << 20
"""Of the bodies of all the requests that are being read or answered."""
MOST_CONNECTIONS = 256
BODY_SECONDS = 30.0
"""How long a body may take to arrive."""
READY_SECONDS = 10.0
"""How long a request waits for a service that is still starting."""
