"""Every algorithm, by `kind`. The first is the default."""

from ..core.spec import kinds_table
from .auto.spec import AutoSpec
from .base import AlgorithmSpec
from .cea.spec import CeaSpec
from .cmaes import CmaesSpec
from .de import DeSpec
from .diffusive import DiffusiveSpec
from .ga import GaSpec
from .random_sampling import RandomSpec
from .rtrl import RtrlSpec

ALGORITHMS: dict[str, type[AlgorithmSpec]] = kinds_table(
    AutoSpec,
    GaSpec,
    DiffusiveSpec,
    RandomSpec,
    CeaSpec,
    RtrlSpec,
    DeSpec,
    CmaesSpec,
)
