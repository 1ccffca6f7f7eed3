"""What happens to a service without cloudops. Only an apply is done while a stopped run's work is still there."""

from dataclasses import dataclass, replace

from tests.sequences import model
from tests.sequences.command import Command
from tests.sequences.upkeep import can_grow, point_tag_at_what_serves

OWN_STRATEGY_SECONDS = 300


class OtherTool(Command):
    """Puts the version that `choose` gives, if it gives one, on the group that serves."""

    reuse = False

    @classmethod
    def draw(cls, source, service):
        return cls()

    def fits(self, trial):
        has_capacity = all(each.size.desired and each.current in (*each.stack, *each.unseen) for each in trial.states)
        return trial.service.has_other_tools and trial.settled and has_capacity and self.choose(trial) is not None

    def play(self, trial):
        version, [site], [sight] = self.choose(trial), trial.sites, trial.sights
        is_new = site.put(sight.groups[0].name, version, self.reuse)
        # An auto scaling group replaces an instance only once it has gone.
        trial.inline.settle()
        trial.inline.clock.sleep(OWN_STRATEGY_SECONDS if trial.service.declares else 0)

        def change(states):
            [state] = states
            unseen = (*(state.unseen or [state.current]), version)
            state = replace(state, current=version, unseen=unseen, new_template_version=is_new)
            # ECS keeps a history of deployments, so nothing there depends on when cloudops next looks.
            return [(each,) for each in (model.after_other_tools(state) if trial.service.keeps_history else [state])]

        trial.expect_of_others(f"another tool {self.verb} {version}{'' if is_new else ', as it was kept'}", change)


@dataclass(frozen=True)
class OtherDeploy(OtherTool):
    verb = "deploys"

    def choose(self, trial):
        unused = [image for image in model.OTHER_TOOLS if image not in {each.image for each in trial.versions}]
        return trial.states[0].current._replace(image=unused[0]) if unused else None


@dataclass(frozen=True)
class OtherSettings(OtherTool):
    verb = "changes only a setting:"

    def choose(self, trial):
        unused = [setting for setting in model.SETTINGS if setting not in {each.setting for each in trial.versions}]
        return trial.states[0].current._replace(setting=unused[0]) if unused else None


@dataclass(frozen=True)
class OtherReturn(OtherTool):
    verb = "puts back"

    depth: int = 1
    known_bad: bool = False
    # Whether it points at the template version or revision that is there, or makes a copy.
    reuse: bool = False

    @classmethod
    def draw(cls, source, service):
        return cls(source.randint(1, 2), source.random() < 0.25, source.random() < 0.5)

    def choose(self, trial):
        def candidates(state):
            listed = sorted(state.known_bad) if self.known_bad else reversed(state.stack)
            return [each for each in listed if each != state.current and each.image != model.NEVER_HEALTHY]

        first, *others = map(candidates, trial.states)
        certain = [version for version in first if all(version in each for each in others)]
        return certain[: self.depth][-1] if certain else None


@dataclass(frozen=True)
class Apply(Command):
    """Terraform puts the rule back, while a twin that a stopped run left may be in it."""

    @classmethod
    def draw(cls, source, service):
        return cls()

    def fits(self, trial):
        service = trial.service
        left = any(not service.owns(group.name) for sight in trial.sights for group in sight.groups)
        return service.has_a_written_rule and left

    def play(self, trial):
        for apply in trial.applies:
            apply()
        trial.expect_of_others("an apply resets the rule", lambda states: [states])


@dataclass(frozen=True)
class Autoscale(Command):
    desired: int
    region: int = 0

    @classmethod
    def draw(cls, source, service):
        return cls(source.randint(1, 3), source.randrange(len(service.regions)))

    def fits(self, trial):
        sizes = [states[self.region].size for states in trial.possible]
        in_range = all(each.min <= self.desired <= each.max and each.desired != self.desired for each in sizes)
        return trial.settled and in_range and can_grow(trial)

    def play(self, trial):
        point_tag_at_what_serves(trial)
        site = trial.sites[self.region]
        site.set_desired(trial.sights[self.region].groups[0].name, self.desired)

        def change(states):
            states = list(states)
            states[self.region] = replace(
                states[self.region], size=states[self.region].size._replace(desired=self.desired)
            )
            return [tuple(states)]

        where = f" in {site.region}" if trial.sites[1:] else ""
        trial.expect_of_others(f"autoscaling sets the desired size to {self.desired}{where}", change)
