"""The flows: one site, all sites, review and report."""
