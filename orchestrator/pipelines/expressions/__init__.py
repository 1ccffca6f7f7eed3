"""The `${...}` language: a part of SpEL that sees JSON values and nothing else."""
