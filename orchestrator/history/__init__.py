"""The record of changes: its SQL store, and the workflows that write and read it."""
