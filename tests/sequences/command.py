"""What every command of a sequence has.

A command is drawn without knowing the state, so that any may be taken out of a sequence. `draw` makes one, `fits` says
whether the model can judge it now, `play` runs and judges it, and `simpler` offers the shrinker plainer forms.
A new one also needs a weight in `generator.py`.
"""

from dataclasses import MISSING, fields, replace
from functools import partial

TASKS = {"passes": ["./migrate"], "fails": ["false"]}


def sometimes(source, chance, value):
    return value if source.random() < chance else None


class Command:
    # Whether it sends a key that the first release refuses.
    uses_new_keys = False
    reaches_the_partner = False

    def fits(self, trial):
        return True

    def simpler(self):
        optional = [each for each in fields(self) if each.default is not MISSING]
        return [
            replace(self, **{each.name: each.default}) for each in optional if getattr(self, each.name) != each.default
        ]


def offer_retry(trial, run, play):
    if not run.result.succeeded or run.result_is_lost:
        trial.retry = partial(play, earlier=run.left_to_retry, retry=True)
