"""From a config file, a preset or a dict to the trials of its grid."""

import functools
import itertools
import json
import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from novelty_envs import user_code
from novelty_envs.batched import Description
from novelty_envs.catalog import FAMILIES, load_task, task_from
from novelty_envs.documents import InputError, hint, validate
from novelty_envs.stepping import episode_lengths, runs_past, shows_success
from rllib_novelty.config import limits, memory
from rllib_novelty.config.defaults import BATCH_KEYS, defaults_for, smaller_batches
from rllib_novelty.config.identity import reads_of
from rllib_novelty.config.idle import idle_keys
from rllib_novelty.config.keys import nested
from rllib_novelty.config.schema import STOCK, Bonus, TrialConfig
from rllib_novelty.config.secrets import secrets_in
from rllib_novelty.config.sections import OPEN_SECTIONS
from rllib_novelty.names import LEARNERS
from rllib_novelty.planning.idle_keys import refuse_idle_keys
from rllib_novelty.planning.outline import Keys, Named, read_outline
from rllib_novelty.planning.paths import Source
from rllib_novelty.runs import initial
from rllib_novelty.runs.shared_steps import shared_end
from rllib_novelty.upgrade import FORMAT
from rllib_novelty.upgrade.configs import INITIAL_WEIGHTS, fits_batch_to_memory

MAX_TRIALS = 10_000
ENV_SECTIONS = "env_config", "adapter"

log = logging.getLogger(__name__)


class Place(NamedTuple):
    """One point of the grid. A name is empty in a study that does not name such things."""

    task: str
    variant: str
    keys: Keys  # all that the user has written for it


def chosen(axis: str, asked: Sequence[str], known: Iterable[str]) -> list[str]:
    """The `known` tasks or variants that are `asked` for, or all if none is."""
    asked, known = [asked] if isinstance(asked, str) else asked, list(known)
    for name in asked:
        if name not in known:
            raise InputError(f"--{axis}: the study has no {axis} called '{name}'.{hint(name, known)}")
    return [name for name in known if name in asked or not asked]


