"""The result files, their record, their statistics, and merging. Reports are made from these alone."""
