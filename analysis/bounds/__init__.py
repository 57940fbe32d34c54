"""Which values a result may have: exactly, or within the error that rounding and order allow."""
