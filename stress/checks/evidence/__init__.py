"""Whether the record can support a pass. These never fail."""