class Experiment:
    """Settings that all trials share, and the axes along which they differ."""

    def __init__(
        self,
        source: Source,
        overrides: Mapping[str, Any] | None = None,
        grid: Mapping[str, Sequence[Any]] | None = None,
        only: Sequence[str] = (),
        only_variants: Sequence[str] = (),
    ) -> None:
        """`only` names the tasks that are to run, if not all, and `only_variants` the variants."""
        self.outline = outline = read_outline(source, overrides, grid)
        tasks = {name: outline.tasks[name] for name in chosen("task", only, outline.tasks)}
        variants = {name: outline.variants[name] for name in chosen("variant", only_variants, outline.variants)}
        self.unasked = outline.tasks.keys() - tasks, outline.variants.keys() - variants
        named = [(entries or {"": Named({})}).items() for entries in (tasks, variants)]
        in_variants = sum(math.prod(map(len, variant.axes.values())) for _, variant in named[1])
        if (size := math.prod(map(len, [named[0], *outline.axes.values()])) * in_variants) > MAX_TRIALS:
            raise InputError(f"the grid has {size:,} trials, over the limit of {MAX_TRIALS:,}")
        self.places = []
        for (task, of_task), (variant, of_variant) in itertools.product(*named):
            axes = outline.axes_of(variant)
            for values in itertools.product(*axes.values()):
                keys = outline.shared | of_task.keys | of_variant.keys | dict(zip(axes, values, strict=True))
                self.places.append(Place(task, variant, keys))
        self._left_out: dict[tuple[str, str], str] = {}  # why, by task and variant
        # Each file is read, and each environment tried, once for the whole grid.
        self._load, self._start_of = functools.cache(_load), functools.cache(initial.start_of)
        self._base_of = functools.cache(_base_of)
        self._sources: dict[str, user_code.Sources] = {}  # by the code that a trial names
        self._runs_past = functools.cache(lambda task, steps: runs_past(task_from(json.loads(task)), steps))
        self._episode_lengths = functools.cache(lambda task: episode_lengths(task_from(json.loads(task))))
        self._shows_success = functools.cache(lambda task: shows_success(task_from(json.loads(task))))

    def configs(self, as_stored: Callable[[Place], TrialConfig | None] = lambda place: None) -> list[TrialConfig]:
        """One for each place. `as_stored` gives that of a stored run which had other defaults, if there is one."""
        configs, places, unfit = [], [], []
        for place in self.places:
            try:
                if "env" not in place.keys:
                    raise InputError("env: is required, as in `env: grid/pass`")
                configs.append(as_stored(place) or self.resolve(place.keys))
                places.append(place)
            except InputError as error:
                if place.variant and isinstance(error, limits.UnfitError):
                    unfit.append((place, error))
                else:
                    raise _of_task(place, error) from None
        self._leave_out(unfit, places)
        refuse_idle_keys(self.outline, [place[:2] for place in self.places], configs)
        settings = [config.settings() for config in configs]
        for variant in {place.variant for place in self.places}:
            own = [trial for place, trial in zip(self.places, settings, strict=True) if place.variant == variant]
            for key, axis in self.outline.axes_of(variant).items() if not self._left_out else ():
                if len({repr(trial[key]) for trial in own}) < len(axis):
                    raise InputError(f"grid_search: {key} lists a value twice")
        return self._ending_together(configs)

    def _leave_out(self, unfit: Sequence[tuple[Place, InputError]], others: list[Place]) -> None:
        """A variant that cannot run on a task, as QMIX on continuous actions, leaves that task to the others."""
        for place, error in unfit:
            if not any(other.task == place.task for other in others):
                raise _of_task(place, error)
            cause = str(error).removesuffix(". Use ppo")
            self._left_out[place[:2]] = f"{place.variant} is left out{place.task and f' of {place.task}'}: {cause}"
        self.places = others

    def _ending_together(self, configs: list[TrialConfig]) -> list[TrialConfig]:
        """Trials end with a whole batch. Those that are compared continue until theirs end at about one step."""
        keys = [(place.task, config.env, config.steps) for place, config in zip(self.places, configs, strict=True)]
        batches = defaultdict(set)
        for key, config in zip(keys, configs, strict=True):
            batches[key].add(config.batch_steps)
        ends = {key: shared_end(key[2], sizes) for key, sizes in batches.items()}
        self.longer = {key[2]: end for key, end in ends.items() if end != key[2]}
        return [config.model_copy(update={"steps": ends[key]}) for key, config in zip(keys, configs, strict=True)]

    def resolve(self, keys: Keys, defaults_of: int = FORMAT) -> TrialConfig:
        """The trial that has these keys, and otherwise the defaults of that format's time."""
        sections = json.dumps({section: nested(keys).get(section) for section in ENV_SECTIONS}, default=str)
        definition, env = self._load(keys["env"], sections)
        start = self._start_of(str(keys.get("init_from") or ""))
        keys = start.defaults | keys
        if user_code.is_reference(keys.get("learner")):
            keys |= {"learner_base": self._base_of(keys["learner"])}

        def with_defaults(batch: Keys) -> TrialConfig:
            defaults = defaults_for(FAMILIES[definition["family"]], env, batch | keys)
            return validate(TrialConfig, nested(defaults | batch | keys) | {"env_definition": definition})

        config = with_defaults({})
        if config.learner == STOCK:
            raise InputError(f"learner: expected one of {', '.join(LEARNERS)}. For stock PPO, see `add_novelty`")
        may_shrink = fits_batch_to_memory(defaults_of) and keys.keys().isdisjoint(BATCH_KEYS)
        for batch in smaller_batches(config.common) if may_shrink else ():
            if memory.is_too_large_for_a_default(config, env):
                config = with_defaults(batch)
        if (named := repr(config.own_code())) not in self._sources:
            self._sources[named] = config.read_code()
        config = config.model_copy(update={"sources": self._sources[named]})
        reads = reads_of(config) | ({"init_from": {INITIAL_WEIGHTS: start.digest}} if start.digest else {})
        if defaults_of == FORMAT:
            limits.check_trial(config, env)
            self._check_by_playing(config, env)
        return config.model_copy(update={"reads": reads, "reads_known": bool(start.digest or not config.init_from)})

    def _check_by_playing(self, config: TrialConfig, env: Description) -> None:
        """What only an episode can show: whether it says what a success is, and how long it really lasts."""
        if config.stop_at_success and not env.judged and not self._shows_success(json.dumps(config.env_definition)):
            raise InputError("stop_at_success: say what counts as success, with adapter.success")
        if config.updates.episodes_before_update and not config.family.process_needs:
            limits.refuse_without_an_update(config, self._episode_lengths(json.dumps(config.env_definition)))
        room = None if config.family.process_needs else memory.longest_remembered(config, env)
        if room is not None and self._runs_past(json.dumps(config.env_definition), room):
            raise memory.state_too_large(
                f"an episode of random play made over {room:,} distinct observations. In {config.common.num_envs} "
                "environments that is"
            )

    def warnings(self, configs: list[TrialConfig]) -> list[str]:
        """Where the trials are not as the user may think."""
        idle = [idle_keys(config) for config in configs]
        written = {key: None for place in self.places for key in place.keys}
        return (
            [f"{key} has no effect here: {idle[0][key]}" for key in written if all(key in own for own in idle)]
            + [
                f"steps: {asked:,} becomes {end:,}, where the batches of the trials that are compared end together"
                for asked, end in self.longer.items()
            ]
            + list(self._left_out.values())
            + [
                f"{key} looks like a secret, so no run folder holds it. To play or repeat a run, give it with --set"
                for key in dict(secret for config in configs for secret in secrets_in(config.options))
            ]
        )

    def out_of_reach(self) -> str | None:
        """Why a worker could not find the code that is named, if it could not."""
        for key, value in self.outline.written():
            for name in value if isinstance(value, list) else [value]:
                if isinstance(name, str) and name.startswith("__main__:") and not key.startswith(OPEN_SECTIONS):
                    return (
                        f"{key}: {name} lives in the calling script or notebook, which workers do not have. "
                        f"Put it in a file, and name it as {name.replace('__main__', 'that_file.py')}"
                    )
        return None


