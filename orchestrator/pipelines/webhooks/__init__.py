"""Calls to other systems, made from workers."""
