"""From a study to candidates, their weights, outputs and scores, and so to results."""
