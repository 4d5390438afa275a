"""Every table, and the forms in which it is written."""
