"""Several blogs, one Claude Managed Agent: guarded, resumable article runs on Prefect."""
