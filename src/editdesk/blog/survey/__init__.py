"""What `editdesk add` learns from a repository that it has never seen."""
