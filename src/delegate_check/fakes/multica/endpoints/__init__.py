"""One function per endpoint. Each takes an `EndpointCall`, and returns a `Response` or raises a `Refusal`."""
