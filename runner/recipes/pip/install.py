"""Installs a project's requirements, and any packages named as arguments, through the egress proxy.

Only wheels are taken, since building anything else runs its code.
"""

import importlib.metadata
import os
import re
import shutil
import site
import subprocess
import sys
import tempfile
from pathlib import Path

try:
    import tomllib
except ImportError:
    from pip._vendor import tomli as tomllib

FILES = ["requirements.txt", "requirements-dev.txt", "requirements-test.txt", "dev-requirements.txt"]
GROUPS = ["dev", "test", "tests", "testing"]
OWN_FOLDER = r"(-e|--editable)?[\s=]*([./]|\w[\w.-]*/|(\S+\s*@\s*)?file:)"
# These would lead pip past the proxy, or to a source package.
SETTING = r"-i|-f|--(extra-)?index|--find-links|--no-(binary|index)|--trusted"
IGNORED = re.compile(rf"\s*({OWN_FOLDER}|{SETTING})")
# --only-binary does not hold for a requirement that names a folder or a URL. Every build starts another Python.
PIP_WITHOUT_BUILDS = """
import runpy, sys

def refuse(event, details):
    if event == "subprocess.Popen" and details[0] == sys.executable:
        raise PermissionError("Anteroom builds no package")

sys.addaudithook(refuse)
runpy.run_module("pip", run_name="__main__", alter_sys=True)
"""


def main():
    for file in Path("/work/tree").rglob("*.txt"):
        content = file.read_bytes()
        # Windows PowerShell saves `pip freeze` as UTF-16.
        text = content.decode("utf-16" if content.startswith(b"\xff\xfe") else "utf-8-sig", "replace")
        file.write_text("\n".join(line for line in text.splitlines() if not IGNORED.match(line)))
    files = [argument for name in FILES if Path(name).exists() for argument in ("-r", name)]
    # A file with hashes is complete, and pip takes nothing unhashed beside it.
    hashed = any("--hash" in Path(name).read_text() for name in files[1::2])
    install(files, [] if hashed else declared())
    found = importlib.metadata.distributions(path=[site.getusersitepackages()])
    installed = {plain(package.metadata["Name"]): package.version for package in found}
    wanted = [name for name in sys.argv[1:] if plain(name) not in installed]
    if wanted:
        pins = Path("/tmp/pins.txt")
        pins.write_text("".join(f"{name}=={version}\n" for name, version in installed.items()))
        install(["-c", pins], wanted)


def declared():
    file = Path("pyproject.toml")
    try:
        manifest = tomllib.loads(file.read_text("utf-8-sig")) if file.exists() else {}
    except tomllib.TOMLDecodeError as cause:
        sys.exit(f"ERROR: pyproject.toml: {cause}")
    project = manifest.get("project", {})
    extras, groups = project.get("optional-dependencies", {}), manifest.get("dependency-groups", {})

    def expand(requirements, seen):
        for requirement in requirements:
            if isinstance(requirement, dict):
                lists = [groups.get(requirement.get("include-group"), [])]
            elif plain(re.match(r"[\w.-]*", requirement)[0]) == plain(project.get("name", "")):
                # An extra may name the project's other extras. The index's package of that name is a stranger's.
                lists = [extras.get(extra, []) for extra in re.findall(r"[\w.-]+", requirement)[1:]]
            else:
                lists = []
                yield requirement
            for more in lists:
                if more not in seen:
                    yield from expand(more, [*seen, more])

    wanted = [project.get("dependencies", [])] + [table.get(name, []) for table in (extras, groups) for name in GROUPS]
    return [requirement for requirements in wanted for requirement in expand(requirements, [requirements])]


def plain(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def install(files, requirements):
    if not files and not requirements:
        return
    options = ["--user", "--only-binary=:all:", "--no-cache-dir", "--no-warn-script-location", "--retries=1"]
    # Python runs the .pth files of the packages that it finds at its start, so pip is shown none.
    empty = tempfile.mkdtemp(dir="/work")
    settings = {
        "PYTHONUSERBASE": empty,
        "PIP_INDEX_URL": os.environ["ANTEROOM_REGISTRY"],
        "PIP_BREAK_SYSTEM_PACKAGES": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_PROGRESS_BAR": "off",
    }
    command = [sys.executable, "-c", PIP_WITHOUT_BUILDS, "install", *options, *files, "--", *requirements]
    if subprocess.run(command, env={**os.environ, **settings}).returncode != 0:
        sys.exit("ERROR: Each requirement must have a wheel for this platform in the operator's index.")
    shutil.copytree(empty, site.getuserbase(), copy_function=os.replace, dirs_exist_ok=True)


main()
