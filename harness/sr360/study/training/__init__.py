"""Starts, resumes and finds the trainings in the store."""
