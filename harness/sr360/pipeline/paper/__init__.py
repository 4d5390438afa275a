"""`harness paper`: trains what is missing, and runs all that the tables and figures of the paper need."""
