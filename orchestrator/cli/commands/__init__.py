"""One command a file, named after it. Each defines `command`: a function, or a Typer of subcommands."""