def trial_config(settings: dict[str, Any]) -> TrialConfig:
    experiment = Experiment(settings)
    trial, *others = experiment.configs()
    if others:
        raise InputError("grid_search: this is one trial. Give Tune `tune.grid_search([...])` as the key's value")
    for warning in experiment.warnings([trial]):
        log.warning("%s.", warning)
    return trial


def _of_task(place: Place, error: InputError) -> InputError:
    return InputError(f"tasks: {place.task}: {error}") if place.task else error


def _base_of(learner: str) -> str:
    """The built-in learner that a user's class builds on, and whose keys and defaults it so has."""
    found = user_code.load(learner, user_code.read_sources([learner]))
    names = {built_in.builder: name for name, built_in in LEARNERS.items()}
    for kind in getattr(found, "__mro__", ()):
        if name := names.get(f"{kind.__module__}:{kind.__name__}"):
            return name
    raise InputError(
        f"learner: {learner} should be a subclass of PpoLearner, HappoLearner, PqnLearner or ReplayLearner"
    )


def _load(env: str, sections: str) -> tuple[dict[str, Any], Description]:
    """`sections` is JSON, so that this can be cached."""
    env_config, adapter = (json.loads(sections)[section] for section in ENV_SECTIONS)
    task = load_task(env, env_config, validate(Bonus, {"adapter": adapter}).adapter)
    return task.model_dump(mode="json"), task.describe()
