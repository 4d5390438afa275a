"""Runs a job somewhere. Every runtime runs the same worker and gets files back."""
