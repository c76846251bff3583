"""The only user of the Anthropic SDK: wire shapes, sessions, turns, files and setup."""
