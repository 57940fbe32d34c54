"""The conformance suite, the backends that it runs on, and its reports."""
