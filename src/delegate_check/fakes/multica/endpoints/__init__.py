"""One function an endpoint: it takes a `Call`, and returns a `Response` or raises a `Refusal`."""
