"""From an experiment to jobs, and from jobs to results."""
