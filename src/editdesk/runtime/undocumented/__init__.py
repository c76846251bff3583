"""All that depends on what Prefect does not document. An upgrade of Prefect starts here."""
