"""Questions about a program that take more than one run: orders, judge and diff."""
