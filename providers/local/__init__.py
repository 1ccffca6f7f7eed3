"""The local cloud: moto, with the behaviour of AWS that it lacks put back."""
