"""The run record, old logs and reports."""
