"""The numeric lints: warnings about valid programs whose numbers may still come out wrong. Start at `lint`."""
