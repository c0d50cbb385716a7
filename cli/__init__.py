"""The `crmscan` and `tfscan` commands. Heavy imports happen inside the command that needs them."""
