"""What `editdesk setup` creates on the service."""
