"""What `editdesk doctor` asks of the service."""
