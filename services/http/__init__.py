"""The public RPCs over HTTP and JSON. It holds no rule, no state and no key of its own."""
