"""The local cloud: moto, with the behaviour of AWS that it lacks put back."""

import os

# Read when moto is imported. Its stock images would cost seconds.
os.environ["MOTO_EC2_LOAD_DEFAULT_AMIS"] = "false"
