import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from evowalk.envs.rendering import importing_extra
from evowalk.envs.walker.observation import Readings
from evowalk.envs.walker.spec import BodySpec

with importing_extra():
    pytest.importorskip("Box2D")
    import pygame

    from evowalk.envs.oscillator.renderer import OscillatorRenderer
    from evowalk.envs.rendering.canvas import BLUE, ORANGE
    from evowalk.envs.walker.renderer import PHASE_COLOURS, WalkerRenderer

ENV_IDS = ["SingleLegWalker-v0", "OscillationTarget-v0"]
STANCE = Readings(0.5, angle=0.3, omega=0, foot_offset=4, hip_height=13, foot_down=1, fallen=0, x=3)


@pytest.fixture(autouse=True)
def no_screen(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")


def pixels_of(colour, frame):
    return np.argwhere((frame == colour).all(axis=-1))


def play(env, steps):
    env.action_space.seed(0)
    seen = [env.reset(seed=0)]
    for step in range(steps):
        if step % 8 == 0:
            action = env.action_space.sample()
        seen.append(env.step(action))
        if env.render_mode:
            env.render()
    env.close()
    return seen


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_gymnasium_checker_passes_with_its_render_check(env_id):
    check_env(gym.make(env_id).unwrapped, skip_render_check=False)


@pytest.mark.parametrize(("mode", "steps"), [("rgb_array", 100), ("human", 5)])
@pytest.mark.parametrize("env_id", ENV_IDS)
def test_rendering_never_changes_a_rollout(env_id, mode, steps):
    drawn, plain = (play(gym.make(env_id, steps=steps, render_mode=m), steps) for m in (mode, None))
    np.testing.assert_equal(drawn, plain)


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_record_video_writes_a_film(env_id, tmp_path):
    env = gym.make(env_id, steps=10, render_mode="rgb_array")
    play(gym.wrappers.RecordVideo(env, str(tmp_path / "films")), 10)
    [film] = (tmp_path / "films").glob("*.mp4")
    assert film.stat().st_size > 1000


@pytest.mark.parametrize(
    ("phase", "pose"),
    [
        ("stance", STANCE),
        ("stretch", STANCE._replace(angle=-0.9, foot_offset=-16)),
        ("fall", STANCE._replace(fallen=True)),
        ("swing", STANCE._replace(foot_down=False)),
    ],
)
def test_each_phase_has_its_own_colour(phase, pose):
    scene = WalkerRenderer(BodySpec()).draw(1, pose)[60:]
    assert [name for name, colour in PHASE_COLOURS.items() if len(pixels_of(colour, scene))] == [phase]


def test_the_scene_stands_where_the_physics_says():
    renderer = WalkerRenderer(BodySpec())
    renderer.draw(1, STANCE)
    hip, ankle = renderer.scene.hip, renderer.scene.ankle
    assert (hip.anchorA.y * 15, (ankle.anchorB.x - hip.anchorA.x) * 15) == pytest.approx((13, 4))
    for joint in (hip, ankle):
        assert tuple(joint.anchorA) == pytest.approx(tuple(joint.anchorB))


def test_the_camera_follows_and_the_ground_passes():
    renderer = WalkerRenderer(BodySpec())
    near, far = renderer.draw(1, STANCE), renderer.draw(1, STANCE._replace(x=1e8 + 5.5))
    np.testing.assert_array_equal(*(pixels_of(PHASE_COLOURS["stance"], frame) for frame in (near, far)))
    assert (near[-60:] != far[-60:]).any()
    np.testing.assert_array_equal(near, renderer.draw(1, STANCE))


@pytest.mark.parametrize("leg_length", [1e-3, 1e4])
def test_extreme_bodies_are_drawn(leg_length):
    renderer = WalkerRenderer(BodySpec(leg_length=leg_length, max_stretch=1e6))
    frame = renderer.draw(1, STANCE._replace(x=1e6, foot_offset=-1e6, hip_height=leg_length, angle=-1.5))
    assert len(pixels_of(PHASE_COLOURS["stretch"], frame[60:]))


@pytest.mark.parametrize("steps", [1, 12, 5000])
def test_the_oscillator_shows_output_and_target_at_their_levels(steps):
    renderer = OscillatorRenderer(np.full(steps, 0.9))
    assert not len(pixels_of(BLUE, renderer.draw([])[45:]))
    plot = renderer.draw([0.1] * steps)[45:]
    assert pixels_of(BLUE, plot)[:, 0].min() > pixels_of(ORANGE, plot)[:, 0].max() + 150


def test_a_window_outlives_another_environments_quit_but_not_escape():
    env = gym.make(ENV_IDS[0], render_mode="human").unwrapped
    env.reset()
    pygame.quit()
    env.render()
    assert not env._window.dismissed
    pygame.event.post(pygame.Event(pygame.KEYDOWN, key=pygame.K_ESCAPE))
    env.render()
    assert env._window.dismissed
    env.close()


def run(code):
    setup = "import gymnasium as gym; env = gym.make('evowalk:SingleLegWalker-v0', render_mode='rgb_array')"
    command = [sys.executable, "-W", "error", "-c", f"{setup}; env.reset(); {code}"]
    return subprocess.run(command, capture_output=True, text=True)


def test_rendering_prints_nothing_and_survives_warnings_as_errors(monkeypatch):
    monkeypatch.delenv("PYGAME_HIDE_SUPPORT_PROMPT")
    done = run("env.render()")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_without_the_extra_only_pictures_fail_and_say_what_to_install():
    hide = "import sys; assert 'pygame' not in sys.modules; sys.modules.update(Box2D=None, pygame=None)"
    done = run(f"{hide}; env.step(env.action_space.sample()); print('stepped'); env.render()")
    assert done.stdout == "stepped\n"
    assert 'pip install ".[box2d]"' in done.stderr
