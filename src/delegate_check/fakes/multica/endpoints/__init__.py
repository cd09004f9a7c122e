"""One function an endpoint: it takes an `EndpointCall`, and returns a `Response` or raises a `Refusal`."""
