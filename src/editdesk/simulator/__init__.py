"""A local, stateful stand-in for Claude Managed Agents. It shares no code with the rest of editdesk.

It cannot prove that the live service behaves as documented, and its writer is a script, not a model.
Where the service's behaviour is unknown, it takes the less convenient reading.
"""
