"""Installs a project's requirements, and any packages named as arguments, through the egress proxy.

Only wheels are taken, since building anything else runs its code.
"""

import importlib.metadata
import os
import re
import site
import subprocess
import sys
from pathlib import Path

try:
    import tomllib
except ImportError:
    from pip._vendor import tomli as tomllib

FILES = ["requirements.txt", "requirements-dev.txt", "requirements-test.txt", "dev-requirements.txt"]
GROUPS = ["dev", "test", "tests", "testing"]
# The project's own folders, and settings that would lead pip past the proxy or to a source package.
IGNORED = re.compile(
    r"\s*(\.|/|file:|-e\s*[./]|--editable[\s=]*[./]|-i|-f|--(extra-)?index|--find-links|--no-(binary|index)|--trusted)"
)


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
    installed = importlib.metadata.distributions(path=[site.getusersitepackages()])
    install([], sorted(set(sys.argv[1:]) - {package.metadata["Name"].lower() for package in installed}))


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
    settings = {
        "PIP_INDEX_URL": os.environ["ANTEROOM_REGISTRY"],
        "PIP_BREAK_SYSTEM_PACKAGES": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_PROGRESS_BAR": "off",
    }
    command = [sys.executable, "-m", "pip", "install", *options, *files, "--", *requirements]
    if subprocess.run(command, env={**os.environ, **settings}).returncode != 0:
        sys.exit("ERROR: Each requirement must have a wheel for this platform in the operator's index.")


main()
