"""The flows: writing, revising and fixing articles, review and report."""
