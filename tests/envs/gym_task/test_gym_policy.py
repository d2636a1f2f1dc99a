import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, Sequence, Tuple
from gymnasium.vector.utils import batch_space, iterate
from hypothesis import given, settings
from hypothesis import strategies as st

from evowalk.core.errors import InputError
from evowalk.envs.gym_task.policy import Policy, PolicyLayout
from evowalk.envs.gym_task.scaling import ObservationScaler
from evowalk.envs.gym_task.spec import GymSpec

HUGE = np.finfo(np.float32).max
ACTIONS = [
    Discrete(3, start=-1),
    Box(-0.1, 0.3, (2, 2)),
    Box(0, np.inf, (1,)),
    Box(-HUGE, HUGE, (2,)),
    Box(0, 255, (3,), np.uint8),
    Box(-1, 1, ()),
]
OBSERVATIONS = [*ACTIONS, Tuple([Discrete(2), Discrete(3)]), Dict(a=Box(0, 1, (2,)), b=MultiBinary(2))]


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from(["linear", "mlp", "ctrnn"]),
    st.sampled_from(OBSERVATIONS),
    st.sampled_from(ACTIONS),
    st.integers(0, 1000),
)
def test_actions_lie_in_their_space(kind, observations, actions, seed):
    network = PolicyLayout(GymSpec(policy=kind), observations, actions)
    policy = Policy(network, np.random.default_rng(seed).uniform(-1, 1, network.genes))
    observations.seed(seed)
    assert all(actions.contains(policy(observations.sample())) for _ in range(3))


@pytest.mark.parametrize(
    ("space", "observation", "expected"),
    [
        (Box(0, 0.5, (1,)), 0.5, 1),
        (Box(10, 16, (1,)), 16, 3),
        (Box(-500, 500, (1,)), 500, 10),
        (Box(-HUGE, HUGE, (1,)), 70, 70),
        (Box(0, 255, (1,), np.uint8), 255, 1),
    ],
)
def test_observations_are_centred_and_scaled_by_their_bounds(space, observation, expected):
    network = PolicyLayout(GymSpec(), space, Discrete(2))
    weights = Policy(network, np.zeros(network.genes)).weights
    assert (observation - weights["input_centres"]) / weights["input_scales"] == [expected]


@pytest.mark.parametrize("space", [Box(0, 9e5, (1,)), Box(0, np.inf, (1,)), Box(-HUGE, HUGE, (1,))])
@pytest.mark.parametrize(("mean", "deviation"), [(5, 0.03), (1e12, 1e10), (1e-3, 1e-5)])
def test_statistics_of_any_size_fit_in_the_genes(space, mean, deviation):
    seen, inputs = np.random.default_rng(0).normal(mean, deviation, 1000), ObservationScaler(space, True)
    genes = inputs.statistics(np.array([len(seen), seen.sum(), (seen**2).sum()]))
    centres, scales = inputs.centres_and_scales(genes[None])
    scaled = (seen - centres[0]) / scales[0]
    assert (scaled.mean(), scaled.std()) == pytest.approx((0, 1), abs=0.2)


def test_an_observation_that_never_changes_is_not_magnified():
    inputs = ObservationScaler(Box(-1, 1, (2,)), True)
    genes = inputs.statistics(np.array([1000, 300, 0, 90, 0]))
    assert np.hstack(inputs.centres_and_scales(genes[None]))[0] == pytest.approx([0.3, 0, 1, 1])


@pytest.mark.parametrize("observations", OBSERVATIONS)
@pytest.mark.parametrize("actions", ACTIONS[:2])
def test_a_batch_gets_the_actions_that_each_of_its_episodes_would(observations, actions):
    network = PolicyLayout(GymSpec(policy="ctrnn"), observations, actions)
    genome, batches = np.random.default_rng(0).uniform(-0.5, 0.5, network.genes), batch_space(observations, 3)
    together, *alone = (Policy(network, genome) for _ in range(4))
    batches.seed(0)
    for step in range(4):
        batch = batches.sample()
        expected = [policy(one) for policy, one in zip(alone, iterate(batches, batch), strict=True)]
        assert np.array_equal(together(batch), expected)
        together.reset(np.arange(3) == step % 3)
        alone[step % 3].reset()
    with pytest.raises(InputError, match="amid 3 episodes"):
        together(observations.sample())


def test_outputs_from_minus_one_to_one_span_the_action_box():
    network = PolicyLayout(GymSpec(policy="linear", weight_scale=1), Box(-1, 1, (1,)), Box(0, 4, (1,)))
    assert Policy(network, [0.5, 0.25])([1]) == [3.5]


def test_a_ctrnn_remembers_until_it_is_reset():
    spec = GymSpec(policy="ctrnn", neurons=1, weight_scale=1)
    policy = Policy(
        PolicyLayout(spec, Box(-1, 1, (1,), float), Box(-1, 1, (1,), float)), [1, 0, 0.5, 1, 1, 0]
    )
    assert policy([1.0]) == pytest.approx(np.tanh(0.1))
    assert policy([0.0]) == pytest.approx(np.tanh(0.09 + 0.05 * np.tanh(0.1)))
    policy.reset()
    assert policy([0.0]) == 0


@pytest.mark.parametrize(
    ("observations", "actions", "message"),
    [
        (Discrete(2), MultiBinary(2), "its actions are"),
        (Sequence(Discrete(2)), Discrete(2), "it observes"),
        (Box(0, 255, (210, 160, 3), np.uint8), Discrete(2), "use fewer neurons"),
    ],
)
def test_unusable_spaces_are_refused(observations, actions, message):
    with pytest.raises(InputError, match=message):
        PolicyLayout(GymSpec(), observations, actions)


@pytest.mark.parametrize("genome", [[0.0], [0.0, np.nan], [0.0, 2.0]])
def test_a_bad_genome_is_refused(genome):
    with pytest.raises(InputError, match="give 4 numbers"):
        Policy(PolicyLayout(GymSpec(policy="linear"), Box(-1, 1, (1,)), Box(-1, 1, (1,))), genome)
