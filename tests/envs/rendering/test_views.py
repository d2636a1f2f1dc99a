import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from evowalk.envs.rendering import importing_extra
from evowalk.envs.walker.observation import Pose
from evowalk.envs.walker.spec import BodySpec

with importing_extra():
    pytest.importorskip("Box2D")
    import pygame

    from evowalk.envs.oscillator.picture import OscillatorView
    from evowalk.envs.rendering.canvas import BLUE, ORANGE
    from evowalk.envs.walker.picture import PHASE_COLOURS, WalkerView

ENV_IDS = ["SingleLegWalker-v0", "OscillationTarget-v0"]
STANCE = Pose(time=1, x=3, velocity=0.5, angle=0.3, foot_x=7, hip_height=13, foot_down=True, fallen=False)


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
        ("stretch", STANCE._replace(angle=-0.9, foot_x=-13)),
        ("fall", STANCE._replace(fallen=True)),
        ("swing", STANCE._replace(foot_down=False)),
    ],
)
def test_each_phase_has_its_own_colour(phase, pose):
    scene = WalkerView(BodySpec(), "rgb_array").draw(pose)[60:]
    assert [name for name, colour in PHASE_COLOURS.items() if len(pixels_of(colour, scene))] == [phase]


def test_the_scene_stands_where_the_physics_says():
    view = WalkerView(BodySpec(), "rgb_array")
    view.draw(STANCE)
    hip, ankle = view.scene.hip, view.scene.ankle
    assert (hip.anchorA.y * 15, (ankle.anchorB.x - hip.anchorA.x) * 15) == pytest.approx((13, 4))
    for joint in (hip, ankle):
        assert tuple(joint.anchorA) == pytest.approx(tuple(joint.anchorB))


def test_the_camera_follows_and_the_ground_passes():
    view = WalkerView(BodySpec(), "rgb_array")
    near, far = view.draw(STANCE), view.draw(STANCE._replace(x=1e8 + 5.5, foot_x=1e8 + 9.5))
    np.testing.assert_array_equal(*(pixels_of(PHASE_COLOURS["stance"], frame) for frame in (near, far)))
    assert (near[-60:] != far[-60:]).any()
    np.testing.assert_array_equal(near, view.draw(STANCE))


@pytest.mark.parametrize("leg_length", [1e-3, 1e4])
def test_extreme_bodies_are_drawn(leg_length):
    view = WalkerView(BodySpec(leg_length=leg_length, max_stretch=1e6), "rgb_array")
    frame = view.draw(STANCE._replace(x=1e6, foot_x=0, hip_height=leg_length, angle=-1.5))
    assert len(pixels_of(PHASE_COLOURS["stretch"], frame[60:]))


@pytest.mark.parametrize("steps", [1, 12, 5000])
def test_the_oscillator_shows_output_and_target_at_their_levels(steps):
    view = OscillatorView(np.full(steps, 0.9), "rgb_array")
    assert not len(pixels_of(BLUE, view.draw([])[45:]))
    plot = view.draw([0.1] * steps)[45:]
    assert pixels_of(BLUE, plot)[:, 0].min() > pixels_of(ORANGE, plot)[:, 0].max() + 150


def test_a_window_outlives_another_environments_quit_but_not_escape():
    view = WalkerView(BodySpec(), "human")
    view.draw(STANCE)
    pygame.quit()
    view.draw(STANCE)
    pygame.event.post(pygame.Event(pygame.KEYDOWN, key=pygame.K_ESCAPE))
    view.draw(STANCE)
    assert view.window.dismissed
    view.close()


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
