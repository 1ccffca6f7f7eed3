"""How each call is made against Temporal. A client that goes through `cloudops serve` loads none of this."""
