"""Installs the package as users do, and uses it far from the checkout. See `make test-package`."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SEARCH = ["search", "--algorithm", "ga", "--seed", "0", "--max-generations", "3", "--json"]

pytestmark = pytest.mark.timeout(900)


def install(folder, *requirements):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", *requirements], cwd=folder, check=True)
    return folder


def check_search(command, **options):
    output = subprocess.run([*command, *SEARCH], stdout=subprocess.PIPE, check=True, **options).stdout
    assert json.loads(output)["generations"] == 3


def check_search_and_rpc(environment, folder):
    # The help imports every command.
    subprocess.run([environment / "bin/evowalk", "--help"], cwd=folder, check=True)
    check_search([environment / "bin/evowalk"], cwd=folder)
    script = Path(__file__).with_name("use_install.py")
    subprocess.run([environment / "bin/python", "-I", script], cwd=folder, check=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], cwd=folder, check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def installed_wheel(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("wheel"), wheel)


def test_the_wheel_holds_one_package_with_all_its_files(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"]
    expected = {
        f"{package.replace('.', '/')}/{path.relative_to(ROOT / folder)}"
        for package, folder in folders.items()
        for path in (ROOT / folder).rglob("*.*")
        if "__pycache__" not in path.parts
    }
    assert "evowalk/v1/optimizer_service.proto" in names
    assert names == expected


def test_the_wheel_works(installed_wheel, tmp_path):
    check_search_and_rpc(installed_wheel, tmp_path)


def test_a_git_url_works(tmp_path):
    check_search_and_rpc(install(tmp_path / "venv", f"git+{ROOT.as_uri()}"), tmp_path)


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="the lowest versions have no wheels for this Python")
def test_the_lowest_declared_versions_work(wheel, tmp_path):
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    declared = [requirement for requirement in declared if ";" not in requirement]
    assert all(">=" in requirement for requirement in declared)
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    lowest = [each.replace(">=", "==") for each in (*declared, *extras["box2d"], *extras["cluster"])]
    environment = install(tmp_path / "venv", wheel, *lowest)
    check_search_and_rpc(environment, tmp_path)
    script = Path(__file__).with_name("use_everything.py")
    subprocess.run([environment / "bin/python", "-I", script], cwd=tmp_path, check=True)


def test_a_stranger_without_a_home_can_use_a_read_only_install(installed_wheel, tmp_path):
    # In a user namespace even root obeys file modes, and can still read an interpreter under its own home.
    unshare = shutil.which("unshare")
    stranger = [unshare, "--user", "--map-user=54321", "--map-group=54321"]
    if not unshare or subprocess.run([*stranger, "true"], check=False).returncode:
        pytest.skip("this needs Linux user namespaces")
    for cached in installed_wheel.rglob("*.nb[ic]"):
        cached.unlink()
    subprocess.run(["chmod", "-R", "a-w", installed_wheel, tmp_path], check=True)
    try:
        environment = {"PATH": os.defpath, "HOME": str(tmp_path / "missing")}
        check_search([*stranger, installed_wheel / "bin/evowalk"], cwd=tmp_path, env=environment)
        assert [*installed_wheel.rglob("*.nb[ic]"), *tmp_path.iterdir()] == []
    finally:
        subprocess.run(["chmod", "-R", "u+w", installed_wheel, tmp_path], check=True)
