"""The wrappers for single envs. Given a vector env, each returns its twin from `vector`."""

import inspect
from typing import Any

import gymnasium as gym

from gridgym.wrappers import behaviour, vector


class _Wrapper(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    def __new__(cls, env: Any = None, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(env, gym.vector.VectorEnv):
            return getattr(vector, cls.__name__)(env, *arguments, **keywords)
        wrapper = super().__new__(cls)
        if env is not None:  # so that `env.spec` can make this wrapper again
            given = inspect.signature(cls.__init__).bind(wrapper, env, *arguments, **keywords)
            gym.utils.RecordConstructorArgs.__init__(
                wrapper, **dict([*given.arguments.items()][2:])
            )
        return wrapper


class DomainRandomization(behaviour.DomainRandomization, _Wrapper):
    __doc__ = behaviour.DomainRandomization.__doc__


class Curriculum(behaviour.Curriculum, _Wrapper):
    __doc__ = behaviour.Curriculum.__doc__


class SafetyGymnasiumStep(behaviour.SafetyGymnasiumStep, _Wrapper):
    __doc__ = behaviour.SafetyGymnasiumStep.__doc__


class SafeAction(behaviour.SafeAction, _Wrapper):
    __doc__ = behaviour.SafeAction.__doc__
