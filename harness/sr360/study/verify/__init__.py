"""`harness verify`: repeats a run from its record, and names what differs."""
