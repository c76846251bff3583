"""The check of an article by code: the rules, their fixes, passages and repeated topics."""
