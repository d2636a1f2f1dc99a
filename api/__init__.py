"""Walker and oscillator environments, and the evolutionary searches that run on them."""

import gymnasium
import lazy_loader

from .core.registry import register

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

gymnasium.register(
    "SingleLegWalker-v0",
    entry_point="evowalk.envs.walker.env:WalkerEnv",
    vector_entry_point="evowalk.envs.walker.env:WalkerVectorEnv",
)
gymnasium.register(
    "OscillationTarget-v0",
    entry_point="evowalk.envs.oscillator.env:OscillatorEnv",
    vector_entry_point="evowalk.envs.oscillator.env:OscillatorVectorEnv",
)

# The first of each role is the default.
register("task", "walker", "evowalk.envs.walker.spec:WalkerSpec")
register("task", "oscillator", "evowalk.envs.oscillator.spec:OscillatorSpec")
register("task", "gym", "evowalk.envs.gym_task.spec:GymSpec")
register("task", "objective", "evowalk.envs.objective:ObjectiveSpec")
register("algorithm", "auto", "evowalk.optimizers.auto.spec:AutoSpec")
register("algorithm", "ga", "evowalk.optimizers.ga:GaSpec")
register("algorithm", "diffusive", "evowalk.optimizers.diffusive:DiffusiveSpec")
register("algorithm", "random", "evowalk.optimizers.random_sampling:RandomSpec")
register("algorithm", "cea", "evowalk.optimizers.cea.spec:CeaSpec")
register("algorithm", "rtrl", "evowalk.optimizers.rtrl:RtrlSpec")
register("algorithm", "de", "evowalk.optimizers.de:DeSpec")
register("algorithm", "cmaes", "evowalk.optimizers.cmaes:CmaesSpec")
register("algorithm", "microbial", "evowalk.optimizers.microbial:MicrobialSpec")
register("algorithm", "ars", "evowalk.optimizers.ars:ArsSpec")
