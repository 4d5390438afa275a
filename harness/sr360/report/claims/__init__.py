"""What the paper claims, beside what a run measured."""
